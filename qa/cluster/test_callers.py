"""Who may reach a paused sandbox through a node that is not its keeper, by qa/security's routes."""

import contextlib
import os
import re
import shutil
import sqlite3
import struct
import uuid
from dataclasses import dataclass, replace

import pytest
from e2b.sandbox.signature import get_signature

from cluster.faults import three
from cluster.sandboxes import await_agreed, await_counts
from cluster.support import UUID, client, give_past, query
from functional.support import OWN, UNKNOWN_KEY, http_client, new_key, unique
from security.estate import ABSENT, send
from security.routes import Rank, read_routes

pytestmark = [pytest.mark.cluster, pytest.mark.soak]

ROUTES = [route for route in read_routes() if ":sandbox" in route.pattern]
SPARES = {"private": 6, "public": 2}
TRAFFIC_TOKEN, WRONG_TOKEN = "7" * 64, "0" * 64
ENVD_PORT, INTERPRETER_PORT = 49983, 49999


def waking(record: bytes, is_private: bool) -> bytes:
    """The same record, with autoResume. host/supervisor/record.c has the layout."""
    texts, at = [], 4
    for _ in range(6):
        [length] = struct.unpack_from("<I", record, at)
        texts.append(record[at : at + 4 + length + 1])
        at += len(texts[-1])
    numbers = list(struct.unpack_from("<9Q", record, at))
    numbers[0], numbers[6], numbers[8] = is_private, True, True
    if is_private:
        texts[4] = struct.pack("<I", len(TRAFFIC_TOKEN)) + TRAFFIC_TOKEN.encode() + b"\0"
    return record[:4] + b"".join(texts) + struct.pack("<9Q", *numbers) + record[at + 9 * 8 :]


def give_spares(node) -> None:
    """Beside its paused sandbox, copies that traffic may resume, so that each test has its own."""
    give_past(node)
    [(team, record)] = query(node, "SELECT team, record FROM paused")
    saved = node.data / "saved"
    own = {each.decode() for each in re.findall(UUID, record)} - {team}
    node.spares = {kind: [] for kind in SPARES}
    with contextlib.closing(sqlite3.connect(node.data / "state.db")) as database, database:
        for letter, kind in enumerate(each for each in SPARES for _ in range(SPARES[each])):
            name = node.paused[:-6] + "spare" + chr(ord("a") + letter)
            copy = waking(record, kind == "private").replace(node.paused.encode(), name.encode())
            for old, new in ((each, str(uuid.uuid4())) for each in own):
                shutil.copytree(saved / old, saved / new, copy_function=os.link)
                copy = copy.replace(old.encode(), new.encode())
            database.execute("INSERT INTO paused VALUES (?, ?, ?)", (name, team, copy))
            node.spares[kind].append(name)


@pytest.fixture(scope="module")
def nodes(module_node):
    made = three(module_node, third=give_spares)
    await_counts(made[0], made[2], paused=1 + sum(SPARES.values()), unshared=0)
    return made


@pytest.fixture(scope="module")
def team(nodes):
    return nodes[0].call("GET", f"{OWN}/whoami", key=nodes[2].member_key)["teamName"]


@pytest.fixture(scope="module", params=["alive", "lost"])
def keeper(request, nodes):
    old = nodes[2]
    old.is_lost = request.param == "lost"
    with old.link.parted() if old.is_lost else contextlib.nullcontext():
        await_agreed(nodes[:2], old, "lost" if old.is_lost else "active")
        yield old
    await_agreed(nodes, old, "active")


@dataclass
class Paused:
    """One of the keeper's, as the nodes that are in touch have it."""

    id: str
    nodes: list
    key: str

    def describe(self):
        return self.nodes[0].call("GET", f"/sandboxes/{self.id}", key=self.key)

    def state(self):
        """Any move, resume or kill gives its entry in etcd another revision."""
        self.nodes[0].call("GET", f"{OWN}/teams")  # which waits for etcd's news
        revision = query(self.nodes[0], "SELECT revision FROM mirror WHERE name = ?", self.id)
        copies = [query(n, "SELECT record FROM paused WHERE id = ?", self.id) for n in self.nodes]
        return revision, copies

    @contextlib.contextmanager
    def unchanged(self):
        def everything():
            snapshots = self.nodes[0].call("GET", "/snapshots", key=self.key)
            files = [sorted(node.data.glob("saved/*")) for node in self.nodes[:2]]
            return self.state(), self.describe(), snapshots, files

        before = everything()
        assert before[0][0] and before[1]["state"] == "paused"
        yield
        assert everything() == before


@pytest.fixture
def spare(nodes):
    return lambda kind="private": Paused(nodes[2].spares[kind].pop(), nodes, nodes[2].member_key)


def sweep(node, key: str | None, sandbox: str, routes=ROUTES) -> dict[str, tuple[int, str]]:
    assert routes
    with client(node, key) if key else http_client(node) as http:
        return {str(each): send(http, each, replace(ABSENT, sandbox=sandbox)) for each in routes}


def statuses(replies: dict[str, tuple[int, str]]) -> set[int]:
    print(*(f"{name}: {reply}" for name, reply in replies.items()), sep="\n")
    return {status for status, _ in replies.values()}


