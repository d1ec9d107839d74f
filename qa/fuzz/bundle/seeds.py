"""Exports and backups."""

import hashlib

from fuzz.script import Seeds, pack, step, texts

DISK, IMAGE, LAYER = 0, 1, 3
DIGEST = hashlib.sha256(bytes(4096) + b"image".ljust(4096, b"\0")).hexdigest()
DESCRIPTION = step(
    "R\1",
    texts("name", DIGEST, DIGEST, "user"),
    pack("IIIBI4Q", 1, 64, 1, 1, 1, 1 << 20, 8192, 100, 4096),
    pack("III", 4, 0, 0),
)
END = step("R\3")
SEALED = step("S", "the state of an appliance")


def piece(file: int, offset: int, data: str) -> bytes:
    return step("P", pack("IQ", file, offset), data)


SEEDS: Seeds = {
    "export": {
        "whole": [DESCRIPTION, piece(DISK, 0, "disk"), piece(IMAGE, 4096, "image"), END],
        "out-of-order": [DESCRIPTION, piece(LAYER, 0, "page"), piece(DISK, 0, "disk")],
        "not-zstd": [DESCRIPTION, step("R\2", pack("IQ", DISK, 0), b"\x28\xb5\x2f\xfd")],
        "damaged": [DESCRIPTION, step("b", pack("II", 3, 0), bytes(32))],
        "too-long": [DESCRIPTION, END, step("b", "more")],
        "no-description": [END],
        "unknown-record": [DESCRIPTION, step("R\4")],
        "short-piece": [DESCRIPTION, step("R\2", "x")],
        "other-image": [DESCRIPTION, piece(IMAGE, 0, "other"), END],
        "huge-record": [DESCRIPTION, step("b", pack("II", 2, 1 << 30))],
        "no-version": [step("N"), step("b", "RDEXPORT")],
        "version-0": [step("N"), step("b", "RDEXPORT", pack("I", 0))],
        "later": [step("N"), step("b", "RDEXPORT", pack("I", 2))],
    },
    "backup": {
        "intact": [SEALED],
        "version": [SEALED, step("X", pack("HB", 8, 2))],
        "altered": [SEALED, step("X", pack("HB", 45, 1))],
        "cut": [SEALED, step("C", pack("H", 50))],
        "longer": [SEALED, step("b", "more")],
    },
}
