"""A virtio-mmio driver that checks nothing, as lines for rogue/physical.c."""

import struct
from typing import NamedTuple

from hostile.physical import PAGE, Physical, store

DEVICES_GPA = 0xD000_0000
DEVICES = ("pmem", "block", "net", "vsock", "rng", "balloon")
DRIVER_FEATURES, DRIVER_FEATURES_SEL, QUEUE_SEL, QUEUE_NUM = 0x20, 0x24, 0x30, 0x38
QUEUE_READY, QUEUE_NOTIFY, STATUS, CONFIG = 0x44, 0x50, 0x70, 0x100
QUEUE_DESCRIPTORS, QUEUE_AVAILABLE, QUEUE_USED = 0x80, 0x90, 0xA0
FEATURES_OK, DRIVER_OK = 0x0B, 0x0F  # each with the bits that come before it
NEXT, WRITE, INDIRECT = 1, 2, 4
NO_INTERRUPT = 1
SIZE = 16


class Part(NamedTuple):
    gpa: int
    length: int
    flags: int = 0
    next: int = 0


def registers_of(device: str) -> int:
    return DEVICES_GPA + DEVICES.index(device) * PAGE


def image_gpa(physical: Physical) -> int:
    config = registers_of("pmem") + CONFIG
    low, high = physical.run(f"get {config}", f"get {config + 4}")
    return high << 32 | low


class Queue:
    """One queue of a device that is taken from the guest's kernel, which is not told."""

    def __init__(self, physical: Physical, device: str, index: int = 0) -> None:
        self.registers, self.index = registers_of(device), index
        self.descriptors = physical.ring_gpa
        self.available = physical.ring_gpa + 1024
        self.used = physical.ring_gpa + 2048
        self.offered = 0

    def _set(self, *writes: tuple[int, int]) -> list[str]:
        return [f"set {self.registers + offset} {value}" for offset, value in writes]

    def start(self, size: int = SIZE) -> list[str]:
        return (
            store(self.available, bytes(4))
            + store(self.used, bytes(4))
            + self._set(
                (STATUS, 0),
                (DRIVER_FEATURES_SEL, 1),
                (DRIVER_FEATURES, 1),  # VERSION_1
                (STATUS, FEATURES_OK),
                (QUEUE_SEL, self.index),
                (QUEUE_NUM, size),
                (QUEUE_DESCRIPTORS, self.descriptors),
                (QUEUE_AVAILABLE, self.available),
                (QUEUE_USED, self.used),
                (QUEUE_READY, 1),
                (STATUS, DRIVER_OK),
            )
        )

    def offer(self, *parts: Part, count: int = 1) -> list[str]:
        """Every entry of the ring is 0, so each chain begins at the first descriptor."""
        self.offered += count
        return [
            *store(self.descriptors, b"".join(struct.pack("<QIHH", *part) for part in parts)),
            f"set {self.available} {self.offered << 16 | NO_INTERRUPT}",
            *self._set((QUEUE_NOTIFY, self.index)),
        ]

    def exchange(self, *parts: Part) -> list[str]:
        """Offers a chain, and waits until the device has given it back."""
        return [*self.offer(*parts), f"await {self.used} {self.offered << 16}"]
