"""Saved machines, memory layers, and a guest's answers to its vmm."""

from fuzz.script import Seeds, frame, join, pack, step, texts, wait

LOAD = step("L")
CPUID_AT, CPUID_ENTRY_LEN = 40, 40
VCPU_AT = CPUID_AT + 10 * CPUID_ENTRY_LEN
MSRS_AT = VCPU_AT + 7 * 4 + 4 + 144 + 312 + 4096 + 392 + 128 + 1024
START_MIB, PREFAULT = 64, 2
IOAPIC, DEVICES = 0xFEC00000, 0xD0000000


def edit(offset: int, value: int) -> list[bytes]:
    return [step("E", pack("HI", offset, value)), LOAD]


def port(register: int, value: int | None = None) -> bytes:
    return step("I", pack("HBBB", 0x3F8 + register, value is not None, 0, value or 0))


def mmio(address: int, value: int | None = None) -> bytes:
    return step("M", pack("QBBQ", address, value is not None, 3, value or 0))


def ioapic(index: int, value: int) -> list[bytes]:
    return [mmio(IOAPIC, index), mmio(IOAPIC + 16, value), mmio(IOAPIC + 16)]


def table(extents: tuple[tuple[int, int], ...], mib: int, version: int = 1) -> bytes:
    head = join("RDMEMORY", pack("IIQ", version, len(extents), mib << 20))
    return join(head, *(pack("II", *extent) for extent in extents))


def layer(*extents: tuple[int, int], mib: int = 1, version: int = 1) -> bytes:
    pages = 1 + sum(length for _, length in extents)
    return step("L", pack("H", pages), table(extents, mib, version))


def kernel(address: int = 1 << 24, length: int = 4, machine: int = 62) -> bytes:
    header = pack("HHIQQQIHHH", 2, machine, 1, address, 64, 0, 0, 64, 56, 1).ljust(48, b"\0")
    segment = pack("IIQQQQQQ", 1, 5, 120, 0, address, 4, length, 0)
    return step("K", b"\x7fELF".ljust(16, b"\0"), header, segment, "code")


def start(vcpus: int = 2, layers: int = 0, flags: int = 0, refused: int = 0) -> bytes:
    return step("B", pack("BBBBB", vcpus, START_MIB, layers, flags, refused))


def working_set(*extents: tuple[int, int]) -> bytes:
    return step("W", table(extents, START_MIB))


def answer(port: int, name: str, payload: bytes = b"") -> bytes:
    return step("F", pack("B", port), frame(name, payload))


RESTORED, BOOTING, ASK, CALL = step("B\0"), step("B\1"), step("Q\x0a"), step("C")

SAVED = [kernel(), start(), step("L", table(((256, 2),), START_MIB))]

SEEDS: Seeds = {
    "start": {
        "boot": [kernel(), start()],
        "no-kernel": [kernel(machine=3), start(), start(vcpus=0)],
        "too-low": [kernel(address=4096), start(), kernel(length=1 << 30), start()],
        "restore": [*SAVED, start(layers=1), start(vcpus=1, layers=1)],
        "prefault": [*SAVED, working_set((256, 1), (300, 2)), start(layers=1, flags=PREFAULT)],
        "prefault-outside": [*SAVED, working_set((1 << 14, 1)), start(layers=1, flags=PREFAULT)],
        "boot-refused": [kernel(), *(start(1, refused=n) for n in range(1, 48))],
        "restore-refused": [*SAVED, *(start(layers=1, refused=n) for n in range(1, 64))],
    },
    "machine": {
        "unchanged": [LOAD],
        "magic": edit(0, 0),
        "version": edit(8, 2),
        "cpuid-count": edit(36, 1 << 16),
        "tsc": edit(32, 1000),
        "vendor": edit(CPUID_AT + 16, 1),
        "nested": edit(CPUID_AT + CPUID_ENTRY_LEN + 20, 1 << 5),
        "xsave": edit(CPUID_AT + 4 * CPUID_ENTRY_LEN + 12, 512),
        "address-bits": edit(CPUID_AT + 6 * CPUID_ENTRY_LEN + 12, 52),
        "registers": edit(VCPU_AT, 8),
        "msr-count": edit(MSRS_AT, 256),
        "hidden-msr": edit(MSRS_AT + 4, 0x480),
        "immunity": edit(MSRS_AT + 20, 1),
        "cut": [step("C", pack("HH", 9000, 9000)), LOAD],
        "serial": [port(3, 0x80), port(0, 1), port(0), port(3, 3), port(1, 2), port(0, 65)],
        "serial-status": [*map(port, range(8))],
        "ioapic": [step("R\4"), *ioapic(0x18, 48), *ioapic(0, 1), *ioapic(1, 0), step("R\4")],
        "device": [mmio(DEVICES), mmio(DEVICES + 0x5070, 1), mmio(DEVICES + 0x6000)],
    },
    "layers": {
        "one": [layer((0, 2), (250, 6))],
        "three": [layer((0, 8)), layer((2, 1), (4, 6)), layer((2, 1)), step("A")],
        "not-a-layer": [step("L", pack("H", 1), "RDSTATE"), step("S")],
        "later": [layer((0, 1), version=2)],
        "other-size": [layer((0, 1), mib=2)],
        "too-many": [step("L", pack("H", 1), "RDMEMORY", pack("IIQ", 1, 257, 1 << 20))],
        "no-table": [step("L", pack("H", 0), "RDMEMORY", pack("IIQ", 1, 1, 1 << 20))],
        "no-pages": [step("L", pack("H", 1), table(((0, 1),), 1))],
        "overlapping": [layer((0, 4), (3, 1))],
        "shared": [layer((1, 1), (100, 128)), step("S")],
    },
    "guest_link": {
        "answered": [
            RESTORED,
            ASK,
            answer(0, "OK"),
            ASK,
            answer(0, "ERROR", b"\1\0\0\0" + texts("no")),
        ],
        "booting": [BOOTING, ASK, step("X\0"), wait(0.1), answer(0, "OK")],
        "late": [RESTORED, ASK, wait(2), step("W"), answer(0, "OK"), step("R\0", bytes(8))],
        "command": [RESTORED, CALL, answer(1, "STDOUT", b"hi"), answer(1, "EXITED", b"\0\0")],
        "failed": [RESTORED, CALL, answer(1, "EXITED", b"\1\0"), CALL, step("X\1")],
    },
}
