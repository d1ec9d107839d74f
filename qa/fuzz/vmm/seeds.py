"""Saved machines, memory layers, and a guest's answers to its vmm."""

from fuzz.script import Seeds, frame, pack, step, texts, wait

LOAD = step("L")
CPUID_AT, CPUID_ENTRY_LEN = 40, 40
VCPU_AT = CPUID_AT + 10 * CPUID_ENTRY_LEN
MSRS_AT = VCPU_AT + 7 * 4 + 4 + 144 + 312 + 4096 + 392 + 128 + 1024
IOAPIC, DEVICES = 0xFEC00000, 0xD0000000


def edit(offset: int, value: int) -> list[bytes]:
    return [step("E", pack("HI", offset, value)), LOAD]


def port(register: int, value: int | None = None) -> bytes:
    return step("I", pack("HBBB", 0x3F8 + register, value is not None, 0, value or 0))


def mmio(address: int, value: int | None = None) -> bytes:
    return step("M", pack("QBBQ", address, value is not None, 3, value or 0))


def ioapic(index: int, value: int) -> list[bytes]:
    return [mmio(IOAPIC, index), mmio(IOAPIC + 16, value), mmio(IOAPIC + 16)]


def layer(*extents: tuple[int, int]) -> bytes:
    table = b"".join(pack("II", *extent) for extent in extents)
    pages = 1 + sum(length for _, length in extents)
    return step("L", pack("H", pages), "RDMEMORY", pack("IIQ", 1, len(extents), 1 << 20), table)


def answer(port: int, name: str, payload: bytes = b"") -> bytes:
    return step("F", pack("B", port), frame(name, payload))


RESTORED, BOOTING, ASK, CALL = step("B\0"), step("B\1"), step("Q\x0a"), step("C")

SEEDS: Seeds = {
    "machine": {
        "unchanged": [LOAD],
        "version": edit(8, 2),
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
