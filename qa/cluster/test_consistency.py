"""Bare nodes that race, and an etcd that hangs, is restored or fills up."""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import contextlib
import hashlib
import http.client
import itertools
import os
import random
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from cluster.faults import await_shared, await_state, await_write, paused_on, three
from cluster.nodes import await_etcd, leader_of
from cluster.support import client, export_of, give_past, names, query, refusal
from formats.archives import STORED
from functional.support import OWN, new_key, trust
from rig.appliance import HTTPS_PORT
from rig.support import wait_for
from security.documents import read_limits
from snapshots.export_file import DISK, MIB, Export, zstd

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


def two(new_node, *options, second=None):
    nodes = new_node(), new_node(second)
    nodes[0].found(*options)
    nodes[1].join(nodes[0])
    return nodes


def new_export():
    """With a disk that no other has, and long enough that a node begins on half of it."""
    export = Export.parse((STORED / "0.1.0/export").read_bytes())
    export.pieces = [piece for piece in export.pieces if piece[0] != DISK]
    export.pieces[:0] = [(DISK, at * MIB, zstd(os.urandom(MIB))) for at in range(2)]
    return bytes(export)


def disk_of(export):
    return hashlib.sha256(zstd(Export.parse(export).pieces[0][2], "-d")[:4096]).digest()


def take_in(node, name, content, key=None):
    with client(node, key) as http:
        return http.post(f"{OWN}/snapshots/import", params={"name": name}, content=content)


