"""The credentials and the configuration volume, made as docs/operating.md tells an operator to."""

import functools
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from rig.support import run_tool

LABEL = "REDOUBT_CFG"

VolumeFormat = Literal["iso9660", "vfat"]


def new_ca() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        run_tool(
            *("openssl", "req", "-x509", "-noenc", "-days", "3650", "-config", "/dev/null"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-subj", f"/CN=Redoubt rig CA {secrets.token_hex(4)}"),
            *("-addext", "basicConstraints=critical,CA:TRUE,pathlen:0"),
            *("-addext", "keyUsage=critical,keyCertSign,cRLSign"),
            *("-addext", "subjectKeyIdentifier=hash"),
            *("-keyout", Path(folder, "ca.key"), "-out", Path(folder, "ca.pem")),
        )
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


# One for all the rigs of a process, since an SDK reads its roots only once.
shared_ca = functools.cache(new_ca)


def make_credentials(folder: Path, ca: Mapping[str, bytes] | None = None) -> None:
    """Writes ca.key, ca.pem and, last, admin.key."""
    (folder / "ca.key").touch(mode=0o600)
    for name, content in (ca or shared_ca()).items():
        (folder / name).write_bytes(content)
    (folder / "admin.key").write_text(f"e2b_{secrets.token_hex(20)}\n")


def format_settings(settings: Mapping[str, str | None]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in settings.items() if value is not None)


def make_volume(image: Path, files: Path, kind: VolumeFormat) -> None:
    image.unlink(missing_ok=True)
    if kind == "iso9660":
        run_tool("xorriso", "-as", "mkisofs", "-R", "-V", LABEL, "-o", image, files)
    else:
        run_tool("mformat", "-i", image, "-C", "-f", "1440", "-v", LABEL)
        run_tool("mcopy", "-i", image, *sorted(files.iterdir()), "::")
