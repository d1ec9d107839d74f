"""A guest that drives its devices itself, and badly."""

import struct

import pytest

from functional.support import output
from hostile.driver import (
    DEVICES_GPA,
    INDIRECT,
    NEXT,
    QUEUE_NOTIFY,
    SIZE,
    STATUS,
    WRITE,
    Part,
    Queue,
    image_gpa,
    registers_of,
)
from hostile.physical import PAGE, Physical, store
from hostile.support import Rogue, expect_ended, slot_of

pytestmark = pytest.mark.hostile
soak = pytest.mark.soak

RAM_LEN = 512 << 20
READ_SECTORS, WRITE_SECTORS, DISCARD = 0, 1, 11
OK, IO_ERROR, UNSUPPORTED = 0, 1, 2
EXT4_MAGIC_AT, EXT4_MAGIC = 1080, 0xEF53


@pytest.fixture
def physical(rig, guest) -> Physical:
    return Physical(rig, guest)


# A device, one of its queues, and a chain made from the addresses of a spare page and the image.
MALFORMED = {
    "loop": ("rng", 0, lambda data, _: [Part(data, 8, WRITE | NEXT, 0)]),
    "into the image": (
        "block",
        0,
        lambda data, image: [Part(data, 16, NEXT, 1), Part(image, PAGE + 1, WRITE)],
    ),
    "past the end of memory": ("net", 1, lambda *_: [Part(RAM_LEN - 8, 64)]),
    "an address that wraps": ("pmem", 0, lambda *_: [Part(2**64 - 8, 16, WRITE)]),
    "a length of 4 GiB": ("balloon", 2, lambda data, _: [Part(data, 2**32 - 1, WRITE)]),
    "a device's registers": ("block", 0, lambda *_: [Part(DEVICES_GPA, 16)]),
    "next is outside the table": ("rng", 0, lambda data, _: [Part(data, 8, WRITE | NEXT, SIZE)]),
    "indirect": ("net", 1, lambda data, _: [Part(data, 16, INDIRECT)]),
    "empty": ("rng", 0, lambda data, _: [Part(data, 0, WRITE)]),
    "readable after writable": (
        "block",
        0,
        lambda data, _: [Part(data, 1, WRITE | NEXT, 1), Part(data, 16)],
    ),
}


@pytest.mark.parametrize(
    "name", [name if name == "loop" else pytest.param(name, marks=soak) for name in MALFORMED]
)
def test_a_malformed_descriptor_ends_its_sandbox_with_the_cause(rig, guest, physical, name):
    device, index, make_chain = MALFORMED[name]
    chain = make_chain(physical.data_gpa, image_gpa(physical))
    queue = Queue(physical, device, index)
    sound = queue.start() + queue.exchange(Part(physical.data_gpa, 8, WRITE))
    assert physical.run(*sound, f"get {queue.used}") == [1 << 16]

    physical.tell_last(*queue.offer(*chain))
    expect_ended(rig, guest, f"the guest corrupted queue {index} of its {device} device")


@soak
@pytest.mark.parametrize("fault", ["size", "place", "count"])
def test_a_malformed_ring_ends_its_sandbox_with_the_cause(rig, guest, physical, fault):
    queue = Queue(physical, "rng")
    if fault == "place":
        queue.descriptors = RAM_LEN - 16
    lines = queue.start(SIZE - 1 if fault == "size" else SIZE)
    if fault == "count":
        lines += queue.offer(Part(physical.data_gpa, 8, WRITE), count=SIZE + 1)
    physical.tell_last(*lines)
    expect_ended(rig, guest, "the guest corrupted queue 0 of its rng device")


@soak
def test_a_guest_that_resets_its_vsock_ends_with_the_cause(rig, guest, physical):
    physical.tell_last(f"set {registers_of('vsock') + STATUS} 0")
    expect_ended(rig, guest, "closed its control stream")


def expect_frames_dropped(rig, guest, physical) -> None:
    counter = f"cat /sys/class/net/rd{slot_of(rig, guest)}/statistics/rx_packets"
    queue, data = Queue(physical, "net", 1), physical.data_gpa
    physical.run(*queue.start(), f"get {queue.used}")
    before = int(rig.shell(counter))

    def send(length=72, flags=0, segmentation=0, checksum_start=0, checksum_offset=0) -> list[str]:
        header = struct.pack(
            "<BBHHHHH", flags, segmentation, 0, 0, checksum_start, checksum_offset, 0
        )
        return store(data, header) + queue.exchange(Part(data, length))

    physical.run(
        *send(length=5),  # less than a header
        *send(length=13),  # less than Ethernet's
        *send(flags=1, checksum_start=26),  # a checksum over the source address
        *send(flags=1, checksum_start=34, checksum_offset=2),  # over the destination port
        *send(flags=1, checksum_start=65535, checksum_offset=65535),
        *send(segmentation=3),  # UDP, which was not offered
        *send(segmentation=1),  # TCP, in segments of no size
        *store(data, bytes(12)),
        *queue.exchange(Part(data, 12, NEXT, 1), Part(0, 1 << 20)),
        *send(),  # the one sound frame, which is to no address
        f"get {queue.used}",
    )
    assert int(rig.shell(counter)) == before + 1