def by_token(node, sandbox: str, access: str, traffic: str) -> dict[str, tuple[int, str]]:
    """Each way in that needs no key."""
    signed = {"path": "/file", "username": "user"}
    signed["signature"] = get_signature("/file", "read", "user", access or "none")["signature"]
    ways = {
        "envd": (ENVD_PORT, "/envs", {"X-Access-Token": access}, {}),
        "signed": (ENVD_PORT, "/files", {}, signed),
        "interpreter": (INTERPRETER_PORT, "/", {"X-Access-Token": access}, {}),
        "port": (8000, "/", {"E2b-Traffic-Access-Token": traffic}, {}),
    }
    replies = {}
    with http_client(node) as http:
        for way, (port, path, headers, params) in ways.items():
            routing = {"E2b-Sandbox-Id": sandbox, "E2b-Sandbox-Port": str(port)}
            reply = http.get(path, headers={**routing, **headers}, params=params)
            replies[way] = reply.status_code, reply.text
    return replies


def expect_tokens_refused(node, sandbox: str) -> None:
    for token in (WRONG_TOKEN, ""):
        replies = by_token(node, sandbox, token, token)
        refusals = {"envd": 401, "signed": 401, "interpreter": 403, "port": 403}
        assert {way: reply[0] for way, reply in replies.items()} == refusals, replies


def test_no_route_of_a_sandbox_opens_to_a_stranger_through_another_node(nodes, keeper, team, spare):
    entry, sandbox = nodes[0], spare()
    token = sandbox.describe()["envdAccessToken"]
    other = entry.call("POST", f"{OWN}/teams", {"name": unique("team")})["name"]
    strangers = [new_key(entry, other, role)["key"] for role in ("member", "administrator")]
    reader = new_key(entry, team, "read-only")["key"]
    changes = [route for route in ROUTES if route.needs > Rank.READ_ONLY]
    with sandbox.unchanged():
        for key in (None, UNKNOWN_KEY, token):
            assert statuses(sweep(entry, key, sandbox.id)) == {401}
        assert statuses(sweep(entry, reader, sandbox.id, changes)) == {403}
        absent = sweep(entry, strangers[0], ABSENT.sandbox)
        for key in strangers:
            replies = sweep(entry, key, sandbox.id)
            assert statuses(replies) == {404}
            assert str(replies).replace(sandbox.id, ABSENT.sandbox) == str(absent)
            assert entry.call("GET", "/v2/sandboxes?state=paused", key=key) == []

    reads = [route for route in ROUTES if route not in changes]
    shown = sweep(entry, reader, sandbox.id, reads)
    assert shown["GET /sandboxes/:sandbox"][0] == 200
    assert token not in str(shown) and TRAFFIC_TOKEN not in str(shown)


def test_the_same_requests_reach_the_sandbox_for_its_owner(nodes, keeper, spare):
    """The control. What would run it gets as far as a bare node can."""
    entry, sandbox = nodes[0], spare()
    before = sandbox.state()
    routes = sorted(ROUTES, key=lambda route: route.matches("DELETE /sandboxes/:sandbox"))
    replies = sweep(entry, sandbox.key, sandbox.id, routes[:-1])
    assert not statuses(replies) & {401, 403, 429}
    assert [name for name, (_, body) in replies.items() if "never existed" in body] == []
    assert sandbox.state() != before
    assert (sandbox.describe()["clientID"] != keeper.id) == keeper.is_lost
    assert statuses(sweep(entry, sandbox.key, sandbox.id, routes[-1:])) == {204}
    assert "never existed" in sweep(entry, sandbox.key, sandbox.id, routes[-1:]).popitem()[1][1]


def test_a_wrong_token_moves_nothing_and_learns_of_no_quota(nodes, keeper, team, spare):
    entry, sandbox = nodes[0], spare()
    token = sandbox.describe()["envdAccessToken"]
    with sandbox.unchanged():
        expect_tokens_refused(entry, sandbox.id)
        unwaking = by_token(entry, keeper.paused, WRONG_TOKEN, WRONG_TOKEN)
        assert all("it is paused" in body for _, body in unwaking.values()), unwaking

    with sandbox.unchanged():
        entry.call("PATCH", f"{OWN}/teams/{team}", {"quota": {"memoryMB": 1}})
        try:
            expect_tokens_refused(entry, sandbox.id)
            held_back = by_token(entry, sandbox.id, token, TRAFFIC_TOKEN)
            assert statuses(held_back) == {429}
            assert all("quota" in body for _, body in held_back.values())
        finally:
            entry.call("PATCH", f"{OWN}/teams/{team}", {"quota": {"memoryMB": 0}})

    before = sandbox.state()
    assert not statuses(by_token(entry, sandbox.id, token, TRAFFIC_TOKEN)) & {401, 403, 429}
    assert sandbox.state() != before


def test_a_public_port_needs_no_token_to_wake_its_sandbox(nodes, keeper, spare):
    sandbox = spare("public")
    before = sandbox.state()
    replies = by_token(nodes[0], sandbox.id, "", "")
    assert replies["envd"][0] == 401 and replies["port"][0] not in (401, 403)
    assert sandbox.state() != before
