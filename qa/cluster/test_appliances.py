"""Three appliances, booted from the ISO, with sandboxes that run.

REDOUBT_SITE names a folder in which their disks and S3 are kept, so that the next run only boots.
"""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import cycle, islice

import pytest
from e2b import PtySize, Sandbox, Template, Volume

from cluster.nodes import CLUSTER, await_etcd
from cluster.sandboxes import (
    LOST_S,
    ask_server,
    await_agreed,
    await_counts,
    await_ready,
    await_served,
    create_movable,
    create_on,
    home_of,
    route_of,
    serve,
    through,
)
from cluster.support import refusal
from fault.conftest import rounds
from fault.ledger import Keys, Ledger, Pause, Policy, Secret, VolumeFile
from functional import host
from functional.support import (
    OWN,
    PATIENCE_S,
    http_client,
    listed_ids,
    new_key,
    output,
    read_until,
    unique,
)
from pointing import point_at
from rig.support import wait_for
from snapshots.support import History, details, events
from templates import images
from templates.support import build

pytestmark = pytest.mark.cluster


def note(stage):
    print(time.strftime("%T"), stage, flush=True)


@pytest.fixture(scope="module")
def cluster(appliances):
    note("booting")
    for node in appliances:
        node.boot()
    for node in appliances:
        node.await_answer()
        if node.status()["cluster"]:
            continue
        node.wait_ready()
        note(f"{node.folder.name} is ready, as {node.id}")
        if node is appliances[0]:
            node.found("--lost-after", str(LOST_S), wait=True)
        else:
            node.join(appliances[0], wait=True)
        note(f"{node.folder.name} is a member")
    return appliances


@pytest.fixture
def nodes(cluster, monkeypatch):
    """Whatever the last test did to them, they are all active, and the first team has nothing."""
    first = cluster[0]
    for node in cluster:
        if not node.is_up():
            node.boot()
    await_ready(cluster)
    await_etcd(cluster, 3)
    for node in cluster:
        if first.sees(node)["state"] != "active":
            first.call("PATCH", f"{CLUSTER}/nodes/{node.id}", {"draining": False})
            await_agreed(cluster, node, "active")
    for each in first.call("GET", "/v2/sandboxes"):
        first.request("DELETE", f"/sandboxes/{each['sandboxID']}")
    point_at(first, monkeypatch)
    note("the cluster is whole")
    return cluster


def new_team(node, *quota):
    """Gives its name and a member's key."""
    name = unique("team")
    node.run("team", "create", name, *quota)
    return name, new_key(node, name)["key"]


def used_by(team, node):
    return next(each["used"] for each in node.call("GET", f"{OWN}/teams") if each["name"] == team)


def test_a_sandbox_is_served_by_any_node_through_a_partition_a_drain_and_a_power_cut(nodes):
    first, second, third = nodes
    sandbox = create_movable(second, first, nodes)
    token = serve(sandbox, third)
    again = Sandbox.connect(sandbox.sandbox_id, **through(third))
    assert output(again, "cat /dev/shm/token") == token
    for node in nodes:
        assert listed_ids(node.key, **through(node)) == [sandbox.sandbox_id]
    note("served")

    with ThreadPoolExecutor(1) as pool, second.link.parted():
        across = pool.submit(ask_server, sandbox, first)
        for _ in range(3):
            assert ask_server(sandbox, second) == (200, token)
        assert not across.done() or across.result()[0] != 200
    assert await_served(sandbox, first) == token
    await_ready(nodes)
    note("healed")

    third.run("cluster", "drain", second.id)
    assert home_of(sandbox, second) in (first.id, third.id)
    assert ask_server(sandbox, second) == (200, token)
    assert output(sandbox, "cat /dev/shm/token") == token
    note("moved")

    second.cut_power()
    assert ask_server(sandbox, first) == ask_server(sandbox, third) == (200, token)
    again.kill()
    assert not sandbox.is_running()