def expect_requests_refused(rig, guest, physical) -> None:
    measure = f"stat -c %s /data/live/{slot_of(rig, guest)}.disk"
    size = int(rig.shell(measure))
    queue, header = Queue(physical, "block"), physical.data_gpa
    status, data = header + 64, header + 1024

    def request(kind: int, sector: int, length: int, content: bytes = b"") -> list[str]:
        return [
            *store(header, struct.pack("<IIQ", kind, 0, sector)),
            *store(data, content),
            f"set {status} 255",
            *queue.exchange(
                Part(header, 16, NEXT, 1),
                Part(data, length, NEXT | (WRITE if kind == READ_SECTORS else 0), 2),
                Part(status, 1, WRITE),
            ),
            f"get {status}",
        ]

    end = size // 512
    assert physical.run(
        *queue.start(),
        *request(READ_SECTORS, end - 1, 512),
        *request(WRITE_SECTORS, end, 512),
        *request(WRITE_SECTORS, end - 1, 1024),
        *request(WRITE_SECTORS, 2**55, 512),  # whose offset wraps to 0
        *request(READ_SECTORS, 2**64 - 1, 1024),
        *request(WRITE_SECTORS, 0, 100),
        *request(DISCARD, 0, 16, struct.pack("<QII", end - 1, 2**32 - 1, 0)),
        *request(99, 0, 512),
    ) == [OK, *[IO_ERROR] * 6, UNSUPPORTED]
    assert int(rig.shell(measure)) == size


def test_malformed_frames_and_disk_requests_are_refused_one_by_one(rig, guest, physical):
    expect_frames_dropped(rig, guest, physical)
    expect_requests_refused(rig, guest, physical)
    assert guest.is_running()


def test_writes_to_the_image_change_nothing(rig, guest, physical):
    """It is one file, mapped into every sandbox of the template."""
    image = f"$(grep -m1 -o '/data/images/.*' /proc/{physical.vmm}/maps)"
    digest = f"tail -c {PAGE} {image} | sha256sum; head -c {PAGE} {image} | sha256sum"
    before = rig.shell(digest)
    magic = image_gpa(physical) + EXT4_MAGIC_AT
    first, second = physical.run(f"get {magic}", f"set {magic} 0", f"get {magic}")
    assert (first & 0xFFFF, second) == (EXT4_MAGIC, first)

    # The last block, since one that ext4 has cached would be changed in the guest's own copy.
    script = f"""
        last=$(($(blockdev --getsize64 /dev/pmem0) / {PAGE} - 1))
        dd if=/dev/urandom of=/dev/pmem0 bs={PAGE} seek=$last count=1 oflag=direct &&
        dd if=/dev/pmem0 bs={PAGE} skip=$last count=1 iflag=direct | sha256sum
    """
    assert output(guest, script, user="root").split()[0] == before.split()[0]
    assert rig.shell(digest) == before


def test_a_flood_of_notifications_holds_up_nobody(rig, guest, physical, bystanders):
    def kicks() -> int:
        return int(rig.shell(f"grep syscw /proc/{physical.vmm}/io").split()[1])

    before = kicks()
    physical.tell(f"flood {DEVICES_GPA + QUEUE_NOTIFY} {PAGE}")
    assert physical.line() == "flooding"
    bystanders.expect_answers()
    physical.tell("")
    rounds = int(physical.line())
    print(f"{6 * rounds} notifications")
    # KVM passes on those of three devices by itself. For the others, the vmm writes an eventfd.
    assert kicks() - before >= 3 * rounds > 0
    assert output(guest, "echo alive") == "alive\n"


def test_a_flood_of_connections_to_the_host_opens_none(guest, bystanders):
    rogue = Rogue(guest, "dial")
    assert rogue.line() == "flooding"
    bystanders.expect_answers()
    rogue.tell("")
    dials, resets = map(int, rogue.line().split())
    print(f"{dials} connections")
    assert resets == dials > 0  # a reset is the vmm's answer: silence would be a timeout
    assert output(guest, "echo alive") == "alive\n"
