"""A team that has one of everything, and a request for each route that is aimed at it."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlsplit

import httpx

from functional.support import OWN, UNKNOWN_ID, new_key, unique
from rig import Rig
from security.routes import Route
from security.support import expect
from templates import images
from templates.support import Order, own_team

NO_UUID = "00000000-0000-4000-8000-000000000000"
# Which of an estate's names a parameter takes, where its own name does not say.
BY_PLACE = {
    "templates": "template",
    "aliases": "template",
    "snapshots": "snapshot",
    "images": "image",
}
FIXED = {
    "node": "00000000",
    "number": "1",
    "port": "8000",
    "hash": "abc",
    "log": "actions",
    "host": "none.invalid",
}


@dataclass(frozen=True)
class Names:
    team: str
    key: str  # its id
    sandbox: str
    snapshot: str
    template: str
    build: str
    image: str
    volume: str
    secret: str


ABSENT = Names(
    "no-team",
    NO_UUID,
    UNKNOWN_ID,
    "no-snapshot",
    "no-template",
    NO_UUID,
    "no-image",
    NO_UUID,
    "no-secret",
)


@dataclass(frozen=True)
class Estate:
    names: Names
    key: str  # a member's
    sandbox_token: str
    volume_token: str
    upload_token: str


@contextlib.contextmanager
def own_estate(rig: Rig) -> Iterator[Estate]:
    with own_team(rig) as team:

        def make(path: str, **body: Any) -> Any:
            return expect(rig.request("POST", path, body, team.key), 201)

        image, snapshot, secret = map(unique, ("image", "snapshot", "secret"))
        order = Order(rig, team.key, memoryMB=128)
        template, _, build = order.path.split("/")[2:]
        images.store(rig, team.key, image, images.assemble(images.root("bare")))
        assert order.run(fromImage=image)["status"] == "ready"
        sandbox = make("/v2/sandboxes", templateID=template, timeout=3600)
        make(f"{OWN}/sandboxes/{sandbox['sandboxID']}/checkpoints")
        make(f"/sandboxes/{sandbox['sandboxID']}/snapshots", name=snapshot)
        make("/secrets", name=secret, value="made up")
        volume = make("/volumes", name=unique("volume"), sizeMB=16)
        upload = expect(rig.request("GET", f"/templates/{template}/files/abc", key=team.key), 201)
        names = Names(
            team.name,
            new_key(rig, team.name)["keyID"],
            sandbox["sandboxID"],
            snapshot,
            template,
            build,
            image,
            volume["volumeID"],
            secret,
        )
        upload_token = urlsplit(upload["url"]).query.removeprefix("token=")
        yield Estate(names, team.key, sandbox["envdAccessToken"], volume["token"], upload_token)


def path_of(route: Route, names: Names) -> str:
    def fill(found: re.Match[str]) -> str:
        place, parameter = found.groups()
        field = BY_PLACE[place] if parameter == "name" else parameter
        return f"{place}/{quote(FIXED.get(field) or getattr(names, field), safe='')}"

    return re.sub(r"([\w-]+)/:(\w+)", fill, route.pattern).replace("*", "")


def details_of(route: Route, names: Names) -> dict[str, Any]:
    """What a route needs beyond its path and an empty body, to act on the things named."""
    tunnel = {"Connection": "Upgrade", "Upgrade": "tcp"}
    table: dict[str, dict[str, Any]] = {
        r"POST (/v2)?/sandboxes": {"json": {"templateID": names.template, "timeout": 600}},
        r"POST .*/timeout": {"json": {"timeout": 3600}},
        r"POST .*/(fork|resume)": {"json": {"timeout": 3600}},
        r"GET /sandboxes/metrics": {"params": {"sandbox_ids": names.sandbox}},
        r"GET .*/explain": {"params": {"host": "allowed.test"}},
        r"GET ~/snapshots/:name/export": {"params": {"memory": "false"}},
        r"GET .*/diff": {"params": {"from": 1}},
        r"GET .*/ports/:port": {"headers": tunnel},
        r"PUT .*/mappings": {"json": {"portMappings": []}},
        r"POST /templates/tags": {"json": {"target": names.template, "tags": ["tag"]}},
        r"DELETE /templates/tags": {"json": {"name": names.template, "tags": ["tag"]}},
        r"POST .*/builds/:build": {"json": {"fromImage": names.image}},
        r"POST /secrets/:secret": {"json": {"value": "another"}},
        r"POST /mcp": {"json": {"jsonrpc": "2.0", "id": 1, "method": "ping"}},
        r"PATCH ~/sign-in": {"json": {"team": names.team}},
        r"\w+ /volumecontent/.*": {"params": {"path": "/file"}},
    }
    details = next((table[rule] for rule in table if route.matches(rule)), {})
    return {"json": {}, **details} if route.takes_json else details


def send(http: httpx.Client, route: Route, names: Names, **changes: Any) -> tuple[int, str]:
    """Gives the status and the body, or none of an upgrade."""
    details = {**details_of(route, names), **changes}
    method = "HEAD" if route.matches("GET ~/sbom") else route.method  # it is megabytes long
    with http.stream(method, path_of(route, names), **details) as reply:
        body = b"" if reply.status_code == 101 else reply.read()
        return reply.status_code, body.decode(errors="replace")


def names_a_thing(route: Route) -> bool:
    """Whether a request for it names something that a team has."""
    other = replace(ABSENT, **{field: "other" for field in vars(ABSENT) if field != "team"})
    aims = [(path_of(route, names), details_of(route, names)) for names in (ABSENT, other)]
    return aims[0] != aims[1]