@contextlib.contextmanager
def importing(node, name, export):
    """The node has admitted it. Gives what sends the rest, and gives the reply."""
    goes_on = threading.Event()
    earlier = set(node.data.glob("saved/*"))

    def halves():
        yield export[: len(export) // 2]
        goes_on.wait(120)
        yield export[len(export) // 2 :]

    def finish():
        goes_on.set()
        return reply.result()

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(take_in, node, name, halves())
        wait_for(lambda: set(node.data.glob("saved/*")) - earlier, "the import to begin")
        yield finish
        goes_on.set()


def test_two_nodes_that_make_one_snapshot_at_once_leave_one_that_is_whole(new_node):
    first, second = two(new_node)
    later = new_export()
    with importing(second, "same", later) as finish:
        made = take_in(first, "same", new_export()).raise_for_status().json()
        wait_for(lambda: query(second, "SELECT id FROM snapshots"), "the news")
        assert finish().raise_for_status().json()["snapshotID"] == made["snapshotID"]
    for node in (first, second):
        assert len(node.call("GET", "/snapshots")) == 1
        assert disk_of(export_of(node, node.key, "same")) == disk_of(later)


def test_two_teams_files_that_are_alike_share_objects_but_no_page(new_node, site):
    first, second = two(new_node)
    cluster, export = first.status()["cluster"]["id"], new_export()
    keys = [
        first.key,
        new_key(first, first.call("POST", f"{OWN}/teams", {"name": "b"})["name"])["key"],
    ]
    counts = []
    for key in keys:
        take_in(first, "alike", export, key).raise_for_status()
        counts.append(len(site.objects(cluster)))
        assert disk_of(export_of(second, key, "alike")) == disk_of(export)
    assert counts[0] == counts[1] > 0
    assert len({path.stat().st_ino for path in second.data.glob("saved/*/disk")}) == 2


def test_the_sweep_takes_many_pages_and_leaves_what_is_in_use_under_a_new_leader(new_node, site):
    first, second, third = three(new_node, "--sweep-every", "5")
    cluster, export = first.status()["cluster"]["id"], new_export()
    take_in(first, "kept", export).raise_for_status()
    kept = site.objects(cluster)
    take_in(first, "doomed", new_export()).raise_for_status()
    first.cut_power()
    await_state(second, first, "lost")
    assert site.s3("PUT", f"/{cluster}/0-litter/[1-1100]", b"x") is not None
    second.call("DELETE", "/templates/doomed")
    wait_for(lambda: site.objects(cluster) == kept, "the sweep", 120, interval=1)
    assert disk_of(export_of(third, third.key, "kept")) == disk_of(export)


def test_a_commit_of_unknown_outcome_ends_alike_on_all_nodes(new_node, site_etcd):
    """And once etcd is known to hang, nothing more holds the database to wait for it."""
    nodes = first, second = two(new_node, *site_etcd.options)
    export = new_export()
    with importing(second, "doubted", export) as finish:
        site_etcd.process.send_signal(signal.SIGSTOP)
        reply = finish()
    assert reply.status_code == 503 and "may yet make the change" in reply.text
    wait_for(lambda: "problem" in second.status()["cluster"], "the node to notice")
    reply = take_in(second, "never", new_export())
    assert reply.status_code == 503 and "etcd" in reply.text and "may yet" not in reply.text
    site_etcd.process.send_signal(signal.SIGCONT)
    for node in nodes:
        await_write(node)
    listed = first.call("GET", "/snapshots")
    assert second.call("GET", "/snapshots") == listed and "never" not in str(listed)
    if not listed:
        wait_for(lambda: take_in(second, "doubted", export).is_success, "its lease")
    for node in nodes:
        assert disk_of(export_of(node, node.key, "doubted")) == disk_of(export)


def test_an_etcd_that_was_restored_is_neither_believed_nor_changed(new_node, site_etcd, tmp_path):
    """Other keys raise its revision past the nodes', as a restore with a bump does."""
    nodes = first, old = two(new_node, *site_etcd.options, second=give_past)
    await_shared(first, old)
    site_etcd.stop()
    shutil.copytree(site_etcd.data, tmp_path / "backup")
    site_etcd.start()
    for node in nodes:
        await_write(node)
    teams = names(old, f"{OWN}/teams")
    site_etcd.stop()
    shutil.rmtree(site_etcd.data)
    shutil.copytree(tmp_path / "backup", site_etcd.data)
    site_etcd.start()

    def read_all():
        return site_etcd.call("kv/range", key="Lw==", range_end="MA==")["kvs"]

    def is_of_a_lease(pair):
        return "lease" in pair

    restored = list(itertools.filterfalse(is_of_a_lease, read_all()))
    path = f"/sandboxes/{old.paused}/connect"
    assert "etcd" in refusal(old, "POST", path, {"timeout": 9}, old.member_key)
    for _ in range(50):
        site_etcd.call("kv/put", key="YQ==")
    site_etcd.compact()
    for node in nodes:
        node.kill("cluster")
        wait_for(lambda: "restored" in node.status()["cluster"].get("problem", ""), "a refusal")
        assert "restored" in refusal(node, "POST", f"{OWN}/teams", {"name": "never"})
    for node in nodes:
        assert names(node, f"{OWN}/teams") == teams
    assert list(itertools.filterfalse(is_of_a_lease, read_all())) == restored


def test_a_cluster_that_is_full_of_records_takes_only_keys_and_deletions(new_node):
    node = new_node()
    node.found()
    take_in(node, "large", new_export()).raise_for_status()
    with contextlib.closing(sqlite3.connect(node.data / "state.db", timeout=60)) as state, state:
        state.execute("UPDATE mirror_size SET len = ?", (1 << 30,))
    secret = {"name": "one", "value": "more"}
    refused = refusal(node, "POST", "/secrets", secret)
    assert refused.startswith("429") and "1024 MiB" in refused
    assert take_in(node, "more", new_export()).status_code == 429
    key = new_key(node, "default")
    node.call("DELETE", f"{OWN}/keys/{key['keyID']}")
    node.call("DELETE", "/templates/large")
    node.call("POST", "/secrets", secret)


def test_a_team_that_waits_for_a_hung_node_leaves_room_for_the_others(new_node):
    [limit] = [each for each in read_limits() if each.of.startswith("Calls with a key that wait")]
    first, entry, old = nodes = three(new_node, "--lost-after", "180", third=give_past)
    await_shared(first, old)
    assert leader_of(nodes) is first
    path, share, excess = f"/sandboxes/{old.paused}", limit.written // 2, 8
    team = first.call("GET", f"{OWN}/whoami", key=old.member_key)["teamName"]
    administrator = new_key(first, team, "administrator")["key"]
    flooder, other = new_key(first, team), new_key(first, "default")["key"]
    context = trust(entry)

    def ask() -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1")
        plain = entry.site.connect(entry.link.address, HTTPS_PORT)
        connection.sock = context.wrap_socket(plain, server_hostname=connection.host)
        connection.request("GET", path, headers={"X-API-Key": flooder["key"]})
        return connection

    def hear(connection: http.client.HTTPConnection) -> tuple[int, str]:
        with contextlib.closing(connection):
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    with ThreadPoolExecutor(share + excess) as pool:
        old.kill("supervisor", signal.SIGSTOP)
        try:
            asked = [pool.submit(hear, ask()) for _ in range(share + excess)]
            for refused in itertools.islice(as_completed(asked, 20), excess):
                limit.check_refusal(*refused.result())
            entry.call("POST", "/secrets", {"name": "passed-on", "value": "made up"}, other)
            entry.call("DELETE", f"{OWN}/keys/{flooder['keyID']}", key=administrator)
            waiting = [each for each in asked if not each.done()]
        finally:
            old.kill("supervisor", signal.SIGCONT)
    assert len(waiting) == share and {each.result()[0] for each in waiting} <= {200, 401}
    assert entry.call("GET", path, key=old.member_key)["state"] == "paused"  # it has places again


def test_a_paused_sandbox_is_on_one_node_whatever_dies_as_it_moves(new_node):
    """Each resume claims it and fails, as on any bare node, so that it is shared again."""
    first, _, old = nodes = three(new_node, "--lost-after", "60", third=give_past)
    key, path = old.member_key, f"/sandboxes/{old.paused}"
    chance = random.Random(1)
    await_shared(first, old)

    def resume(node):
        with contextlib.suppress(OSError, http.client.HTTPException):
            node.request("POST", f"{path}/connect", {"timeout": 9}, key)

    def keepers():
        return [node for node in nodes if query(node, "SELECT id FROM paused")]

    moves = 0
    for program in ("supervisor", "cluster", "etcd") * 3:
        [keeper] = keepers()
        first.run("cluster", "drain", keeper.id)
        with ThreadPoolExecutor(3) as pool:
            pool.map(resume, nodes)
            time.sleep(chance.uniform(0, 0.4))
            chance.choice(nodes).kill(program)
        for node in nodes:
            node.await_member()
            await_write(node)
        resume(first)
        wait_for(lambda: len(keepers()) == 1, "one keeper")
        moves += keepers() != [keeper]
        await_shared(first, *keepers())
        first.run("cluster", "undrain", keeper.id)
        assert all(paused_on(node, key) == [old.paused] for node in nodes)
    assert moves
    first.call("GET", f"{OWN}{path}/checkpoints", key=key)  # which proves its files


def test_the_load_on_etcd_is_as_documented(new_node, site_etcd):
    """By etcd's own metrics. A resume that fails makes the commits of a resume and a pause."""
    nodes = first, old = two(new_node, *site_etcd.options, second=give_past)
    await_shared(first, old)
    metrics = [
        'grpc_server_started_total{grpc_method="LeaseKeepAlive"',
        'grpc_server_started_total{grpc_method="Range"',
        'grpc_server_started_total{grpc_method="Txn"',
        "etcd_debugging_mvcc_total_put_size_in_bytes",
        "etcd_network_client_grpc_sent_bytes_total",
    ]

    def measure(work):
        before, began = site_etcd.count(*metrics), time.monotonic()
        work()
        spent = [now - was for now, was in zip(site_etcd.count(*metrics), before, strict=True)]
        return time.monotonic() - began, *spent

    def cycle():
        for _ in range(10):
            refusal(old, "POST", f"/sandboxes/{old.paused}/connect", {"timeout": 9}, old.member_key)
            wait_for(lambda: site_etcd.count(metrics[2])[0] % 2 == parity, "it to be shared")

    wait_for(lambda: not measure(lambda: time.sleep(12))[3], "the nodes to settle", 60)
    seconds, renewals, reads, commits, _, _ = measure(lambda: time.sleep(60))
    renewals, reads = (each / seconds / len(nodes) for each in (renewals, reads))
    print(f"idle, for each node: {renewals:.2f} renewals and {reads:.2f} reads a second")
    assert 0 < renewals <= 0.42 and 0 < reads <= 0.22 and not commits
    assert site_etcd.count("etcd_debugging_mvcc_watcher_total") == [len(nodes)]
    parity = site_etcd.count(metrics[2])[0] % 2
    _, _, reads, commits, stored, sent = measure(cycle)
    print(f"10 resumes and pauses: {commits=}, {reads=}, {stored=} and {sent=} bytes")
    assert commits == 20


def test_a_member_of_etcd_whose_data_is_damaged_starts_afresh(new_node):
    first, second, third = nodes = three(new_node)
    [damaged] = third.data.glob("cluster/etcd/*")
    third.cut_power()
    for path in damaged.glob("member/wal/*.wal"):
        path.write_bytes(b"damaged" * 1000)
    third.boot()
    wait_for(lambda: not damaged.exists(), "it to give up its seat", 90)
    await_etcd(nodes, 3)
    first.cut_power()
    await_state(third, first, "lost")
    await_write(second)
