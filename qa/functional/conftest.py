"""Fixtures. Sandboxes are slow under emulation, so tests share one unless they would spoil it."""

from collections.abc import Callable, Iterator
from typing import Any

import httpx
import pytest
from e2b import Sandbox

from functional.support import OWN, Team, http_client, listed_ids, new_key, unique
from rig import Rig

SESSION_S = 4 * 3600


@pytest.fixture(scope="session", autouse=True)
def appliance(rig: Rig) -> None:
    """No test here runs before the environment points the SDKs at the rig."""


@pytest.fixture(scope="session")
def sandbox(rig: Rig) -> Iterator[Sandbox]:
    with Sandbox.create(timeout=SESSION_S) as shared:
        yield shared


@pytest.fixture(params=["1.1", "2"], ids=["http1", "http2"])
def http_version(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture
def box(sandbox: Sandbox, http_version: str) -> Sandbox:
    """The shared sandbox, over each version of HTTP in turn."""
    return Sandbox.connect(sandbox.sandbox_id, http_version=http_version)


@pytest.fixture
def http(rig: Rig, http_version: str) -> Iterator[httpx.Client]:
    with http_client(rig, http_version) as client:
        yield client


@pytest.fixture
def folder(sandbox: Sandbox) -> str:
    """An empty directory in the shared sandbox."""
    path = f"/home/user/{unique('test')}"
    sandbox.files.make_dir(path)
    return path


@pytest.fixture
def new_sandbox(rig: Rig) -> Iterator[Callable[..., Sandbox]]:
    """Sandbox.create, for sandboxes that are killed after the test."""
    made: list[Sandbox] = []

    def create(*template: str, **options: Any) -> Sandbox:
        sandbox = Sandbox.create(*template, **{"timeout": 1800, **options})
        made.append(sandbox)
        return sandbox

    yield create
    for sandbox in made:
        Sandbox.kill(sandbox.sandbox_id, api_key=sandbox.connection_config.api_key)


@pytest.fixture
def new_team(rig: Rig) -> Iterator[Callable[..., Team]]:
    """Makes teams with the given quota. They and their sandboxes go after the test."""
    made: list[Team] = []

    def create(**quota: int) -> Team:
        name = unique("team")
        status, reply = rig.request("POST", f"{OWN}/teams", {"name": name, "quota": quota})
        assert status == 201, reply
        made.append(Team(name, new_key(rig, name)["key"]))
        return made[-1]

    yield create
    for team in made:
        for sandbox_id in listed_ids(team.key):
            Sandbox.kill(sandbox_id, api_key=team.key)
        assert rig.request("DELETE", f"{OWN}/teams/{team.name}") == (204, None)


@pytest.fixture
def team(new_team: Callable[..., Team]) -> Team:
    """A team with nothing in it, so that a test can say exactly what a list holds."""
    return new_team()
