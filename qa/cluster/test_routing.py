"""How requests about a sandbox find it, as far as bare nodes can show: it is always paused."""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import json
import re
import subprocess
from subprocess import PIPE

import pytest
from e2b.sandbox.signature import get_signature
from playwright.sync_api import expect

from cluster.nodes import CLUSTER, await_etcd, leader_of
from cluster.sandboxes import await_agreed, await_counts, await_ready
from cluster.site import BUCKET, S3_KEY_ID, S3_SECRET, S3_URL
from cluster.support import NODE, QUICK, client, give_past, refusal
from console.browser import Console, chromium
from functional.support import CLI, OWN, http_client, new_key, unique
from rig.support import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


@pytest.fixture(scope="module")
def nodes(module_node):
    """The third has brought a paused sandbox and a volume."""
    made = [module_node(), module_node(), module_node(give_past)]
    made[0].found(*QUICK)
    for node in made[1:]:
        node.join(made[0])
    await_etcd(made, 3)
    await_counts(made[0], made[2], paused=1, unshared=0)
    return made


def log_of(node, old):
    reply = node.call("GET", f"/v2/sandboxes/{old.paused}/logs", key=old.member_key)
    return [each["message"] for each in reply["logs"]]


def test_a_command_about_one_node_can_name_any(nodes):
    first, _, third = nodes
    reader = new_key(first, "default", "read-only")["key"]
    for node in nodes:
        status = node.call("GET", f"{OWN}/status", key=reader)
        assert (status["node"], status["nodes"]) == (node.id, sorted(each.id for each in nodes))
    assert json.loads(first.cli("status", "--node", third.id, "--json").stdout)["node"] == third.id
    assert "cluster.joined" in first.run("audit", "ls", "--node", third.id)
    assert "cluster.joined" not in first.run("audit", "ls")
    assert re.search(f"This node +{third.id}", first.run("cluster", "status", "--node", third.id))
    assert "there is no node x" in first.cli("status", "--node", "x").stderr
    with client(first) as http:
        assert "cluster.joined" in http.get(f"{OWN}/audit/actions/export?node={third.id}").text
        assert http.get("/health", headers={NODE: "x"}).text == http.get("/health").text


def test_the_console_shows_any_nodes_own_pages(nodes):
    first, _, third = nodes
    with chromium() as browser:
        console = Console(browser, first).sign_in(first.key, "audit")
        expect(console.field("Node")).to_have_value(first.id)
        expect(console.page.get_by_text("cluster.founded")).to_be_visible()
        console.field("Node").select_option(third.id)
        expect(console.page.get_by_text("cluster.joined")).to_be_visible()
        expect(console.page.get_by_text("cluster.founded")).to_have_count(0)
        expect(console.page.locator(f"a[download][href*='node={third.id}']")).to_be_visible()
        for page in ("", "network", "system"):
            console.go(page)
            expect(console.field("Node")).to_have_value(third.id)
            expect(console.page.get_by_text("Loading…")).to_have_count(0)
            console.photograph(f"cluster-{page or 'overview'}")
        assert console.faults == []


def test_the_cli_names_what_is_wrong(nodes, tmp_path):
    first = nodes[0]
    for words, told in (
        (("drain", "nowhere"), "there is no node nowhere"),
        (("leave", "nowhere", "--yes"), "there is no node nowhere"),
        (("set",), "give an option"),
        (("undrain", "nowhere"), "there is no node nowhere"),
        (("label", first.id, "zone"), "NAME=VALUE"),
        (("label", first.id, "zone=" + "x" * 251), "255"),
        (("label", first.id, "node=other"), "the node's id"),
        (("update", tmp_path / "none", "--only", "nowhere", "--yes"), "there is no node nowhere"),
    ):
        done = first.cli("cluster", *words)
        assert done.returncode == 1 and told in done.stderr, words
    first.run("cluster", "label", first.id, "zone=" + "x" * 250)


def test_a_change_through_one_node_holds_for_a_create_through_the_next(nodes):
    """A create that gets as far as its launch is told that there is no KVM."""
    first, second, third = nodes
    for maker, user in ((first, second), (second, third), (third, first)):
        volume = maker.call("POST", "/volumes", {"name": unique("volume")})["name"]
        asked = {"templateID": "base", "volumeMounts": [{"name": volume, "path": "/v"}]}
        assert "KVM" in refusal(user, "POST", "/sandboxes", asked)
        maker.call("DELETE", f"/volumes/{volume}")
    asked = {"templateID": "base", "metadata": {"redoubt.labels": f"node={second.id}"}}
    for draining, told in ((True, "drained"), (False, "KVM")):
        first.call("PATCH", f"{CLUSTER}/nodes/{second.id}", {"draining": draining})
        wait_for(lambda: told in refusal(third, "POST", "/sandboxes", asked), told, 5 * draining)


