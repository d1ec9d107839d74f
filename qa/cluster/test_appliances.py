"""Three appliances, booted from the ISO, with sandboxes that run.

REDOUBT_SITE names a folder in which their disks and S3 are kept, so that the next run only boots.
"""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from e2b import Sandbox, Template, Volume

from cluster.nodes import CLUSTER, Node, await_etcd
from cluster.support import refusal
from functional.support import (
    OWN,
    PATIENCE_S,
    http_client,
    listed_ids,
    new_key,
    output,
    routed,
    unique,
)
from pointing import point_at
from rig.support import wait_for
from templates.support import build

pytestmark = pytest.mark.cluster

LOST_S = 60  # three emulated machines may share one processor
SERVE = "echo $RANDOM$RANDOM >/dev/shm/token; cd /dev/shm; exec python3 -m http.server 8000"


@pytest.fixture(scope="module")
def nodes(site):
    made = [Node(site, number) for number in (1, 2, 3)]
    with ExitStack() as held:
        for node in made:
            if not os.environ.get("REDOUBT_SITE"):
                held.callback(node.data_disk.unlink, missing_ok=True)
            held.callback(node.cut_power)
            node.boot(memory_mib=3072)
        for node in made:
            node.await_answer()
        if not made[0].status()["cluster"]:
            for node in made:
                node.wait_ready()
            made[0].found("--lost-after", str(LOST_S), wait=True)
        for node in made[1:]:
            if not node.status()["cluster"]:
                node.join(made[0], wait=True)
        await_ready(made)
        yield made


def await_ready(nodes):
    def are_ready():
        views = [node.status()["nodes"] for node in nodes]
        return all(sum(each["ready"] for each in view) == len(nodes) for view in views)

    wait_for(are_ready, "the nodes to be ready", 400, 1)


@pytest.fixture(autouse=True)
def tidy(nodes, monkeypatch):
    point_at(nodes[0], monkeypatch)
    yield
    for node in nodes:
        if not node.is_up():
            node.boot(memory_mib=3072)
    await_ready(nodes)
    for node in nodes:
        nodes[0].call("PATCH", f"{CLUSTER}/nodes/{node.id}", {"draining": False})
    for each in nodes[0].call("GET", "/v2/sandboxes"):
        nodes[0].request("DELETE", f"/sandboxes/{each['sandboxID']}")


def through(node):
    return {"api_url": node.url, "sandbox_url": node.url, "request_timeout": PATIENCE_S}


def create_on(home, entry, template="base", **options):
    labels = {"redoubt.labels": f"node={home.id}"}
    return Sandbox.create(template, timeout=1800, metadata=labels, **through(entry), **options)


def create_movable(home, nodes):
    """By draining the others for a moment, as a label would keep it there."""
    others = [f"{CLUSTER}/nodes/{node.id}" for node in nodes if node is not home]
    for path in others:
        home.call("PATCH", path, {"draining": True})
    sandbox = Sandbox.create(timeout=1800, **through(home))
    for path in others:
        home.call("PATCH", path, {"draining": False})
    return sandbox


def home_of(sandbox, entry):
    return entry.call("GET", f"/sandboxes/{sandbox.sandbox_id}")["clientID"]


def serve(sandbox, entry):
    """Gives a token that only its memory holds, and that a process of its serves."""
    sandbox.commands.run(SERVE, background=True, timeout=0).disconnect()
    return wait_for(lambda: served(sandbox, entry), "its server", PATIENCE_S, 1)


def served(sandbox, entry):
    with http_client(entry) as http:
        reply = http.get("/token", headers=routed(sandbox, 8000))
    return reply.text if reply.status_code == 200 else None


def test_any_node_serves_a_sandbox_of_another(nodes):
    first, second, third = nodes
    sandbox = create_on(second, first)
    assert home_of(sandbox, third) == second.id
    token = serve(sandbox, third)
    assert served(sandbox, first) == served(sandbox, second) == token
    again = Sandbox.connect(sandbox.sandbox_id, **through(third))
    content = os.urandom(1 << 20)
    sandbox.files.write("/tmp/file", content)
    assert again.files.read("/tmp/file", format="bytes") == content
    handle = again.commands.run("read line; echo got $line", background=True, stdin=True)
    sandbox.commands.send_stdin(handle.pid, "this\n")
    assert handle.wait().stdout == "got this\n"
    for node in nodes:
        assert listed_ids(node.key, **through(node)) == [sandbox.sandbox_id]
    again.kill()
    assert not sandbox.is_running()


