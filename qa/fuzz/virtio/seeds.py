"""What a sound driver does with each device, and a few things that none would."""

from fuzz.script import Part, Seeds, pack, step

START, KICK, SAVE = step("S"), step("K"), step("P")
OUT, IN, HIGH_RAM, IMAGE = 0x80000, 0xC0000, 4 << 30, 5 << 30
FIRST_AVAILABLE = 0x10000 + 16 * 16
WRITABLE = 2


def write(address: int, *parts: Part) -> bytes:
    return step("W", pack("I", address), *parts)


def reads(address: int, length: int) -> bytes:
    return pack("QIH", address, length, 0)


def writes(address: int, length: int) -> bytes:
    return pack("QIH", address, length, WRITABLE)


def offer(queue: int, *parts: bytes) -> bytes:
    return step("O", pack("B", queue), *parts)


def put(offset: int, value: int) -> bytes:
    return step("M", pack("HBQ", offset, 2, value))


def get(offset: int) -> bytes:
    return step("m", pack("HB", offset, 2))


def race(reads_to_pass: int, *values: bytes) -> bytes:
    return step("X", pack("B", reads_to_pass), b"\0".join(values))


def state(device: int, queues: int, rest: bytes = b"") -> bytes:
    queue = pack("IQQQHHB", 16, 0x10000, 0x10100, 0x11000, 0, 0, 1)
    return step("L", pack("IIIIIQI", device, 15, 0, 0, 0, 1 << 32, 0), queue * queues, rest)


def common(device: int, queues: int, rest: bytes = b"") -> dict[str, list[bytes]]:
    chain = offer(0, reads(IMAGE, 16), writes(HIGH_RAM, 64), writes(IN, 64))
    registers = (0, 4, 8, 0xC, 0x10, 0x34, 0x44, 0x60, 0x70, 0xB0, 0xFC, 0x100)
    layout = [(0x38, 4), (0x80, 0), (0x84, 1), (0x90, 256), (0xA0, 512), (0x44, 1)]
    return {
        "registers": [START, *map(get, registers), put(0x14, 1), put(0x64, 3), put(0x30, 9)],
        "by-hand": [put(0x24, 1), put(0x20, 1), put(0x70, 11), *(put(*each) for each in layout)],
        "saved": [START, chain, SAVE, chain, KICK],
        "snapshot": [START, step("N"), chain, KICK],
        "restored": [state(device, queues, rest), KICK, SAVE],
        "raced-index": [START, chain, race(1, pack("H", 15)), KICK],
        "raced-address": [START, chain, race(2, pack("Q", 0xFFFF8), pack("I", 8)), KICK],
        **{f"raced-read-{n}": [START, chain, race(n, b"\xff" * 8), KICK] for n in range(16)},
        "refilled": [START, *[chain] * 16, race(240, pack("H", 17)), KICK],
        "looped": [START, chain, write(0x10000 + 12, pack("HH", 1, 0)), KICK, get(0x70)],
        "overrun": [START, write(FIRST_AVAILABLE + 2, pack("H", 17)), KICK],
    }


def disk(kind: int, sector: int, *data: bytes, payload: bytes = b"") -> list[bytes]:
    header = write(OUT, pack("IIQ", kind, 0, sector), payload)
    return [header, offer(0, reads(OUT, 16), *data, writes(IN - 1, 1)), KICK]


def packet(op: int, length: int = 0, flags: int = 0, port: int = 1024) -> list[bytes]:
    header = pack("QQIIIHHIII", 3, 2, 2, port, length, 1, op, flags, 4096, 0)
    return [write(OUT, header), offer(1, reads(OUT, 44 + length)), KICK]


def host(op: str, *parts: Part) -> bytes:
    return step(op, b"\0", *parts)


ROOM = [offer(0, writes(IN, 44), writes(IN + 44, 1024))] * 6
RESPONSE, RESET, SHUTDOWN, DATA, CREDIT, CREDIT_REQUEST = range(2, 8)
OPEN = [START, *ROOM, host("c", b"\1"), *packet(RESPONSE)]
RANGE = pack("QII", 8, 8, 0)
OFFLOAD = pack("BBHHHHH", 1, 1, 54, 1240, 34, 16, 0)

SEEDS: Seeds = {
    "block": {
        **common(2, 1),
        "write-read": [START, *disk(1, 2, reads(IN, 1024)), *disk(0, 3, writes(IN, 512))],
        "discard": [START, *disk(11, 0, reads(OUT + 16, 16), payload=RANGE), *disk(4, 0)],
        "beyond": [START, *disk(1, 511, reads(IN, 1024))],
        "full": [START, step("f"), *disk(1, 0, reads(IN, 512)), step("f"), KICK],
    },
    "net": {
        **common(1, 2),
        "send": [START, write(OUT, OFFLOAD), offer(1, reads(OUT, 12), reads(IN, 1500)), KICK],
        "receive": [START, step("t", pack("H", 3000)), *[offer(0, writes(IN, 1536)), KICK] * 3],
    },
    "vsock": {
        **common(19, 3, pack("IIII", 1030, 1, 1030, 2)),
        "echo": [*OPEN, host("w", "hello"), *packet(DATA, 5), host("r"), *packet(CREDIT_REQUEST)],
        "closed": [*OPEN, host("e"), *packet(SHUTDOWN, flags=2), *packet(CREDIT)],
        "hung-up": [*OPEN, *packet(SHUTDOWN, flags=1), host("x")],
        "backlog": [*OPEN, *packet(DATA, 65536) * 2, host("r"), host("r"), *packet(DATA, 131072)],
        "held": [*OPEN, host("h", b"\1"), *packet(DATA, 3), *packet(RESET), host("h", b"\0")],
        "stranger": [*OPEN, *packet(1, port=22), SAVE, *ROOM, KICK],
    },
    "balloon": {
        **common(5, 3),
        "report": [START, offer(2, writes(IN, 0x40000), writes(0x31000, 0x1000)), KICK, SAVE],
    },
    "rng": common(4, 1),
    "pmem": common(27, 1),
}
