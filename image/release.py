"""Joins what the build has made into a signed update bundle, and that into the ISO."""

import argparse
import re
import shutil
import sys
import tempfile
import zipapp
from pathlib import Path

from image import bundle, medium, uki
from image.keys import ReleaseError, Signer, run

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CONTENTS = {
    "system": BUILD / "system",
    "templates": BUILD / "host/templates.cpio.zst",
    "base": BUILD / "cache/template-base/image.ext4.zst",
    "interpreter": BUILD / "cache/template-code-interpreter-v1/image.ext4.zst",
}
SIGNING_MODULES = ("bundle", "keys", "medium", "signing", "uki")


def describe(contents: dict[str, Path], version: str, built: int) -> dict[str, str]:
    (data_format,) = re.findall(r"DB_VERSION (\d+)", (ROOT / "host/supervisor/db.h").read_text())
    return {
        "format": "1",
        "version": version,
        "built": str(built),
        "kernel": (contents["system"] / "release").read_text().strip(),
        "data_format": data_format,
        "templates": bundle.digest(contents["templates"]),
    }


def make_update(
    out: Path, contents: dict[str, Path], facts: dict[str, str], signer: Signer
) -> None:
    system, templates = contents["system"], contents["templates"].read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        boot, loader = Path(scratch, "boot"), Path(scratch, "loader")
        kernel, initrd = ((system / name).read_bytes() for name in ("vmlinuz", "initrd"))
        arguments = (system / "cmdline").read_text()
        uki.assemble(system / "stub", kernel, initrd + templates, arguments, boot)
        shutil.copy(system / "loader", loader)
        parts = {"root": system / "root", "boot": boot, "loader": loader, **contents}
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
        shutil.copy(BUILD / "cache/etcd/etcd.tar.gz", files)
        make_signing_tool(files / "sign.pyz", Path(scratch, "tool"))
        run("strip", "-o", files / "redoubt", BUILD / "bin/redoubt")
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
    for name, path in CONTENTS.items():
        update.add_argument(f"--{name}", type=Path, default=path)
    update.add_argument("out", type=Path)
    commands.add_parser("iso").add_argument("out", type=Path)
    options = parser.parse_args()
    try:
        signer = Signer(options.keys)
        if options.command == "iso":
            make_iso(options.out, signer)
        else:
            contents = {name: getattr(options, name) for name in CONTENTS}
            facts = describe(contents, options.version, options.built)
            make_update(options.out, contents, facts, signer)
    except ReleaseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