def test_a_drain_moves_a_sandbox_with_its_memory_and_a_pause_resumes_anywhere(nodes):
    first, second, third = nodes
    sandbox = create_movable(second, nodes)
    token = serve(sandbox, first)
    third.run("cluster", "drain", second.id)
    moved_to = home_of(sandbox, second)
    assert moved_to != second.id
    assert served(sandbox, second) == token
    assert output(sandbox, "cat /dev/shm/token") == token

    sandbox.pause()
    third.run("cluster", "undrain", second.id)
    third.run("cluster", "drain", moved_to)
    path = f"/sandboxes/{sandbox.sandbox_id}/connect"
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda node: node.request("POST", path, {"timeout": 600}), nodes))
    assert sorted(status for status, _ in replies) == [200, 200, 201], replies
    assert len({reply["clientID"] for _, reply in replies} - {moved_to}) == 1
    assert served(sandbox, first) == token
    wait_for(lambda: sum(n["sandboxes"]["running"] for n in first.status()["nodes"]) == 1, "one")


@pytest.mark.soak
def test_a_quota_covers_the_cluster(nodes):
    first, second, third = nodes
    team = unique("team")
    first.run("team", "create", team, "--sandboxes", "1")
    key = new_key(second, team)["key"]
    sandbox = create_on(first, third, api_key=key)

    def is_counted(node):
        [own] = [each for each in node.call("GET", f"{OWN}/teams") if each["name"] == team]
        return own["used"]["sandboxes"] == 1

    for node in nodes:
        wait_for(lambda: is_counted(node), "the count to arrive", 20)
        assert refusal(node, "POST", "/sandboxes", {"templateID": "base"}, key).startswith("429")
    sandbox.kill()


@pytest.mark.soak
def test_a_snapshot_and_a_template_start_on_another_node(nodes):
    first, second, third = nodes
    sandbox = create_on(first, second)
    sandbox.files.write("/tmp/kept", "in the snapshot")
    snapshot = sandbox.create_snapshot(name=unique("snapshot")).snapshot_id
    sandbox.kill()
    assert create_on(third, second, snapshot).files.read("/tmp/kept") == "in the snapshot"
    name = unique("template")
    build(
        Template().from_template("base").run_cmd("echo built >/tmp/built"), name, **through(third)
    )
    for node in (second, third):
        assert output(create_on(node, first, name), "cat /tmp/built") == "built\n"


@pytest.mark.soak
def test_a_volume_keeps_its_sandbox_on_its_node(nodes):
    volume = Volume.create(unique("volume"))
    volume.write_file("/file", "kept")
    made = [Sandbox.create(volume_mounts={"/mnt/v": volume}, **through(node)) for node in nodes[1:]]
    [home] = {home_of(sandbox, nodes[0]) for sandbox in made}
    nodes[0].run("cluster", "drain", home)
    assert [output(sandbox, "cat /mnt/v/file") for sandbox in made] == ["kept", "kept"]


@pytest.mark.soak
def test_a_lost_node_takes_only_what_was_running_on_it(nodes):
    first, second, third = nodes
    await_etcd(nodes, 3)
    paused, running = create_movable(third, nodes), create_on(third, first)
    elsewhere = create_on(second, first)
    paused.files.write("/dev/shm/kept", "in memory")
    paused.pause()
    third.link.plug(False)
    try:
        assert output(elsewhere, "echo alive") == "alive\n"
        wait_for(lambda: first.sees(third)["state"] == "lost", "the node to be lost", 4 * LOST_S)
        assert "is lost" in refusal(second, "GET", f"/sandboxes/{running.sandbox_id}")
        again = Sandbox.connect(paused.sandbox_id, **through(first))
        assert again.files.read("/dev/shm/kept") == "in memory"
    finally:
        third.link.plug(True)
    await_ready(nodes)
    assert sorted(listed_ids(third.key, **through(third))) == sorted(
        [paused.sandbox_id, elsewhere.sandbox_id]
    )
    assert home_of(paused, third) != third.id
