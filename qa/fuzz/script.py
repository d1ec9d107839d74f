"""Writes the steps of a seed, as common/target.h and common/args.h read them."""

import re
import struct
from pathlib import Path

SEPARATOR = b"\n%%\n"
HOST = Path(__file__).parents[2] / "host"

Part = bytes | str
# For each target, its seeds by name. A seed is a list of steps.
Seeds = dict[str, dict[str, list[bytes]]]


def join(*parts: Part) -> bytes:
    return b"".join(part.encode() if isinstance(part, str) else part for part in parts)


def step(op: str, *parts: Part) -> bytes:
    return join(op, *parts)


def pack(layout: str, *numbers: int) -> bytes:
    return struct.pack("<" + layout, *numbers)


def texts(*items: str) -> bytes:
    return join(*(f"<<{item}>>" for item in items))


def text_list(*items: str) -> bytes:
    return pack("I", len(items)) + texts(*items)


def bulk(kib: int, pattern: Part = "x") -> bytes:
    return join(pack("H", kib), pattern)


def wait(seconds: float) -> bytes:
    return step("T", pack("H", int(seconds * 10)))


def enumerators(header: str, name: str) -> dict[str, int]:
    """The values of one enum of a header under host/, so that no seed has a copy of them."""
    source = re.sub(r"/\*.*?\*/", "", (HOST / header).read_text(), flags=re.DOTALL)
    values, number = {}, -1
    for item in source.split(f"enum {name} {{")[1].split("}")[0].split(","):
        label, _, value = item.partition("=")
        number = int(value) if value else number + 1
        values[label.strip()] = number
    return values


FRAME_TYPES = enumerators("lib/guest_protocol.h", "frame_type")
FRAME_TYPES |= enumerators("lib/workspace_protocol.h", "workspace_frame")


def frame_type(name: str) -> bytes:
    return pack("H", FRAME_TYPES.get(f"FRAME_{name}") or FRAME_TYPES[name])


def frame(name: str, *payload: Part) -> bytes:
    return join(frame_type(name), *payload)


def send(name: str, *payload: Part) -> bytes:
    """The step that most targets have for a frame."""
    return step("F", frame(name, *payload))
