"""Releases as a site makes them: signed again, with the key that the rig's firmware trusts."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from rig.appliance import default_iso
from rig.support import ROOT, run_tool

FIRMWARE_KEY = Path("/usr/share/ovmf/PkKek-1-snakeoil.key")  # its password is published with it
PROVE_TOOL = """
openssl x509 -in redoubt.cer -pubkey -noout >publisher.pem
openssl dgst -sha256 -verify publisher.pem -signature sign.pyz.sig sign.pyz
"""
HEAD_LEN = 4096
LATER = 4_000_000_000  # than any real build
HOST_ROOT = (ROOT / "build/cache/host-base/root.cpio.zst", ROOT / "build/host/programs.cpio.zst")


def manifest_of(bundle: Path) -> dict[str, str]:
    with bundle.open("rb") as file:
        lines = file.read(HEAD_LEN - 256).decode().splitlines()
    return dict(line.split(" = ") for line in lines if " = " in line)


def parts_of(bundle: Path) -> dict[str, tuple[int, int]]:
    """The offset and the length of each."""
    manifest, offset, parts = manifest_of(bundle), HEAD_LEN, {}
    for name in ("root", "boot", "loader", "base", "interpreter"):
        parts[name] = offset, int(manifest[name].split()[0])
        offset += parts[name][1]
    return parts


def read_part(bundle: Path, name: str) -> bytes:
    offset, length = parts_of(bundle)[name]
    with bundle.open("rb") as file:
        file.seek(offset)
        return file.read(length)


def digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def flip(path: Path, offset: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def python(*arguments: str | Path, cwd: Path = ROOT) -> None:
    subprocess.run([sys.executable, *arguments], cwd=cwd, check=True)


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder, self.keys = folder, folder / "keys"
        self.keys.mkdir()
        shutil.copy(FIRMWARE_KEY.with_suffix(".pem"), self.keys / "release.pem")
        unlocked = ("-passin", "pass:snakeoil", "-out", self.keys / "release.key")
        run_tool("openssl", "pkey", "-in", FIRMWARE_KEY, *unlocked)

    @functools.cached_property
    def iso(self) -> Path:
        """Made with nothing but the published ISO, by the tool that is on it."""
        for name in ("sign.pyz", "sign.pyz.sig", "redoubt.cer"):
            extract = ("-extract", f"/{name}", self.folder / name)
            run_tool("xorriso", "-osirrox", "on", "-indev", default_iso(), *extract)
        subprocess.run(["sh", "-ec", PROVE_TOOL], cwd=self.folder, check=True)
        options = ("--keys", "keys", "--publisher", "redoubt.cer")
        python("-I", "sign.pyz", "sign", *options, default_iso(), "signed", cwd=self.folder)
        return self.folder / "signed/redoubt.iso"

    def update(self, version: str, system: Path = ROOT / "build/system", **contents: Path) -> Path:
        """It has no interpreter, which would only slow the tests."""
        bundle = self.folder / f"{version}.update"
        if not bundle.exists():
            contents = {"system": system, "interpreter": Path(os.devnull), **contents}
            options = [f"--{name}={path}" for name, path in contents.items()]
            options += [f"--version={version}", f"--built={LATER}"]
            python("-m", "image.release", "--keys", self.keys, "update", *options, bundle)
        return bundle

    def other_base(self, motd: str) -> dict[str, Path]:
        """For update(): a base template whose image has the file /motd too."""
        image, packed = self.folder / "base.ext4", self.folder / "base.zst"
        run_tool(
            "cp",
            "--sparse=always",
            "--no-preserve=mode",
            ROOT / "build/cache/template-base/image.ext4",
            image,
        )
        old = digest(image)
        run_tool("debugfs", "-w", "-R", f"symlink /motd {motd}", image)
        new = digest(image)
        run_tool("zstd", "-1", "--rm", image, "-o", packed)
        listed = subprocess.check_output(["zstd", "-dc", ROOT / "build/host/templates.cpio.zst"])
        templates = self.folder / "templates.cpio.zst"
        subprocess.run(["zstd", "-qo", templates], input=listed.replace(old, new), check=True)
        return {"base": packed, "templates": templates}

    def system(
        self, name: str, kernel: str = "host-kernel", scripts: Mapping[str, str] | None = None
    ) -> Path:
        """Another system image, in which shell scripts take the place of these programs."""
        scratch, changes = self.folder / f"{name}.work", self.folder / f"{name}.cpio.zst"
        tree = scratch / "changes"
        tree.mkdir(parents=True)
        for path, script in (scripts or {}).items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(f"#!/bin/sh\n{script}\n")
            (tree / path).chmod(0o755)
        pack = 'fakeroot rootfs-build/pack "$0" | zstd -q >"$1"'
        subprocess.run(["sh", "-c", pack, tree, changes], cwd=ROOT, check=True)
        make = (
            "fakeroot",
            "image/make-system",
            scratch,
            self.folder / name,
            f"build/cache/{kernel}",
        )
        path = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        subprocess.run([*make, *HOST_ROOT, changes], cwd=ROOT, env=path, check=True)
        shutil.rmtree(scratch)
        return self.folder / name
