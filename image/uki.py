"""Unified kernel images: systemd's stub, with a kernel, its initrd and its command line."""

import hashlib
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from image.keys import PUBLIC_KEY_LEN, Signer, run

COMMAND_LINE = "console=tty0 console=ttyS0,115200 quiet panic=10"
KEY_SECTION = ".pcrpkey"  # the stub hands it to the system, which checks updates against it
MEASURED = (".linux", ".osrel", ".cmdline", ".initrd", ".sbat", KEY_SECTION)  # in the stub's order
PAGE = 4096


class Section(NamedTuple):
    size: int
    address: int
    offset: int


def headers_at(program: bytes) -> int:
    return int.from_bytes(program[0x3C:0x40], "little")


def sections(program: bytes) -> dict[str, Section]:
    start = headers_at(program)
    count, optional_len = struct.unpack_from("<H12xH", program, start + 6)
    entries = (start + 24 + optional_len + 40 * number for number in range(count))
    found = (struct.unpack_from("<8sII4xI", program, entry) for entry in entries)
    return {name.rstrip(b"\0").decode(): Section(*place) for name, *place in found}


def section(program: bytes, name: str) -> bytes:
    place = sections(program)[name]
    return program[place.offset : place.offset + place.size]


def assemble(stub: Path, kernel: bytes, initrd: bytes, arguments: str, out: Path) -> None:
    """The result is unsigned, and has a blank in place of the key."""
    contents: Mapping[str, bytes] = {
        ".osrel": b"ID=redoubt\nPRETTY_NAME=Redoubt\n",
        ".cmdline": f"{COMMAND_LINE} {arguments}".strip().encode(),
        KEY_SECTION: bytes(PUBLIC_KEY_LEN),
        ".initrd": initrd,
        ".linux": kernel,
    }
    program = stub.read_bytes()
    (base,) = struct.unpack_from("<Q", program, headers_at(program) + 48)
    end = max(place.address + place.size for place in sections(program).values())
    with tempfile.TemporaryDirectory() as folder:
        options = []
        for name, content in contents.items():
            address = -(-end // PAGE) * PAGE
            Path(folder, name).write_bytes(content)
            options += [f"--add-section={name}={folder}/{name}"]
            options += [f"--change-section-vma={name}={base + address:#x}"]
            end = address + len(content)
        run("objcopy", *options, stub, out)


def sign(path: Path, signer: Signer) -> None:
    program = bytearray(path.read_bytes())
    place = sections(bytes(program))[KEY_SECTION]
    program[place.offset : place.offset + place.size] = signer.public_key
    path.write_bytes(program)
    signer.sign_program(path)


def unsign(path: Path) -> None:
    run("sbattach", "--remove", path)


def measurement(path: Path) -> str:
    """What PCR 11 holds once the stub has started this kernel."""
    program, register = path.read_bytes(), bytes(32)
    for name in MEASURED:
        for measured in (f"{name}\0".encode(), section(program, name)):
            register = hashlib.sha256(register + hashlib.sha256(measured).digest()).digest()
    return register.hex()
