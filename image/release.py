"""Joins what the build has made into a signed update bundle, and that into the ISO."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import zipapp
from pathlib import Path

from image import bundle, medium, uki
from image.keys import ReleaseError, Signer

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TEMPLATES = BUILD / "host/templates.cpio.zst"
IMAGES = {
    "base": BUILD / "cache/template-base/image.ext4.zst",
    "interpreter": BUILD / "cache/template-code-interpreter-v1/image.ext4.zst",
}
SIGNING_MODULES = ("bundle", "keys", "medium", "signing", "uki")


def describe(system: Path, version: str, built: int) -> dict[str, str]:
    (data_format,) = re.findall(r"DB_VERSION (\d+)", (ROOT / "host/supervisor/db.h").read_text())
    return {
        "format": "1",
        "version": version,
        "built": str(built),
        "kernel": (system / "release").read_text().strip(),
        "data_format": data_format,
        "templates": bundle.digest(TEMPLATES),
    }


def make_update(
    out: Path, system: Path, facts: dict[str, str], images: dict[str, Path], signer: Signer
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        boot, loader = Path(scratch, "boot"), Path(scratch, "loader")
        kernel, initrd = ((system / name).read_bytes() for name in ("vmlinuz", "initrd"))
        arguments = (system / "cmdline").read_text()
        uki.assemble(system / "stub", kernel, initrd + TEMPLATES.read_bytes(), arguments, boot)
        shutil.copy(system / "loader", loader)
        parts = {"root": system / "root", "boot": boot, "loader": loader, **images}
        bundle.write(out, facts, parts, signer)


def make_signing_tool(out: Path, scratch: Path) -> None:
    (scratch / "image").mkdir(parents=True)
    (scratch / "image/__init__.py").touch()
    for name in SIGNING_MODULES:
        shutil.copy(ROOT / f"image/{name}.py", scratch / "image")
    zipapp.create_archive(scratch, out, "/usr/bin/env python3", "image.signing:main")


def make_iso(out: Path, signer: Signer) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files, live = Path(scratch, "files"), Path(scratch, "live")
        (files / "isolinux").mkdir(parents=True)
        for name in ("isolinux.bin", "isohdpfx.bin", "ldlinux.c32"):
            shutil.copy(BUILD / "cache/loaders" / name, files / "isolinux")
        shutil.copy(BUILD / "redoubt.spdx.json", files)
        make_signing_tool(files / medium.TOOL, Path(scratch, "tool"))
        archives = (BUILD / "cache/host-kernel/microcode.cpio", BUILD / "host/initrd")
        initrd = b"".join(path.read_bytes() for path in archives)
        uki.assemble(
            BUILD / "system/stub", (BUILD / "system/vmlinuz").read_bytes(), initrd, "", live
        )
        medium.write(out, files, BUILD / medium.BUNDLE, live, signer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=Path, required=True)
    commands = parser.add_subparsers(dest="command", required=True)
    update = commands.add_parser("update")
    update.add_argument("--version", required=True)
    update.add_argument("--built", type=int, required=True)
    update.add_argument("--system", type=Path, default=BUILD / "system")
    update.add_argument("--without-interpreter", action="store_true", help="leave its image out")
    update.add_argument("out", type=Path)
    commands.add_parser("iso").add_argument("out", type=Path)
    options = parser.parse_args()
    try:
        signer = Signer(options.keys)
        if options.command == "iso":
            make_iso(options.out, signer)
        else:
            facts = describe(options.system, options.version, options.built)
            left_out = {"interpreter": Path(os.devnull)} if options.without_interpreter else {}
            make_update(options.out, options.system, facts, IMAGES | left_out, signer)
    except ReleaseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
