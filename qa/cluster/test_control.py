"""Three bare nodes as one: all that needs no sandbox to run, against real etcd and real S3."""

# ruff: noqa: B023 - each lambda is done with before its loop goes on

import os
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from cluster.nodes import CLUSTER, await_etcd
from cluster.site import SERVER
from cluster.support import NODE, PORTS, client, knock, names, refusal, small_image
from console.browser import Console, chromium
from console.visitor import COOKIE, PROOF, SIGN_IN
from functional.support import OWN, http_client, new_key, self_signed, unique
from rig.support import wait_for
from templates import images

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def nodes(module_node):
    first, second, third = module_node(), module_node(), module_node()
    first.found("--label", "zone=east", "--sweep-every", "5")
    second.join(first, "--label", "zone=west,gpu=no")
    third.join(second)
    return first, second, third


def test_each_node_shows_them_all(nodes):
    for node in nodes:
        view = node.status()
        assert view["node"] == node.id
        assert {each["id"]: (each["address"], each["state"]) for each in view["nodes"]} == {
            each.id: (each.link.address, "active") for each in nodes
        }
        assert [each["id"] for each in view["nodes"] if each["leader"]] == [nodes[0].id]
    assert nodes[2].sees(nodes[1])["labels"] == {"zone": "west", "gpu": "no"}
    assert all(node.id in nodes[1].run("cluster", "status") for node in nodes)
    assert names(nodes[2], f"{OWN}/teams") == ["default"]


def test_a_key_works_on_every_node_at_once_and_stops_on_all(nodes):
    first, second, third = nodes
    team = second.call("POST", f"{OWN}/teams", {"name": unique("team")})["name"]
    key = new_key(third, team)
    for node in nodes:
        assert node.call("GET", f"{OWN}/whoami", key=key["key"])["teamName"] == team
    second.call("DELETE", f"{OWN}/keys/{key['keyID']}")
    assert second.request("GET", f"{OWN}/whoami", key=key["key"])[0] == 401
    for node in (first, third):
        wait_for(lambda: node.request("GET", f"{OWN}/whoami", key=key["key"])[0] == 401, "it", 5)
    third.call("DELETE", f"{OWN}/teams/{team}")
    assert team not in names(first, f"{OWN}/teams")


def test_one_name_asked_of_all_nodes_at_once_is_given_once(nodes):
    for path in (f"{OWN}/teams", "/volumes"):
        asked = {"name": unique("only")}
        with ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(lambda node: node.request("POST", path, asked), nodes * 2))
        assert sorted(status for status, _ in replies) == [201] + [409] * 5, replies


def test_policies_secrets_and_registries_are_shared_and_sealed(nodes):
    first, second, third = nodes
    value = unique("value")
    second.call("PUT", f"{OWN}/policy", {"allow": [{"host": "allowed.test"}]})
    assert third.call("GET", f"{OWN}/policy")["allow"][0]["host"] == "allowed.test"
    third.call("POST", "/secrets", {"name": "shared", "value": value})
    first.call("POST", "/secrets/shared", {"value": value * 2})
    assert second.call("GET", "/secrets/shared") == first.call("GET", "/secrets/shared")
    second.call("PUT", f"{OWN}/registries/registry.test", {"username": "u", "password": value})
    assert [each["host"] for each in third.call("GET", f"{OWN}/registries")] == ["registry.test"]
    kept = b"".join(path.read_bytes() for path in first.data.glob("cluster/etcd/*/member/*/*"))
    assert b"secrets/" in kept
    for clear in (value, "allowed.test", "registry.test", "default", "PRIVATE KEY"):
        assert clear.encode() not in kept
    second.call("DELETE", "/secrets/shared")
    assert third.request("GET", "/secrets/shared")[0] == 404


def test_an_image_is_stored_once_encrypted_and_swept_when_unused(nodes, site):
    first, second, third = nodes
    cluster = first.status()["cluster"]["id"]
    content = os.urandom(9 << 20)
    images.store(second, second.key, "one", small_image(content))
    objects = site.objects(cluster)
    assert len(objects) == 2
    assert not any(content[4096:4128] in site.s3("GET", path) for path in objects)
    assert third.call("GET", f"{OWN}/images/one") == second.call("GET", f"{OWN}/images/one")
    images.store(second, second.key, "two", small_image(content))
    first.call("DELETE", f"{OWN}/images/one")
    assert site.objects(cluster) == objects
    third.call("DELETE", f"{OWN}/images/two")
    assert second.call("GET", f"{OWN}/images") == []
    wait_for(lambda: not site.objects(cluster), "the sweep", 60)


def test_a_volume_is_on_one_node_and_is_read_through_any(nodes):
    volume = nodes[1].call("POST", "/volumes", {"name": unique("volume")})
    path, content = f"/volumecontent/{volume['volumeID']}/file", os.urandom(5 << 20)
    token = {"Authorization": f"Bearer {volume['token']}"}
    assert sum((node.data / "volumes" / volume["volumeID"]).exists() for node in nodes) == 1
    for writer, reader in zip(nodes, nodes[1:] + nodes[:1], strict=True):
        where = {"path": f"/{writer.id}"}
        with http_client(writer) as http:
            http.put(path, params=where, headers=token, content=content).raise_for_status()
        with http_client(reader) as http:
            assert http.get(path, params=where, headers=token).content == content
            assert http.get(path, params=where, headers={"Authorization": "Bearer no"}).is_error
        assert volume["name"] in names(reader, "/volumes")
    nodes[2].call("DELETE", f"/volumes/{volume['volumeID']}")
    assert volume["name"] not in names(nodes[0], "/volumes")