@pytest.mark.soak
@pytest.mark.parametrize("program", ["cluster", "etcd", "supervisor", "api"])
def test_no_running_sandbox_is_lost_with_any_of_its_nodes_programs(nodes, program):
    """On each node in turn, at a random moment, while what the nodes share is being changed."""
    first, moments = nodes[0], random.Random(program)
    ledger = Ledger(first, [Policy, Secret, Keys, VolumeFile, Pause])
    witnesses = [create_on(node, first) for node in nodes]
    tokens = [serve(witness, first) for witness in witnesses]
    before = ledger.changes()
    with ledger.busy(rest_s=1):
        for node in islice(cycle(nodes), rounds("KILLS", 5)):
            time.sleep(moments.uniform(0, 4))
            host.crash(node, program)
            await_ready(nodes)
            await_etcd(nodes, 3)

    assert ledger.changes() > before
    assert not ledger.client.lost()
    assert [await_served(witness, first) for witness in witnesses] == tokens
    assert [home_of(witness, first) for witness in witnesses] == [node.id for node in nodes]
    ledger.check()
    ledger.advance()
    ledger.close()


@pytest.mark.soak
def test_all_that_the_sdk_does_works_through_another_node(nodes):
    first, second, third = nodes
    sandbox = create_on(second, first, lifecycle={"on_timeout": "pause", "auto_resume": True})
    again = Sandbox.connect(sandbox.sandbox_id, **through(third))

    content = os.urandom(1 << 20)
    sandbox.files.write("/tmp/file", content)
    assert again.files.read("/tmp/file", format="bytes") == content
    handle = again.commands.run(
        "read line; echo got $line", background=True, stdin=True, timeout=PATIENCE_S
    )
    sandbox.commands.send_stdin(handle.pid, "this\n")
    assert handle.wait().stdout == "got this\n"
    terminal = again.pty.create(PtySize(rows=30, cols=100), timeout=PATIENCE_S)
    sandbox.pty.send_stdin(terminal.pid, b"stty size\n")
    read_until(terminal, "30 100")
    terminal.kill()
    assert wait_for(again.get_metrics, "a sample", PATIENCE_S, 1)
    again.update_network({"deny_out": ["203.0.113.0/24"]})
    assert details(first, sandbox)["network"]["denyOut"] == ["203.0.113.0/24"]

    sandbox.files.write("/tmp/small", "before")
    with http_client(first) as http:  # more than may be wrong at once
        url = sandbox.download_url("/tmp/small")
        assert {http.get(url).text for _ in range(80)} == {"before"}
        assert http.get(url.replace("small", "other")).status_code == 401

    number = History(third, sandbox).checkpoint()
    sandbox.files.write("/tmp/small", "after")
    [fork] = again.fork(timeout=600)
    History(first, sandbox).rollback(number)
    assert [each.files.read("/tmp/small") for each in (sandbox, fork)] == ["before", "after"]

    again.pause()
    assert details(first, sandbox)["state"] == "paused"
    assert output(sandbox, "cat /tmp/small") == "before"
    assert number in History(third, sandbox).entries()


@pytest.mark.soak
def test_a_drain_keeps_the_deadline_and_the_log_and_says_what_it_drops(nodes):
    first, second, third = nodes
    team, key = new_team(first)
    sandboxes = [create_movable(second, first, nodes, api_key=key) for _ in range(2)]
    sandbox, before = sandboxes[0], details(first, sandboxes[0])
    sandbox.files.write("/dev/shm/kept", "in memory")
    lost = History(first, sandbox).checkpoint()
    first.run("team", "set", team, "--sandboxes", "1")
    await_counts(third, second, running=2, checkpointed=1)
    refused = third.cli("cluster", "drain", second.id)
    assert refused.returncode == 1
    assert f"1 sandbox on node {second.id} will lose all checkpoints" in refused.stderr

    third.run("cluster", "drain", second.id, "--yes")
    after = [details(second, each) for each in sandboxes]
    assert [each["state"] for each in after] == ["running", "running"]
    assert second.id not in [each["clientID"] for each in after]
    ends = [datetime.fromisoformat(each["endAt"]).timestamp() for each in (before, after[0])]
    assert abs(ends[1] - ends[0]) < 10  # the nodes' clocks may differ
    assert sandbox.files.read("/dev/shm/kept") == "in memory"

    history = History(third, sandbox)
    assert history.request("POST", f"/{lost}/rollback", {})[0] == 404
    assert "has moved" in history.request("POST", "/0/rollback", {})[1]["message"]
    assert history.checkpoint() > lost
    for each in sandboxes:
        each.kill()
    told = {each.partition(":")[0] for each in events(third, sandbox)}
    assert told >= {"sandbox.created", "sandbox.moving", "checkpoint.lost", "sandbox.ended"}


