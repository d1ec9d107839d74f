"""Bare nodes that join with a past, fail, are cut off and leave."""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import base64
import contextlib
import http.client
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.faults import await_shared, await_state, await_write, paused_on, three
from cluster.nodes import CLUSTER, RECOVERY_KEY, await_etcd, leader_of
from cluster.site import BUCKET, S3_KEY_ID, S3_SECRET, SERVER
from cluster.support import QUICK, client, export_of, give_past, names, query, refusal, small_image
from functional.support import OWN, new_key, self_signed
from rig.support import run_tool, wait_for
from templates import images

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


def test_an_appliance_joins_with_all_that_it_had(new_node):
    first, old = new_node(), new_node(give_past)
    key = old.member_key
    before = {
        path: old.call("GET", path, key=key)
        for path in ("/secrets", "/snapshots", "/volumes", f"{OWN}/policy", f"{OWN}/images")
    }
    export = export_of(old, key, "kept")
    first.found()
    old.join(first)
    await_shared(first, old)
    del before[f"{OWN}/images"]  # the fixture has no file for it
    for path, reply in before.items():
        wait_for(lambda: first.call("GET", path, key=key) == reply, path, 20)
    assert export_of(first, key, "kept") == export
    assert paused_on(first, key) == [old.paused]
    assert paused_on(first, first.key) == []
    assert names(first, f"{OWN}/teams")[:2] == ["default", f"default-{old.id}"]
    assert first.call("GET", f"{OWN}/whoami", key=old.own_key)["teamName"] == f"default-{old.id}"
    assert "stays on this node" in old.console()


def test_a_paused_sandbox_outlives_its_node_and_is_never_on_two(new_node):
    first, second, old = nodes = three(new_node, third=give_past)
    key, path = old.member_key, f"/sandboxes/{old.paused}"
    checkpoints = f"{OWN}{path}/checkpoints"  # which needs its files
    await_shared(first, old)
    old.cut_power()
    await_state(first, old, "lost")
    seen = second.call("GET", path, key=key)
    assert (seen["state"], seen["clientID"]) == ("paused", old.id)
    assert refusal(second, "POST", checkpoints, {}, key).startswith("409")
    assert not any(query(node, "SELECT id FROM paused") for node in (first, second))
    assert refusal(second, "GET", path).startswith("404")
    assert paused_on(first, key) == [old.paused]
    for node in (first, second):
        node.call("GET", checkpoints, key=key)
    assert sum(len(query(node, "SELECT id FROM paused")) for node in (first, second)) == 1

    old.boot()
    old.link.isolate(True)
    first.link.isolate(True)
    second.link.isolate(True)
    old.await_answer()
    assert "etcd" in refusal(old, "POST", f"{path}/connect", {"timeout": 60}, key)
    for node in nodes:
        node.link.isolate(False)
    await_state(first, old, "active")
    wait_for(lambda: not query(old, "SELECT id FROM paused"), "its copy to go")
    await_write(old)
    assert paused_on(old, key) == [old.paused]
    old.call("DELETE", path, key=key)
    for node in nodes:
        assert paused_on(node, key) == []
        wait_for(lambda: not query(node, "SELECT id FROM paused"), "its row to go")


def test_without_a_quorum_nothing_changes_and_keys_go_stale(new_node):
    first, second, third = nodes = three(new_node, "--stale-after", "40")
    key = new_key(first, "default")["key"]
    for node in (second, third):
        node.cut_power()
    refused = refusal(first, "POST", f"{OWN}/teams", {"name": "never"})
    assert refused.startswith("503") and "etcd" in refused
    assert first.call("GET", "/secrets", key=key) == []
    wait_for(lambda: first.status()["cluster"]["stale"], "the keys to go stale", 90)
    assert "keys are over 40 s old" in refusal(first, "GET", "/secrets", key=key)
    for node in (second, third):
        node.boot()
    await_etcd(nodes, 3)
    await_write(third)
    assert "never" not in names(second, f"{OWN}/teams")


def test_without_s3_what_needs_it_fails_with_the_cause(new_node, site):
    first, second = new_node(), new_node()
    first.found()
    second.join(first)
    archive = images.oci_archive(small_image(b"content"))
    with site.s3_away():
        status, reply = images.upload(second, second.key, archive, "one")
        assert status == 503 and "S3 is out of reach" in reply["message"]
        assert second.call("GET", f"{OWN}/images") == []
        await_write(second)
    assert images.upload(second, second.key, archive, "one")[0] == 201