def test_a_signed_url_finds_its_sandbox_and_only_wrong_ones_are_rationed(nodes):
    first, second, old = nodes
    token = old.call("GET", f"/sandboxes/{old.paused}", key=old.member_key)["envdAccessToken"]
    signature = get_signature("/file", "read", "user", token)["signature"]
    asked = {"path": "/file", "username": "user", "signature": signature}
    with http_client(first) as http:
        for _ in range(80):
            assert f"{old.paused} was not found running" in http.get("/files", params=asked).text
        wrong = {**asked, "path": "/other"}
        assert http.get("/files", params=wrong).status_code == 401
        wait_for(lambda: http.get("/files", params=wrong).status_code == 429, "a 429", 60, 0)
    with http_client(second) as http:
        assert old.paused in http.get("/files", params=asked).text


def test_across_a_partition_a_sandbox_moves_with_its_log_and_without_its_start(nodes):
    first, second, old = nodes
    key, path = old.member_key, f"/sandboxes/{old.paused}"
    team = first.call("GET", f"{OWN}/whoami", key=key)["teamName"]

    def used_mib():
        teams = first.call("GET", f"{OWN}/teams")
        return next(each["used"]["diskMB"] for each in teams if each["name"] == team)

    first.call("POST", f"{path}/snapshots", {}, key)
    [past] = log_of(second, old)
    before = used_mib()
    with old.link.parted():
        assert "etcd" in refusal(old, "POST", f"{path}/connect", {"timeout": 9}, key)
        await_agreed([first, second], old, "lost")
        assert first.sees(old)["sandboxes"]["paused"] == 0
        wait_for(lambda: used_mib() < before, "its volume to count no more", 20)
        assert log_of(second, old) == []
        assert [
            each["label"] for each in first.call("GET", f"{OWN}{path}/checkpoints", key=key)
        ] == ["lost"]
        assert "has moved" in refusal(second, "POST", f"{OWN}{path}/checkpoints/0/fork", {}, key)
    await_agreed(nodes, old, "active")
    await_counts(first, old, paused=0)
    for node in nodes:
        log = log_of(node, old)
        assert log[0] == past and any(each.startswith("sandbox.moved: to") for each in log)
    with client(first, key, **{NODE: old.id}) as http:
        assert http.get(f"{OWN}{path}/flows").json()["flows"] == []


def test_a_leader_with_no_quorum_sends_no_sandbox_to_the_silent(nodes):
    await_etcd(nodes, 3)
    await_ready(nodes)
    leader = leader_of(nodes)
    with leader.link.parted():
        wait_for(lambda: sum(each["ready"] for each in leader.status()["nodes"]) == 1, "doubt", 45)
        assert {each["state"] for each in leader.status()["nodes"]} == {"active"}
    await_ready(nodes)


def test_a_team_with_a_volume_on_a_lost_node_is_not_deleted(nodes):
    await_etcd(nodes, 3)
    team = nodes[0].call("POST", f"{OWN}/teams", {"name": unique("team")})["name"]
    volume = nodes[0].call("POST", "/volumes", {"name": "v"}, new_key(nodes[0], team)["key"])
    [home] = [node for node in nodes if (node.data / "volumes" / volume["volumeID"]).exists()]
    rest = [node for node in nodes if node is not home]
    with home.link.parted():
        await_agreed(rest, home, "lost")
        assert "still has volumes" in refusal(rest[0], "DELETE", f"{OWN}/teams/{team}")


def test_a_node_that_does_not_become_ready_says_why(module_node):
    node = module_node()
    s3 = ("--s3", S3_URL, "--bucket", BUCKET, "--access-key-id", S3_KEY_ID)
    with subprocess.Popen(
        [CLI, "cluster", "init", *s3], env=node.env(), stdin=PIPE, stderr=PIPE, text=True
    ) as init:
        try:
            init.stdin.write(S3_SECRET)
            init.stdin.close()
            assert any("not ready yet: this machine has no KVM" in line for line in init.stderr)
        finally:
            init.kill()
