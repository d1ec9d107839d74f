"""Policy and secrets across pause, fork, snapshot, rollback and standby."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox

from functional.support import PATIENCE_S, output, redoubt, redoubt_ok
from network.site import ALLOWED, OTHER
from network.support import EVERYWHERE, Guest, call_in, header_rule, only, refused
from rig import wait_for
from snapshots.support import details

pytestmark = pytest.mark.network

FETCH = 'curl -fsS -H "Authorization: Bearer $TOKEN" https://allowed.test'


@pytest.fixture
def narrowed(allow, new_guest):
    """Under a ceiling that allows all, it has a name, an address, a secret and a header rule."""
    allow(EVERYWHERE, mappablePorts="20000")
    token = redoubt_ok("secret", "set", "token", "--host", "allowed.test", input="dummy").strip()
    network = {**only("allowed.test", ALLOWED), **header_rule("allowed.test", "mine", "X-Key")}
    return new_guest(envs={"TOKEN": token}, network=network)


def assert_as_made(guest, site):
    site.forget()
    assert guest.run(FETCH) == "allowed.test"
    (request,) = site.allowed.requests
    assert (request.headers["Authorization"], request.headers["X-Key"]) == ("Bearer dummy", "mine")
    assert guest.echo("tcp", ALLOWED) is True
    assert refused(guest.echo("tcp", OTHER))
    assert refused(guest.request("other.test", address=OTHER))
    assert site.other.peers == []


def map_port(guest):
    guest.call("listen", "tcp", 7000)
    redoubt_ok("net", "map", guest.id, "20000:7000")


def test_a_pause_keeps_the_policy_the_log_and_the_port_but_no_flow(narrowed, site, guest):
    map_port(narrowed)
    assert narrowed.hold("direct", "tcp", ALLOWED) is True
    assert narrowed.request("allowed.test", held="proxied")[0] == 200
    narrowed.sandbox.pause()
    before = narrowed.flows()
    with pytest.raises(ConnectionRefusedError):
        call_in(site, "tcp", 20000)
    assert "paused" in redoubt("net", "map", guest.id, "20000:80").stderr
    assert redoubt("net", "explain", narrowed.id, OTHER).stdout.startswith("deny (sandbox deny 1")

    narrowed.sandbox.connect()
    assert refused(narrowed.call("reuse", "direct"))
    assert refused(narrowed.request("allowed.test", held="proxied"))
    assert_as_made(narrowed, site)
    assert call_in(site, "tcp", 20000) == b"knock"
    assert before and narrowed.flows()[: len(before)] == before


def test_a_fork_has_the_policy_but_neither_the_flows_nor_the_port(rig, narrowed, site):
    map_port(narrowed)
    assert narrowed.hold("open", "tcp", ALLOWED) is True
    (forked,) = narrowed.sandbox.fork(timeout=1800)
    with forked:
        child = Guest(rig, forked, copy=True)
        assert refused(child.call("reuse", "open"))
        assert narrowed.call("reuse", "open") is True
        assert_as_made(child, site)
        assert call_in(site, "tcp", 20000) == b"knock"
        assert (narrowed.call("heard"), child.call("heard")) == (["knock"], [])
        forked.update_network({})
        assert child.echo("tcp", OTHER) is True
        assert refused(narrowed.echo("tcp", OTHER))


def test_a_snapshot_gives_its_policy_unless_the_create_has_one(
    rig, narrowed, allow, site, new_snapshot, new_sandbox
):
    snapshot = new_snapshot(narrowed.sandbox)
    assert_as_made(Guest(rig, new_sandbox(snapshot), copy=True), site)

    allow(OTHER)
    other = Guest(rig, new_sandbox(snapshot, network=only(ALLOWED, OTHER)), copy=True)
    assert other.echo("tcp", OTHER) is True
    assert refused(other.echo("tcp", ALLOWED))


def test_a_rollback_undoes_no_change_of_policy(narrowed, site, history):
    map_port(narrowed)
    options = {**only("allowed.test", ALLOWED), **header_rule("allowed.test", "mine", "X-Key")}
    narrowed.sandbox.update_network({})
    assert narrowed.hold("open", "tcp", OTHER) is True
    number = history(narrowed.sandbox).checkpoint()
    narrowed.sandbox.update_network(options)
    history(narrowed.sandbox).rollback(number)
    assert refused(narrowed.call("reuse", "open"))
    assert_as_made(narrowed, site)
    assert call_in(site, "tcp", 20000) == b"knock"


@pytest.mark.parametrize("memory", [True, pytest.param(False, marks=pytest.mark.soak)])
def test_what_changed_during_a_pause_holds_after_it(narrowed, allow, site, memory):
    narrowed.sandbox.pause(mode="full" if memory else "filesystem")
    allow("allowed.test")
    redoubt_ok("secret", "set", "token", input="dummy-second")
    narrowed.sandbox.connect()
    guest = Guest(narrowed.rig, narrowed.sandbox, copy=memory)
    assert refused(guest.echo("tcp", ALLOWED))
    assert guest.run(FETCH) == "allowed.test"
    assert [r.headers["Authorization"] for r in site.allowed.requests] == ["Bearer dummy-second"]


def test_a_guest_gets_a_ca_that_came_after_a_pause_or_a_failed_rollback(
    allow, new_sandbox, history
):
    paused, running = new_sandbox(), new_sandbox()
    paused.pause()
    assert history(running).request("POST", "/99/rollback", {})[0] == 404
    allow("allowed.test")
    for sandbox in (running, Sandbox.connect(paused.sandbox_id)):
        assert output(sandbox, "curl -fsS https://allowed.test") == "allowed.test"


def test_a_caller_at_a_mapped_port_wakes_a_sandbox_in_standby(rig, allow, site, new_guest):
    allow(mappablePorts="20000")
    guest = new_guest(metadata={"redoubt.standby": "2"})
    map_port(guest)
    wait_for(lambda: details(rig, guest.sandbox)["standby"], "standby", PATIENCE_S)
    assert call_in(site, "tcp", 20000) == b"knock"


def test_of_creates_that_ask_for_one_port_only_one_is_made(rig, allow, new_snapshot, guest):
    """One from a snapshot joins the network only once it has been restored."""
    allow(mappablePorts="20000")
    mappings = [{"hostPort": 20000, "sandboxPort": 80}]
    body = {"templateID": new_snapshot(guest.sandbox), "network": {"portMappings": mappings}}
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda _: rig.request("POST", "/sandboxes", body), range(3)))
    for status, reply in replies:
        if status == 201:
            Sandbox.kill(reply["sandboxID"])
    assert sorted(status for status, _ in replies) == [201, 409, 409]