@pytest.mark.soak
def test_a_mapped_port_moves_to_a_node_where_it_is_free(nodes, site):
    first, second, third = nodes
    team, key = new_team(first)
    first.call("PUT", f"{OWN}/teams/{team}/policy", {"mappablePorts": "20000"})
    sandbox = create_movable(second, first, nodes, api_key=key)
    rival = create_on(first, first, api_key=key)
    token = serve(sandbox, first)
    mapping = {"portMappings": [{"hostPort": 20000, "sandboxPort": 8000}]}
    for each in (sandbox, rival):
        first.call("PUT", f"{OWN}{route_of(each)}/mappings", mapping, key)
    await_counts(first, second, mapped=1)

    done = first.cli("cluster", "drain", second.id, "--yes")
    assert done.returncode == 0 and "mapped ports at a new address" in done.stderr
    assert home_of(sandbox, first) == third.id
    with site.connect(third.link.address, 20000) as sock:
        sock.settimeout(PATIENCE_S)
        sock.sendall(b"GET /token HTTP/1.0\r\n\r\n")
        assert sock.makefile().read().endswith(token)
    for each in (sandbox, rival):
        each.kill()


@pytest.mark.soak
def test_a_pause_resumes_once_on_another_node(nodes):
    first, second, third = nodes
    sandbox = create_movable(second, first, nodes)
    token = serve(sandbox, first)
    sandbox.pause()
    third.run("cluster", "drain", second.id)

    def connect(node):
        return node.request("POST", f"{route_of(sandbox)}/connect", {"timeout": 600}, timeout=600)

    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(connect, nodes))
    assert sorted(status for status, _ in replies) == [200, 200, 201], replies
    assert {reply["clientID"] for _, reply in replies} in ({first.id}, {third.id})
    assert ask_server(sandbox, second) == (200, token)
    for node in nodes:
        await_counts(first, node, running=int(node.id == replies[0][1]["clientID"]), paused=0)


@pytest.mark.soak
def test_a_quota_covers_the_cluster_and_a_kill_makes_room_at_once(nodes):
    first, second, third = nodes
    team, key = new_team(second, "--sandboxes", "1")
    sandbox = create_on(first, third, api_key=key)
    for node in nodes:
        wait_for(lambda: used_by(team, node)["sandboxes"] == 1, "the count to arrive")
        assert refusal(node, "POST", "/sandboxes", {"templateID": "base"}, key).startswith("429")
    sandbox.kill()
    create_on(second, third, api_key=key).kill()


@pytest.mark.soak
def test_a_node_does_not_leave_with_a_sandbox_that_cannot_move(nodes):
    first, second, _ = nodes
    sandbox = create_on(second, first)
    for node in nodes:
        await_counts(node, second, pinned=1)
    assert "cannot move" in refusal(first, "DELETE", f"{CLUSTER}/nodes/{second.id}")
    assert sandbox.is_running()


@pytest.mark.soak
def test_a_template_starts_on_any_node(nodes, tmp_path):
    first, second, third = nodes
    images.store(second, second.key, "busybox", images.make(images.root("busybox")))
    (tmp_path / "sent").write_text("built\n")
    template = Template(file_context_path=tmp_path).from_image("busybox").copy("sent", "/sent")
    built = build(template.run_cmd("cp /sent /built"), **through(third))
    for node in nodes:
        assert built.info.build_id in str(node.call("GET", f"{OWN}/builds"))
        assert output(create_on(node, first, built.name), "cat /built") == "built\n"


