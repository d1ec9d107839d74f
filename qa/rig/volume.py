"""The credentials and the configuration volume, made as docs/operating.md tells an operator to."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from rig.support import run_tool

LABEL = "REDOUBT_CFG"

VolumeFormat = Literal["iso9660", "vfat"]


def make_credentials(folder: Path) -> None:
    """Writes ca.key, ca.pem and, last, admin.key."""
    run_tool(
        *("openssl", "req", "-x509", "-noenc", "-days", "3650", "-config", "/dev/null"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-subj", f"/CN=Redoubt rig CA {secrets.token_hex(4)}"),
        *("-addext", "basicConstraints=critical,CA:TRUE,pathlen:0"),
        *("-addext", "keyUsage=critical,keyCertSign,cRLSign"),
        *("-addext", "subjectKeyIdentifier=hash"),
        *("-keyout", folder / "ca.key", "-out", folder / "ca.pem"),
    )
    (folder / "admin.key").write_text(f"e2b_{secrets.token_hex(20)}\n")


def format_settings(settings: Mapping[str, str]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in settings.items())


def make_volume(image: Path, files: Path, kind: VolumeFormat) -> None:
    image.unlink(missing_ok=True)
    if kind == "iso9660":
        run_tool("xorriso", "-as", "mkisofs", "-R", "-V", LABEL, "-o", image, files)
    else:
        run_tool("mformat", "-i", image, "-C", "-f", "1440", "-v", LABEL)
        run_tool("mcopy", "-i", image, *sorted(files.iterdir()), "::")
