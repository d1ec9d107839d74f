"""Traffic that the kernel decides: by address, protocol and port."""

import time

import pytest

from functional.support import OWN, attempt, output, redoubt, redoubt_ok
from network.server import ECHO_PORT
from network.site import ALLOWED, OTHER, UNREACHABLE_IPV6
from network.support import EVERYWHERE, call_in, only, refused
from rig.lab import APPLIANCE

pytestmark = pytest.mark.network

PROTOCOLS = ("tcp", "udp")
COULD_NOT_CONNECT = 7  # curl's


def reaches(guest, address):
    """Whether TCP, UDP and ICMP all pass. Otherwise, all must be refused at once."""
    results = [guest.echo("tcp", address), guest.echo("udp", address), guest.call("ping", address)]
    assert results == [True] * 3 or all(map(refused, results)), results
    return results[0] is True


def test_nothing_is_allowed_by_default(new_guest, site):
    guest = new_guest(allow_internet_access=True, network={"allow_out": [EVERYWHERE]})
    assert not reaches(guest, ALLOWED)
    assert refused(guest.request("allowed.test", address=ALLOWED))
    assert refused(guest.request("allowed.test"))
    assert site.allowed.peers == site.resolver.heard == []


def test_an_allowed_address_sees_the_appliance_and_no_other_sees_anything(guest, allow, site):
    allow(ALLOWED)
    assert reaches(guest, ALLOWED)
    assert not reaches(guest, OTHER)
    assert set(site.allowed.peers) == {APPLIANCE}
    assert site.other.peers == []


def test_a_rule_holds_to_its_protocol_and_ports(guest, allow):
    allow({"network": ALLOWED, "protocols": ["udp"], "ports": "5-9"})
    assert guest.echo("udp", ALLOWED) is True
    assert refused(guest.echo("tcp", ALLOWED))
    assert refused(guest.call("echo", "udp", ALLOWED, 10))
    assert refused(guest.call("ping", ALLOWED))


def test_the_teams_deny_beats_every_allow(guest, allow):
    allow(EVERYWHERE, OTHER, deny=[{"network": OTHER}])
    guest.sandbox.update_network({"allow_out": [OTHER]})
    assert reaches(guest, ALLOWED)
    assert not reaches(guest, OTHER)


@pytest.mark.parametrize(
    ("options", "reached"),
    [
        ({"deny_out": [OTHER]}, [ALLOWED]),
        ({"deny_out": ["203.0.113.0/24", "::/0"], "allow_out": [OTHER]}, [OTHER]),
        ({"allow_internet_access": False}, []),
        ({"allow_internet_access": False, "allow_out": [ALLOWED]}, [ALLOWED]),
    ],
)
def test_a_request_narrows_the_ceiling(guest, allow, options, reached):
    allow(EVERYWHERE)
    guest.sandbox.update_network(options)
    assert [address for address in (ALLOWED, OTHER) if reaches(guest, address)] == reached


def test_a_request_never_widens_the_ceiling(guest, allow):
    allow(ALLOWED)
    guest.sandbox.update_network({**only(ALLOWED, OTHER), "allow_internet_access": True})
    assert reaches(guest, ALLOWED)
    assert not reaches(guest, OTHER)


def test_one_teams_ceiling_is_not_anothers(allow, team, new_sandbox):
    allow(EVERYWHERE)
    redoubt_ok("policy", "allow", "--team", team.name, OTHER)
    stranger = new_sandbox(api_key=team.key)
    assert output(stranger, f"curl -fsS http://{OTHER}") == "other.test"
    assert attempt(stranger, f"curl -fsS http://{ALLOWED}").exit_code == COULD_NOT_CONNECT


@pytest.mark.parametrize("layer", ["team", "sandbox"])
def test_a_change_applies_to_open_flows(guest, allow, site, layer):
    allow(ALLOWED, OTHER)
    for protocol in PROTOCOLS:
        assert guest.hold(f"kept {protocol}", protocol, ALLOWED) is True
        assert guest.hold(f"cut {protocol}", protocol, OTHER) is True
    if layer == "team":
        allow(ALLOWED)
    else:
        guest.sandbox.update_network({"deny_out": [OTHER]})
    site.forget()
    for protocol in PROTOCOLS:
        assert refused(guest.call("reuse", f"cut {protocol}"))
        assert guest.call("reuse", f"kept {protocol}") is True
    assert not site.other.echoed


