"""Who is let in on a cluster's three ports, and who no longer is."""

import base64
import contextlib
import itertools
import select
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cluster.nodes import CLUSTER, await_etcd
from cluster.support import PORTS, QUICK, knock, names, refusal
from console.visitor import COOKIE, PROOF, SIGN_IN
from functional.support import OWN, http_client, self_signed, unique
from rig.support import run_tool, wait_for
from security.documents import read_limits

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


def copy_credential(member, folder):
    """That which its etcd has. `cluster` has another from the same CA."""
    root = Path(f"/proc/{member.pids('etcd')[0]}/root")
    run_tool("cp", root / "node.pem", root / "node.key", folder)
    return folder / "node.pem", folder / "node.key"


def stay(connection):
    """Gives a thread that answers a node's pings, and ends when the connection is cut."""

    def answer():
        with connection, contextlib.suppress(OSError):
            connection.settimeout(None)
            while connection.recv(1 << 16):
                connection.send(bytes(13))

    thread = threading.Thread(target=answer, daemon=True)
    thread.start()
    return thread


def invitation_from(member):
    secret = member.call("POST", f"{CLUSTER}/tokens", {})["secret"]
    return member.call("POST", f"{CLUSTER}/redeem", {"secret": secret}, "")["charter"]


def count_trusted(member):
    """The CAs in the root of its etcd, if that is running."""
    with contextlib.suppress(OSError, IndexError):
        return Path(f"/proc/{member.pids('etcd')[0]}/root/ca.pem").read_text().count("BEGIN")


def await_alone(node):
    wait_for(lambda: (view := node.status())["node"] and not view["cluster"], "it to be alone", 60)


def test_a_removed_node_is_refused_on_every_port_and_the_cluster_goes_on(new_node, site, tmp_path):
    stolen, *rest = nodes = [new_node() for _ in range(4)]
    stolen.found(*QUICK)
    for node in rest:
        node.join(stolen)
    await_etcd(nodes, 3)
    credential = copy_credential(stolen, tmp_path)
    with http_client(stolen) as http:
        reply = http.post(SIGN_IN, json={"key": stolen.key}).raise_for_status()
    signed_in = {"Cookie": f"{COOKIE}={reply.cookies[COOKIE]}", PROOF: reply.json()["proof"]}

    def use_sign_in():
        with http_client(rest[0]) as http:
            return http.get(f"{OWN}/teams", headers=signed_in).status_code

    assert use_sign_in() == 200
    stolen.cut_power()
    thief = stolen.link.attach()  # etcd takes a member's certificate only from its own address

    def visit(node, port):
        return knock(thief, node, port, credential)

    def try_all():
        ends = []
        for node, port in itertools.product(rest, PORTS):
            try:
                visit(node, port).close()
                ends.append("let in")
            except OSError as error:
                ends.append("refused" if "ALERT" in str(error) else f"{node.id}:{port}: {error!r}")
        print(ends)
        return set(ends)

    wait_for(lambda: rest[0].sees(stolen).get("state") == "lost", "it to be lost", 60)
    assert use_sign_in() == 401
    wait_for(lambda: all(rest[0].sees(node).get("etcd") for node in rest), "its seat to pass", 60)
    wait_for(lambda: try_all() == {"let in"}, "every port to let it in", 60, 1)
    kept = [stay(visit(node, port)) for node in rest for port in (2379, 7443)]

    rest[0].run("cluster", "leave", stolen.id, "--yes", timeout=60)
    wait_for(lambda: not any(thread.is_alive() for thread in kept), "each to be cut", 60)
    wait_for(lambda: try_all() == {"refused"}, "every port to refuse it", 60, 1)

    site.ip(f"link del {stolen.link.name}")
    thief.close()
    fresh = new_node()
    fresh.join(rest[1])
    team = fresh.call("POST", f"{OWN}/teams", {"name": unique("team")})["name"]
    assert team in names(rest[2], f"{OWN}/teams")

    stolen.boot()
    await_alone(stolen)
    assert team not in names(stolen, f"{OWN}/teams")


