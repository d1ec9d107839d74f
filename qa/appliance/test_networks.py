"""Static addresses, a bond, a separate egress network, a VLAN, and the clock."""

import calendar
import datetime
import shlex
import struct
import sys
import time

import pytest
from e2b import Sandbox

from appliance.alone import appliance  # noqa: F401
from appliance.installing import RECOVERY_KEY, audited
from boot.support import ADDRESS, status
from functional.support import attempt, output, redoubt, redoubt_ok
from network.service import Services
from pointing import point_at
from rig import Machine, Terminal, wait_for
from rig.lab import APPLIANCE, ROUTER

pytestmark = [pytest.mark.appliance, pytest.mark.soak]

EGRESS_ADDRESS = "198.51.100.77"
SERVER = "203.0.113.9"
NTP_EPOCH = 2208988800
DAY = 86400
# The kernel takes a frame's tag off, and gives it beside the frame (PACKET_AUXDATA).
FIRST_TAG = """
import socket
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) as tap:
    tap.setsockopt(263, 8, 1)
    tap.bind(("tap", 0))
    while (heard := tap.recvmsg(2000, 100))[3][2] == socket.PACKET_OUTGOING:
        continue
    print(int.from_bytes(heard[1][0][2][16:18], "little") & 0xFFF)
"""


def tell_time(request, _peer):
    now = struct.pack(">Q", int((time.time() + NTP_EPOCH) * 2**32))
    return bytes([0x24, 1, 4, 0xEC]) + bytes(8) + b"TEST" + now + request[40:48] + now + now


def appliance_skew(rig):
    return datetime.datetime.fromisoformat(status(rig)["time"]).timestamp() - time.time()


@pytest.fixture(scope="module")
def server(module_rig):
    settings = {
        "rescue_shell": "ttyS1",
        "management_interface": "eth1, 52-54-00-12-34-58",
        "management_address": f"{ADDRESS}/24",
        "egress_interface": "eth0",
        "egress_address": f"{EGRESS_ADDRESS}/24",
        "egress_gateway": ROUTER,
        "dns": SERVER,
        "ntp": SERVER,
    }
    module_rig.configure(settings, files={"recovery.key": RECOVERY_KEY.encode()})
    module_rig.start(Machine(lab=True, user_cards=2))
    module_rig.wait_ready()
    with pytest.MonkeyPatch.context() as patch:
        point_at(module_rig, patch)
        yield module_rig


@pytest.fixture
def services(server):
    made = Services(server.lab)
    yield made
    made.close()


def test_the_api_is_only_on_the_management_network(server):
    assert f"The API is at https://{ADDRESS}\n" in server.console()
    assert f"https://{EGRESS_ADDRESS}" not in server.console()
    with server.lab.bind(ROUTER, 0) as client, pytest.raises(ConnectionRefusedError):
        client.connect((EGRESS_ADDRESS, 443))


def test_sandboxes_leave_only_by_the_egress_network(server, services):
    services.tcp(SERVER, 7000, lambda client: client.sendall(client.getpeername()[0].encode()))
    redoubt_ok("policy", "allow", SERVER, "10.0.2.0/24")
    sandbox = Sandbox.create()
    assert output(sandbox, f"cat </dev/tcp/{SERVER}/7000") == EGRESS_ADDRESS

    sent = "cat /sys/class/net/eth0/statistics/tx_packets"
    before = int(server.shell(sent))
    attempt(sandbox, "for n in $(seq 50); do echo >/dev/udp/10.0.2.9/9; done")
    assert int(server.shell(sent)) >= before + 50
    assert "10.0.2." not in server.shell("ip route")


def test_the_configured_resolver_is_asked(server, services):
    asked = []
    services.udp(SERVER, 53, lambda query, peer: asked.append((query, peer)) or b"")
    redoubt_ok("policy", "allow", "mirror.example.com")
    attempt(Sandbox.create(), "timeout 5 bash -c ': </dev/tcp/mirror.example.com/80'")
    assert {peer for query, peer in asked if b"\6mirror\7example" in query} == {EGRESS_ADDRESS}


def test_the_bond_outlasts_either_card(server):
    for card in ("eth1", "eth2"):
        server.qemu.command("set_link", name=card, up=False)
        active = "cat /sys/class/net/bond0/bonding/active_slave"
        wait_for(lambda: server.shell(active).strip() not in ("", card), "the other card")  # noqa: B023
        assert status(server)["ready"]
        server.qemu.command("set_link", name=card, up=True)


def test_the_clock_is_set_by_hand_until_a_time_server_answers(server, services):
    assert not status(server)["clockSynchronized"]
    assert "offset from UTC" in redoubt("clock", "set", "2030-01-31 14:05").stderr
    assert "from 2020 to 2099" in redoubt("clock", "set", "1999-01-01T00:00:00Z").stderr
    redoubt_ok("clock", "set", time.strftime("%FT%TZ", time.gmtime(time.time() - 3 * DAY)))
    assert abs(appliance_skew(server) + 3 * DAY) < 600

    with Terminal(server) as terminal:
        terminal.choose("clock", RECOVERY_KEY)
        terminal.answer("The time in UTC.*: ", "2030-02-30 10:00")
        terminal.expect("(?s)not a date.*Press Enter for the menu")
        terminal.choose("clock", RECOVERY_KEY)
        tomorrow = time.gmtime(time.time() + DAY)
        terminal.answer("The time in UTC.*: ", time.strftime("%F %T", tomorrow))
        terminal.expect("Press Enter for the menu")
    assert abs(time.time() + appliance_skew(server) - calendar.timegm(tomorrow)) < 600
    wait_for(lambda: len(audited(server, "clock.set")) == 2, "both records")

    services.udp(SERVER, 123, tell_time)
    server.shell("kill $(pgrep -f 'ntpd -n')")  # it has backed off, and init starts another
    wait_for(lambda: status(server)["clockSynchronized"], "the clock to follow", 600, 1)
    assert abs(appliance_skew(server)) < 60
    assert "follows a time server" in redoubt("clock", "set").stderr


def test_a_vlan_tags_what_it_sends(private_rig):
    settings = {"management_interface": "eth1", "egress_interface": "eth0", "egress_vlan": "42"}
    private_rig.configure({**settings, "rescue_shell": "ttyS1"})
    private_rig.start(Machine(lab=True, user_cards=1))
    private_rig.wait_ready()
    private_rig.wait_console("eth0.42 has no address")  # the lab's DHCP server is not on it
    assert APPLIANCE not in private_rig.shell("ip address")
    listen = shlex.join([sys.executable, "-c", FIRST_TAG])
    assert private_rig.lab.run(listen) == "42\n"
