"""A guest that forges vsock packets, and sends each to every port that the host may be using."""

import base64
import gzip
import struct
from typing import NamedTuple

import pytest
from e2b import SandboxException

from functional.support import output
from hostile.driver import DRIVER_OK, QUEUE_NOTIFY, registers_of
from hostile.physical import Physical, store
from hostile.support import expect_ended

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

VSOCK_ID = 19
HOST, GUEST = 2, 3
CONTROL_PORT, CALL_PORT, UNUSED_PORT = 1, 2, 999
STREAM, SEQPACKET = 1, 2
REQUEST, RESPONSE, RESET, DATA = 1, 2, 3, 5
HEADER = struct.Struct("<QQIIIHHIII")
SAVED_DEVICE = struct.Struct("<IIIIIQI")
SAVED_QUEUE = struct.Struct("<IQQQHHB")


class Packet(NamedTuple):
    source: int = GUEST
    destination: int = HOST
    source_port: int = CALL_PORT
    destination_port: int = 0
    length: int = 0
    type: int = STREAM
    operation: int = RESET
    flags: int = 0
    window: int = 0
    consumed: int = 0


class Forger(Physical):
    def __init__(self, rig, guest):
        super().__init__(rig, guest)
        # The registers do not read back, but the rings are where they were when it was saved.
        layer = f"$(grep -m1 -o '/.*/memory\\..*' /proc/{self.vmm}/maps)"
        encoded = rig.shell(f"gzip <$(dirname {layer})/state | base64")
        state = gzip.decompress(base64.b64decode(encoded))
        at = state.rindex(struct.pack("<II", VSOCK_ID, DRIVER_OK)) + SAVED_DEVICE.size
        self.rings = [SAVED_QUEUE.unpack_from(state, at + n * SAVED_QUEUE.size)[1] for n in (0, 1)]

    def lines(self, packet, length=HEADER.size):
        notify = registers_of("vsock") + QUEUE_NOTIFY
        numbers = (*self.rings, notify, self.data_gpa, length)
        return [*store(self.data_gpa, HEADER.pack(*packet)), f"vsock {' '.join(map(str, numbers))}"]


@pytest.fixture
def forger(rig, guest):
    return Forger(rig, guest)


def test_malformed_packets_of_no_stream_change_nothing(guest, forger):
    """But for its one fault, each reset would end the stream on which the forger answers."""
    for lines in (
        forger.lines(Packet(), HEADER.size - 1),
        forger.lines(Packet(source=GUEST + 1)),
        forger.lines(Packet(destination=2**32 + HOST)),
        forger.lines(Packet(type=SEQPACKET)),
        forger.lines(Packet(source_port=UNUSED_PORT)),
        forger.lines(Packet(source_port=UNUSED_PORT, operation=DATA, length=2**32 - 1)),
    ):
        forger.tell(*lines)
        assert forger.line() == "forged"
    assert output(guest, "echo alive") == "alive\n"


FATAL = {
    "a reset": Packet(),
    "longer than it is": Packet(operation=DATA, length=2**32 - 1),
    "an unknown operation": Packet(operation=99),
    "out of turn": Packet(operation=RESPONSE),
}


@pytest.mark.parametrize("name", FATAL)
def test_a_malformed_packet_ends_only_its_stream(guest, forger, name):
    forger.tell(*forger.lines(FATAL[name]))
    with pytest.raises(SandboxException, match="before the call was complete"):
        forger.line()
    assert output(guest, "echo alive") == "alive\n"


def test_a_malformed_packet_of_the_control_stream_ends_its_sandbox(rig, guest, forger):
    forger.tell(*forger.lines(Packet(source_port=CONTROL_PORT, operation=REQUEST)))
    expect_ended(rig, guest, "closed its control stream")