def test_no_key_that_all_nodes_have_opens_a_port(new_node, site, tmp_path):
    node = new_node()
    node.found()
    invitation = base64.b64decode(invitation_from(node) + "==", b"-_")
    texts = [part[part.index(b"-----") :] for part in invitation.split(b"\0") if b"-----" in part]
    own_ca, own_key, api_ca, api_key, *seed_cas = texts
    assert b"PRIVATE KEY" in own_key + api_key and b"PRIVATE KEY" not in b"".join(seed_cas)

    def issued_by(ca, key):
        folder = tmp_path / unique("issuer")
        folder.mkdir()
        certificate, leaf_key = self_signed(folder, "IP:198.51.100.1")
        (folder / "ca").write_bytes(ca + key)
        sign = ("openssl", "x509", "-in", certificate, "-CA", folder / "ca", "-clrext")
        certificate.write_text(run_tool(*sign) + ca.decode())
        return certificate, leaf_key

    invited, forged = issued_by(own_ca, own_key), issued_by(api_ca, api_key)

    def is_let_in(port):
        with contextlib.suppress(OSError), knock(site, node, port, invited):
            return True

    for port in PORTS:
        wait_for(lambda port=port: is_let_in(port), f"port {port} to know of the invitation")
        with pytest.raises(ssl.SSLError, match="ALERT"):
            knock(site, node, port, forged)


def test_strangers_that_say_nothing_shut_no_node_out(new_node, site):
    [limit] = [each for each in read_limits() if each.of.startswith("Handshakes")]
    first, second = new_node(), new_node()
    first.found("--lost-after", "1h")  # so that silence alone ends no connection
    with contextlib.ExitStack() as stack:
        oldest, *others = (
            stack.enter_context(site.connect(first.link.address, 7443))
            for _ in range(limit.value + 1)
        )
        oldest.settimeout(60)
        assert oldest.recv(1) == b""
        assert select.select(others, [], [], 0)[0] == []
        second.join(first)
        assert second.call("POST", f"{OWN}/teams", {"name": "through-the-leader"})


def test_etcd_restarts_for_a_new_roll_and_not_for_a_new_supervisor(new_node):
    node = new_node()
    node.found()
    etcd, supervisor = node.pids("etcd"), node.pids("supervisor")
    node.kill("supervisor")
    wait_for(lambda: node.pids("supervisor") not in ([], supervisor), "another supervisor")
    node.await_member()
    secret = node.call("POST", f"{CLUSTER}/tokens", {})["secret"]
    assert node.pids("etcd") == etcd
    node.call("POST", f"{CLUSTER}/redeem", {"secret": secret}, "")
    wait_for(lambda: node.pids("etcd") not in ([], etcd), "another etcd")
    assert "init: etcd" not in node.console()


def test_an_invitation_makes_one_node(new_node):
    first, second, third = new_node(), new_node(), new_node()
    first.found()
    invitation = {"charter": invitation_from(first)}
    second.call("POST", f"{CLUSTER}/join", invitation)
    wait_for(lambda: first.sees(second), "the node to enrol")
    third.call("POST", f"{CLUSTER}/join", invitation)
    third.ca_file.write_bytes(first.ca_file.read_bytes())
    third.key_file.write_bytes(first.key_file.read_bytes())

    def problem():
        return (third.status()["cluster"] or {}).get("problem", "")

    wait_for(lambda: "another has used it" in problem(), "it to be refused")
    assert len(first.status()["nodes"]) == 2


def test_etcd_serves_while_it_trusts_as_many_nodes_as_a_cluster_may_have(new_node):
    [limit] = [each for each in read_limits() if each.of.startswith("Nodes, with")]
    first, second = new_node(), new_node()
    first.found()
    invitation = {"charter": invitation_from(first)}
    wait_for(lambda: count_trusted(first) == 2, "etcd to know of it")

    def invite():
        return first.request("POST", f"{CLUSTER}/tokens", {})[1].get("secret")

    def redeem(secret):
        """etcd keeps restarting, so an answer may be lost. A token that was used is gone."""
        asked = {"secret": secret}
        wait_for(lambda: first.request("POST", f"{CLUSTER}/redeem", asked, "")[0] < 500, "etcd")

    with ThreadPoolExecutor(16) as pool:
        secrets = [wait_for(invite, "etcd"), *pool.map(lambda _: invite(), range(limit.value - 3))]
        status, message = refusal(first, "POST", f"{CLUSTER}/tokens", {}).split(" ", 1)
        limit.check_refusal(int(status), message)
        list(pool.map(redeem, secrets))
    wait_for(lambda: count_trusted(first) == limit.value, "etcd to know of them all")
    second.call("POST", f"{CLUSTER}/join", invitation)
    wait_for(lambda: first.sees(second), "the last node to enrol", 60)