def test_a_sign_in_holds_behind_a_load_balancer(nodes):
    with http_client(nodes[1]) as http:
        reply = http.post(SIGN_IN, json={"key": nodes[1].key}).raise_for_status()
    headers = {"Cookie": f"{COOKIE}={reply.cookies[COOKIE]}", PROOF: reply.json()["proof"]}
    for node in nodes:
        with http_client(node) as http:
            for path in (SIGN_IN, f"{OWN}/teams", "/v2/sandboxes"):
                assert http.get(path, headers=headers).status_code == 200
    with http_client(nodes[2]) as http:
        http.post(f"{OWN}/teams", json={"name": unique("t")}, headers=headers).raise_for_status()
        http.delete(SIGN_IN, headers=headers).raise_for_status()
    with http_client(nodes[0]) as http:
        assert http.get(f"{OWN}/teams", headers=headers).status_code == 401


def test_a_request_about_one_node_can_name_another(nodes):
    with client(nodes[0], **{NODE: nodes[2].id}) as http:
        assert http.get(CLUSTER).json()["node"] == nodes[2].id
        assert http.get(f"{OWN}/support").content.startswith(b"\x1f\x8b")
        assert "does not apply" in http.get("/v2/sandboxes").text
        for unknown in ("00000000", "x" * 100):
            assert "there is no node" in http.get(CLUSTER, headers={NODE: unknown}).text


def test_labels_choose_among_nodes(nodes):
    def create(labels):
        asked = {"templateID": "base", "metadata": {"redoubt.labels": labels}}
        return refusal(nodes[0], "POST", "/sandboxes", asked)

    assert "zone=north" in create("zone=north")
    assert create("zone").startswith("400")
    nodes[1].run("cluster", "label", nodes[2].id, "zone=north")
    wait_for(lambda: "KVM" in create("zone=north"), "the node to be asked", 10)


def test_settings_are_proved_before_they_are_kept(nodes):
    wrong = {"s3": {"secretAccessKey": "wrong"}}
    assert "S3 answered 403" in refusal(nodes[1], "PATCH", CLUSTER, wrong)
    assert "cannot be changed" in refusal(nodes[1], "PATCH", CLUSTER, {"s3": {"bucket": "other"}})
    nodes[1].run("cluster", "set", "--stale-after", "10m")
    wait_for(lambda: nodes[2].status()["cluster"]["staleSeconds"] == 600, "the change", 5)


def test_three_nodes_run_etcd_and_no_port_serves_a_stranger(nodes, site, tmp_path):
    await_etcd(nodes, 3)
    for credential in (None, self_signed(tmp_path, f"IP:{SERVER}")):
        for port in PORTS:
            with pytest.raises(ssl.SSLError, match="ALERT"):
                knock(site, nodes[0], port, credential)


@pytest.mark.soak
def test_the_console_shows_the_nodes_and_drains_one(nodes):
    with chromium() as browser:
        console = Console(browser, nodes[1]).sign_in(nodes[1].key, "cluster")
        row = console.row("Nodes", nodes[2].id)
        console.button("Drain", row).click()
        console.button("Drain", console.page.get_by_role("dialog")).click()
        expect(row).to_contain_text("drained")
        console.button("Undrain", row).click()
        expect(row).to_contain_text("active")
        assert console.faults == []


def test_a_token_works_once_and_only_an_administrator_makes_one(nodes):
    """It is the last to use these nodes, since a token that is redeemed restarts their etcd."""
    first, second, _ = nodes
    member = new_key(first, "default")["key"]
    assert refusal(second, "POST", f"{CLUSTER}/tokens", {}, member).startswith("403")
    token = first.run("cluster", "token")
    assert "already in a cluster" in second.cli("cluster", "join", input=token).stderr
    assert "not a whole token" in second.cli("cluster", "join", input="redoubt-join-1.AAAA").stderr
    secret = {"secret": first.call("POST", f"{CLUSTER}/tokens", {})["secret"]}

    def redeem(node):
        return node.request("POST", f"{CLUSTER}/redeem", secret, "")[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(redeem, nodes)).count(200) == 1
    for node in nodes:
        wait_for(lambda: redeem(node) == 401, "it to be refused")


def test_an_appliance_that_is_alone_starts_nothing_more(module_node):
    alone = module_node()
    s3 = {"url": "http://198.51.100.1:9", "bucket": "b", "accessKeyID": "a", "secretAccessKey": "s"}
    assert "S3 is out of reach" in refusal(alone, "POST", CLUSTER, {"s3": s3})
    assert "not an address" in refusal(alone, "POST", CLUSTER, {"s3": s3, "address": "192.0.2.9"})
    assert "damaged" in refusal(alone, "POST", f"{CLUSTER}/join", {"charter": "AAAA"})
    assert "in no cluster" in refusal(alone, "POST", f"{CLUSTER}/tokens", {})
    assert alone.status() == {"node": alone.id, "cluster": None, "nodes": []}
    assert alone.pids("cluster") == alone.pids("etcd") == []
    assert not (alone.data / "cluster").exists()