def test_the_appliance_is_out_of_reach_even_by_name(guest, allow, site):
    allow(EVERYWHERE, APPLIANCE, "*")
    site.resolver.zone["appliance.test"] = [APPLIANCE]
    for scheme in ("https", "http"):
        for result in (
            guest.request(APPLIANCE, scheme, path="/health"),
            guest.request("appliance.test", scheme, path="/health"),
        ):
            assert refused(result) or result[0] in (403, 502), result


def test_a_forged_source_goes_nowhere(guest, allow, site):
    allow(ALLOWED)
    forged = "198.51.100.77"
    guest.run(f"ip address add {forged}/32 dev eth0", user="root")
    guest.call("send", ALLOWED, ECHO_PORT, "forged", [forged, 0])
    guest.run(f"ip address del {forged}/32 dev eth0", user="root")
    assert guest.echo("udp", ALLOWED) is True
    assert site.allowed.peers == [APPLIANCE]
    assert b"forged" not in site.allowed.echoed


def test_fragments_pass_both_ways_and_only_where_allowed(guest, allow, site):
    allow(ALLOWED)
    assert refused(guest.echo("udp", OTHER, size=8000))
    assert guest.echo("udp", ALLOWED, size=8000) is True
    assert site.other.peers == []


def test_a_servers_own_refusals_reach_the_guest(guest, allow):
    allow(ALLOWED)
    for protocol in PROTOCOLS:
        assert guest.call("echo", protocol, ALLOWED, 9) == {"error": "ECONNREFUSED"}


def test_ipv6_fails_at_once(guest, allow):
    allow(EVERYWHERE)
    for protocol in PROTOCOLS:
        assert refused(guest.echo(protocol, UNREACHABLE_IPV6))


def test_a_sandbox_at_its_limit_of_flows_is_refused_and_others_are_not(guest, allow, new_guest):
    allow(ALLOWED)
    limited = new_guest()
    path = f"/sandboxes/{limited.id}/network"
    assert guest.rig.request("PUT", path, {"maxFlows": 4}) == (204, None)
    assert [limited.hold(str(n), "tcp", ALLOWED) for n in range(4)] == [True] * 4
    assert not reaches(limited, ALLOWED)
    assert limited.call("reuse", "0") is True
    assert reaches(guest, ALLOWED)
    assert "flows" in limited.recorded(allowed=False, address=ALLOWED)["rule"]


@pytest.mark.parametrize("rule", [ALLOWED, "allowed.test"], ids=["direct", "proxied"])
def test_bandwidth_is_limited_each_way(guest, allow, site, rule):
    """A slow machine only makes this more true."""
    rate, size = 200_000, 600_000
    allow(rule, maxBytesPerSecond=rate)
    (site.files / "limited").write_bytes(bytes(size))
    curl = f"curl -fsS --resolve allowed.test:80:{ALLOWED} -o /tmp/limited http://allowed.test"
    for command in (f"{curl}/limited", f"{curl}/digest --data-binary @/tmp/limited"):
        began = time.monotonic()
        guest.run(command)
        assert time.monotonic() - began > size / rate / 2
    assert len(site.allowed.requests[-1].body) == size


def test_a_port_is_mapped_only_within_the_ceiling(guest, allow, site, new_sandbox):
    for protocol in PROTOCOLS:
        guest.call("listen", protocol, 7000)
    assert "20000" in redoubt("net", "map", guest.id, "20000:7000").stderr
    allow(mappablePorts="20000-20009")
    redoubt_ok("net", "map", guest.id, "20000:7000", "20001:7000/udp")
    guest.sandbox.update_network({"allow_internet_access": False})
    assert call_in(site, "tcp", 20000) == call_in(site, "udp", 20001) == b"knock"
    guest.recorded(kind="inbound", allowed=True, address=OTHER, port=7000)
    with pytest.raises(ConnectionRefusedError):
        call_in(site, "tcp", 20001)

    taken = {"portMappings": [{"hostPort": 20000, "sandboxPort": 80}]}
    rival = new_sandbox().sandbox_id
    assert guest.rig.request("PUT", f"{OWN}/sandboxes/{rival}/mappings", taken)[0] == 409

    allow()
    with pytest.raises(ConnectionRefusedError):
        call_in(site, "tcp", 20000)
    redoubt_ok("net", "map", guest.id)


def test_one_sandbox_cannot_reach_anothers_mapped_port(guest, allow, site, new_guest):
    allow(EVERYWHERE, mappablePorts="20000")
    neighbour = new_guest()
    neighbour.call("listen", "tcp", 7000)
    redoubt_ok("net", "map", neighbour.id, "20000:7000")
    assert refused(guest.call("echo", "tcp", APPLIANCE, 20000))
    assert call_in(site, "tcp", 20000) == b"knock"
    assert neighbour.call("heard") == ["knock"]