def answer_every_name(resolver):
    with contextlib.suppress(OSError):
        while True:
            asked, sender = resolver.recvfrom(512)
            question = asked[12 : asked.index(0, 12) + 5]
            record = bytes.fromhex("c00c 0001 0001 0000003c 0004") + socket.inet_aton(SERVER)
            resolver.sendto(
                asked[:2] + bytes.fromhex("8180 0001 0001 0000 0000") + question + record, sender
            )


def test_s3_is_found_by_name_and_proved_by_its_ca(new_node, site):
    node = new_node()
    certificate, key = self_signed(site.folder / "s3", "DNS:s3.test")
    site.stop_s3()
    site.start_s3(
        "-s3.port.https=8443", f"-s3.cert.file={certificate.name}", f"-s3.key.file={key.name}"
    )
    with site.entered():
        resolver = socket.socket(type=socket.SOCK_DGRAM)
    with resolver:
        resolver.bind((SERVER, 53))
        threading.Thread(target=answer_every_name, args=(resolver,), daemon=True).start()

        def init(host, *more):
            s3 = ("--s3", f"https://{host}:8443", "--bucket", BUCKET, "--access-key-id", S3_KEY_ID)
            return node.cli("cluster", "init", "--no-wait", *s3, *more, input=S3_SECRET).stderr

        assert "certificate" in init("s3.test")
        assert "other.test" in init("other.test", "--s3-ca", certificate)
        assert init("s3.test", "--s3-ca", certificate) == ""
        node.await_member()
        images.store(node, node.key, "one", small_image(b"content"))
    assert site.objects(node.status()["cluster"]["id"])


def test_any_program_can_be_killed(new_node):
    nodes = three(new_node)
    for program in ("supervisor", "cluster", "etcd", "api"):
        for node in nodes:
            [pid] = node.pids(program)
            node.kill(program)
            wait_for(lambda: node.pids(program) not in ([], [pid]), f"another {program}")
            node.await_member()
            await_write(node)
    assert len(names(nodes[0], f"{OWN}/teams")) >= 13
    assert len({tuple(names(node, f"{OWN}/teams")) for node in nodes}) == 1


def test_a_lost_leader_and_member_of_etcd_is_replaced(new_node):
    first, *rest = three(new_node)
    rest.append(new_node())
    rest[2].join(first)
    assert not first.sees(rest[2])["etcd"]
    first.cut_power()
    await_state(rest[0], first, "lost")
    wait_for(lambda: rest[0].sees(rest[2])["etcd"], "the spare to take its seat", 30)
    await_etcd(rest, 3)
    await_write(rest[2])
    first.boot()
    await_state(rest[0], first, "active")
    wait_for(lambda: not first.pids("etcd"), "its etcd to stop")
    await_write(first)
    assert leader_of(rest) in rest


def test_six_nodes_run_five_members_and_leave_one_by_one(new_node):
    nodes = three(new_node, third=give_past)
    old, key = nodes[2], nodes[2].member_key
    for _ in range(3):
        nodes.append(new_node())
        nodes[-1].join(nodes[0])
    await_etcd(nodes, 5)
    export = export_of(old, key, "kept")
    assert "volumes" in old.cli("cluster", "leave", "--yes").stderr
    for members in (5, 3, 3, 1, 1):
        leaver = nodes.pop(0)
        leaver.run("cluster", "leave", "--yes", "--force", timeout=60)
        await_etcd(nodes, members)
        wait_for(lambda: not leaver.pids("etcd") and not leaver.pids("cluster"), "it to be alone")
        leaver.await_answer()
        assert paused_on(leaver, key) == []
        assert paused_on(nodes[0], key) == [old.paused]
        await_write(leaver)
    assert "before" in old.cli("cluster", "join", input=nodes[0].run("cluster", "token")).stderr
    [last] = nodes
    last.run("cluster", "leave", "--yes", timeout=60)
    assert paused_on(last, key) == [old.paused]
    assert export_of(last, key, "kept") == export
    assert not (last.data / "cluster").exists()


def test_a_node_that_was_removed_while_away_finds_itself_alone(new_node):
    first, second, third = three(new_node)
    third.cut_power()
    first.run("cluster", "leave", third.id, "--yes", timeout=60)
    await_etcd([first, second], 1)
    third.boot()
    third.await_answer()
    wait_for(lambda: (view := third.status())["node"] and not view["cluster"], "it to be alone")


def test_a_survivor_can_abandon_a_cluster_that_is_lost(new_node):
    first, second, old = three(new_node, third=give_past)
    await_shared(first, old)
    for node in (second, old):
        node.cut_power()
    wrong = {"recoveryKey": "000000-" * 7 + "000000"}
    assert refusal(first, "POST", f"{CLUSTER}/abandon", wrong)[:3] in ("400", "403")
    first.run("cluster", "abandon", "--yes", input=RECOVERY_KEY)
    wait_for(lambda: (view := first.status())["node"] and not view["cluster"], "it to be alone")
    assert paused_on(first, old.member_key) == [old.paused]
    assert export_of(first, old.member_key, "kept")
    first.found()
    await_shared(first, first)


