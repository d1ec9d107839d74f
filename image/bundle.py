"""The update bundle: a signed manifest, then its parts. docs/updating.md has the format."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from image import uki
from image.keys import Certificate, ReleaseError, Signer

MAGIC = b"# Redoubt release\n"
MANIFEST_LEN = 3840
SIGNATURE_LEN = 256
PARTS = ("root", "boot", "loader", "base", "interpreter")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write(out: Path, facts: Mapping[str, str], parts: Mapping[str, Path], signer: Signer) -> None:
    """Signs the two programs among `parts`, in place."""
    uki.sign(parts["boot"], signer)
    signer.sign_program(parts["loader"])
    lines = {
        **facts,
        "measurement": uki.measurement(parts["boot"]),
        **{name: f"{parts[name].stat().st_size} {digest(parts[name])}" for name in PARTS},
    }
    text = "".join(f"{name} = {value}\n" for name, value in lines.items())
    manifest = (MAGIC + text.encode()).ljust(MANIFEST_LEN, b"\n")
    with out.open("wb") as bundle:
        bundle.write(manifest + signer.sign(manifest))
        for name in PARTS:
            with parts[name].open("rb") as part:
                shutil.copyfileobj(part, bundle)


def is_bundle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def unpack(path: Path, folder: Path, publisher: Certificate | None = None) -> dict[str, str]:
    """Writes each part under its name, and gives the manifest."""
    with path.open("rb") as bundle:
        manifest, signature = bundle.read(MANIFEST_LEN), bundle.read(SIGNATURE_LEN)
        if publisher and not publisher.has_signed(manifest, signature):
            raise ReleaseError(f"the release is not signed by {publisher.path}, or was altered")
        lines = manifest.decode().splitlines()
        facts = dict(line.split(" = ", 1) for line in lines if " = " in line)
        for name in PARTS:
            size, expected = facts[name].split()
            (folder / name).write_bytes(bundle.read(int(size)))
            if digest(folder / name) != expected:
                raise ReleaseError(f"the release is altered or cut short, in its part {name}")
    return facts
