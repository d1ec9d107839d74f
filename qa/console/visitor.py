"""What the console's page does to sign in, with no browser."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from functional.support import OWN, http_client
from rig import Rig

SIGN_IN = f"{OWN}/sign-in"
COOKIE, PROOF = "__Host-redoubt", "X-Redoubt-Proof"


class Visitor:
    """Its client keeps the cookie, and sends the latest proof with every request."""

    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    @property
    def cookie(self) -> str:
        return self.http.cookies[COOKIE]

    @property
    def proof(self) -> str:
        return self.http.headers[PROOF]

    def _keep_proof(self, reply: httpx.Response) -> httpx.Response:
        if reply.is_success:
            self.http.headers[PROOF] = reply.json()["proof"]
        return reply

    def sign_in(self, key: str) -> httpx.Response:
        return self._keep_proof(self.http.post(SIGN_IN, json={"key": key}))

    def begin(self) -> str:
        """Gives the provider's URL."""
        reply = self._keep_proof(self.http.post(f"{SIGN_IN}/begin", json={}))
        assert reply.status_code == 200, reply.text
        return reply.json()["url"]

    def finish(self, url: str, **changes: str | None) -> httpx.Response:
        """`url` is where the provider sent the browser back to."""
        answer = dict(parse_qsl(urlsplit(url).query)) | changes
        return self._keep_proof(self.http.post(f"{SIGN_IN}/finish", json=answer))

    def session(self) -> dict[str, Any]:
        reply = self.http.get(SIGN_IN)
        assert reply.status_code == 200, reply.text
        return reply.json()


@pytest.fixture
def new_visitor(rig: Rig) -> Iterator[Callable[..., Visitor]]:
    with ExitStack() as clients:
        yield lambda version="2": Visitor(clients.enter_context(http_client(rig, version)))


@pytest.fixture
def visitor(new_visitor: Callable[..., Visitor]) -> Visitor:
    return new_visitor()


def assert_refused(reply: httpx.Response, status: int, cause: str) -> None:
    assert (reply.status_code, cause in reply.json().get("message", "")) == (status, True), (
        reply.text
    )
    assert "set-cookie" not in reply.headers