def test_a_copy_of_a_nodes_state_is_never_that_node(new_node):
    """As a restored backup is: it has all of the data but the folder `cluster`."""
    first, old = new_node(), new_node(give_past)
    first.found()
    old.join(first)
    await_shared(first, old)

    def copy_state(copy):
        state = [old.data / name for name in ("state.db", "secrets.key", "saved", "volumes")]
        run_tool("cp", "-a", *state, copy.data)
        run_tool("cp", old.ca_file, old.key_file, copy.folder)

    restored = new_node(copy_state)
    assert restored.status()["cluster"] is None
    assert restored.pids("cluster") == []
    assert paused_on(restored, old.member_key) == [old.paused]
    assert names(restored, "/secrets", old.member_key) == ["token"]


def age_etcd(node, site, commits):
    """With the node's own certificate, and a key that is no cluster's."""
    root = f"/proc/{node.pids('etcd')[0]}/root"
    context = ssl.create_default_context(cafile=f"{root}/ca.pem")
    context.load_cert_chain(f"{root}/node.pem", f"{root}/node.key")
    body = json.dumps({"key": "YQ==", "value": base64.b64encode(bytes(5000)).decode()})

    def put(count):
        address = node.link.address
        etcd = http.client.HTTPConnection(address)
        etcd.sock = context.wrap_socket(site.connect(address, 2379), server_hostname=address)
        for _ in range(count):
            etcd.request("POST", "/v3/kv/put", body)
            assert b"revision" in etcd.getresponse().read()
        etcd.close()

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(put, [commits // 16] * 16))


def test_etcd_cuts_its_log_and_sends_snapshots_within_its_jail(new_node, site):
    nodes = [new_node(), new_node(), new_node()]
    nodes[0].found()
    age_etcd(nodes[0], site, 16000)
    for node in nodes[1:]:
        node.join(nodes[0])
    await_etcd(nodes, 3)
    assert len(list(nodes[0].data.glob("cluster/etcd/*/member/wal/*.wal"))) > 1
    assert list(nodes[2].data.glob("cluster/etcd/*/member/snap/*.snap"))
    assert not any("init: etcd" in node.console() for node in nodes)


def test_resumes_through_every_node_at_once_leave_one_keeper(new_node):
    """Each gets as far as its launch, which fails on a bare node."""
    first, _, old = nodes = three(new_node, third=give_past)
    key, path = old.member_key, f"/sandboxes/{old.paused}/connect"
    await_shared(first, old)
    for _ in range(4):
        [keeper] = [node for node in nodes if query(node, "SELECT id FROM paused")]
        first.run("cluster", "drain", keeper.id)
        with ThreadPoolExecutor(6) as pool:
            told = list(
                pool.map(lambda node: refusal(node, "POST", path, {"timeout": 9}, key), nodes * 2)
            )
        assert all("cannot be restored" in each or "KVM" in each for each in told), told
        wait_for(lambda: not query(keeper, "SELECT id FROM paused"), "it to move", 20)
        first.run("cluster", "undrain", keeper.id)
        assert sum(len(query(node, "SELECT id FROM paused")) for node in nodes) == 1
        assert all(paused_on(node, key) == [old.paused] for node in nodes)


def test_a_sites_etcd_serves_and_a_node_catches_up_past_compaction(new_node, site_etcd, tmp_path):
    first, second = new_node(), new_node()
    first.found(*QUICK, *site_etcd.options)
    second.join(first)
    assert first.pids("etcd") == second.pids("etcd") == []
    doomed = new_key(first, "default")
    second.call("GET", f"{OWN}/whoami", key=doomed["key"])
    second.cut_power()
    first.call("DELETE", f"{OWN}/keys/{doomed['keyID']}")
    with client(first) as http:  # more than one page of a range
        made = [http.post(f"{OWN}/keys", json={"name": str(n)}).json() for n in range(600)]
    site_etcd.compact()
    second.boot()
    second.await_member()
    assert second.request("GET", f"{OWN}/whoami", key=doomed["key"])[0] == 401
    assert second.call("GET", f"{OWN}/whoami", key=made[-1]["key"])["name"] == "599"
    assert names(second, f"{OWN}/keys") == names(first, f"{OWN}/keys")

    (tmp_path / "other").mkdir()
    certificate, key = self_signed(tmp_path / "other", "DNS:stranger.test")
    assert (
        "etcd" in second.cli("cluster", "set", "--etcd-cert", certificate, "--etcd-key", key).stderr
    )
    await_write(second)