@pytest.mark.soak
def test_a_volume_keeps_its_sandboxes_on_its_node(nodes):
    volume = Volume.create(unique("volume"))
    volume.write_file("/file", "kept")
    mounts = {"/mnt/v": volume}
    made = [Sandbox.create(timeout=3600, volume_mounts=mounts, **through(node)) for node in nodes]
    [home] = {home_of(sandbox, nodes[0]) for sandbox in made}
    await_counts(nodes[0], next(node for node in nodes if node.id == home), pinned=3)
    assert "3 sandboxes" in nodes[0].cli("cluster", "drain", home).stderr
    assert [output(sandbox, "cat /mnt/v/file") for sandbox in made] == ["kept"] * 3
    for sandbox in made:
        sandbox.kill()
    path = f"/volumes/{volume.volume_id}"
    wait_for(lambda: nodes[1].request("DELETE", path)[0] == 204, "it to be unmounted")


@pytest.mark.soak
def test_a_power_cut_takes_only_what_was_running_there(nodes):
    first, second, third = nodes
    team, key = new_team(first)
    paused = create_movable(third, first, nodes, api_key=key)
    running, elsewhere = create_on(third, first, api_key=key), create_on(second, first, api_key=key)
    for sandbox in (paused, running):
        sandbox.files.write("/dev/shm/kept", sandbox.sandbox_id)
    paused.pause()
    snapshot = running.create_snapshot(name=unique("snapshot")).snapshot_id
    wait_for(lambda: used_by(team, first)["sandboxes"] == 2, "the count to arrive")

    third.cut_power()
    assert output(elsewhere, "echo alive") == "alive\n"
    await_agreed([first, second], third, "lost")
    assert "is lost, with all" in refusal(second, "GET", route_of(running), key=key)
    assert not running.is_running()
    wait_for(lambda: used_by(team, first)["sandboxes"] == 1, "it to count no more")
    resumed = Sandbox.connect(paused.sandbox_id, timeout=3600, api_key=key, **through(first))
    assert resumed.files.read("/dev/shm/kept") == paused.sandbox_id
    successor = create_on(second, first, snapshot, api_key=key)
    assert successor.files.read("/dev/shm/kept") == running.sandbox_id != successor.sandbox_id

    third.boot()
    await_ready(nodes)
    left = [paused, elsewhere, successor]
    assert sorted(listed_ids(key, **through(third))) == sorted(each.sandbox_id for each in left)
    await_counts(first, third, running=0, paused=0)
    for sandbox in left:
        sandbox.kill()


@pytest.mark.soak
def test_across_a_partition_no_id_runs_twice(nodes):
    first, second, third = nodes
    paused, running = create_movable(third, first, nodes), create_on(third, first)
    token = serve(running, first)
    paused.files.write("/dev/shm/kept", "in memory")
    paused.pause()

    with third.link.parted():
        assert refusal(first, "GET", route_of(running)).startswith("503")
        told = refusal(third, "POST", f"{route_of(paused)}/connect", {"timeout": 600})
        assert told.startswith("503") and "etcd" in told
        await_agreed([first, second], third, "lost")
        resumed = Sandbox.connect(paused.sandbox_id, timeout=3600, **through(second))
        assert resumed.files.read("/dev/shm/kept") == "in memory"
        assert refusal(third, "POST", f"{route_of(paused)}/connect", {"timeout": 600})[:3] == "503"
        assert "is lost, with all" in refusal(first, "GET", route_of(running))
        assert ask_server(running, third) == (200, token)

    await_ready(nodes)
    await_counts(first, third, running=0, paused=0)
    assert listed_ids(third.key, **through(third)) == [paused.sandbox_id]
    assert home_of(paused, third) != third.id
    assert any("reported lost" in each for each in events(first, running))
