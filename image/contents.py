"""Every package that is on the ISO, read from the records of what was really built."""

import json
import posixpath
import re
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mk import debian

CACHE = Path("build/cache")
SYSTEM = "system"
CONSOLE = "console"
SYSTEM_ENTRIES = ("etcd", "host-base", "loaders", "roots", "sysroot")
TEMPLATE_ENTRIES = {"base": "template-base", "code-interpreter-v1": "interpreter-packages"}
DOCUMENTS = "usr/share/doc"
LICENCES = "usr/share/common-licenses"


class Source(NamedTuple):
    name: str
    version: str


class Package(NamedTuple):
    part: str  # SYSTEM, CONSOLE, or a template's name
    name: str
    version: str
    architecture: str  # "source" for one that we compile
    sources: tuple[Source, ...]  # its own, then any that Debian built into it
    notice: str
    notice_time: int
    sha256: str = ""

    @property
    def is_from_npm(self) -> bool:
        return self.part == CONSOLE


def sources_of(control: dict[str, str]) -> tuple[Source, ...]:
    name, _, version = control.get("Source", control["Package"]).partition(" ")
    built_in = f"{control.get('Built-Using', '')} {control.get('Static-Built-Using', '')}"
    others = re.findall(r"([\w.+-]+) \(= ([^)]+)\)", built_in)
    own = Source(name, version.strip("()") or control["Version"])
    return tuple(dict.fromkeys([own, *(Source(*each) for each in others)]))


def read_notice(path: Path) -> tuple[str, int]:
    return path.read_text(errors="replace"), int(path.stat().st_mtime)


def binary_package(part: str, control: dict[str, str], root: Path) -> Package:
    name = control["Package"]
    notice = read_notice(root / DOCUMENTS / name / "copyright")
    return Package(
        part, name, control["Version"], control["Architecture"], sources_of(control), *notice
    )


def source_package(files: list[debian.File]) -> Package:
    source = Source(files[0].spec.removeprefix("src:"), files[0].version)
    with tarfile.open(next(file.local for file in files if ".debian.tar" in file.path)) as tar:
        member = tar.getmember("debian/copyright")
        content = tar.extractfile(member)
        assert content
        notice = content.read().decode(errors="replace")
    return Package(SYSTEM, *source, "source", (source,), notice, int(member.mtime))


def system_packages() -> Iterator[Package]:
    specs: dict[str, list[debian.File]] = {}
    records = (CACHE / entry / "build.packages" for entry in SYSTEM_ENTRIES)
    for line in sorted({line for path in records for line in path.read_text().splitlines()}):
        file = debian.File(*line.split())
        if not debian.download(file):
            raise SystemExit(f"{file.path} is no longer served")
        specs.setdefault(f"{file.spec} {file.version}", []).append(file)
    for files in specs.values():
        if files[0].spec.startswith("src:"):
            yield source_package(files)
            continue
        with tempfile.TemporaryDirectory() as root:
            unpack = f'dpkg-deb --fsys-tarfile "$0" | tar -xC "$1" ./{DOCUMENTS}'
            debian.run("bash", "-o", "pipefail", "-c", unpack, files[0].local, root)
            control = debian.parse_stanza(debian.run("dpkg-deb", "--field", files[0].local))
            yield binary_package(SYSTEM, control, Path(root))._replace(sha256=files[0].sha256)


def unpack_folder(entry: Path, folder: str, root: Path) -> None:
    """A template's cache entry has its tree either as a tar or as an image."""
    if (entry / "root.tar").exists():
        debian.run("tar", "-xf", entry / "root.tar", "-C", root, f"./{folder}")
        return
    parent = root / posixpath.dirname(folder)
    parent.mkdir(parents=True, exist_ok=True)
    dump = ["debugfs", "-R", f"rdump /{folder} .", str(entry.resolve() / "image.ext4")]
    subprocess.run(dump, cwd=parent, check=True, capture_output=True)


def template_packages(template: str) -> Iterator[Package]:
    entry = CACHE / TEMPLATE_ENTRIES[template]
    with tempfile.TemporaryDirectory() as root:
        unpack_folder(entry, DOCUMENTS, Path(root))
        for text in (entry / "dpkg-status").read_text().strip().split("\n\n"):
            control = debian.parse_stanza(text)
            if control["Status"].endswith(" installed") and control["Maintainer"] != "Redoubt":
                yield binary_package(template, control, Path(root))


def console_packages() -> Iterator[Package]:
    entry = CACHE / "console-modules"
    for path, locked in json.loads((entry / "package-lock.json").read_text())["packages"].items():
        if path and not locked.get("dev"):
            source = Source(path.rpartition("node_modules/")[2], locked["version"])
            notice = (entry / path / "LICENSE").read_text()
            yield Package(CONSOLE, *source, "all", (source,), notice, 0)


def packages() -> list[Package]:
    templates = (each for template in TEMPLATE_ENTRIES for each in template_packages(template))
    return [*system_packages(), *console_packages(), *templates]


def common_licences() -> dict[str, str]:
    """The texts that Debian's notices refer to by path."""
    with tempfile.TemporaryDirectory() as root:
        unpack_folder(CACHE / TEMPLATE_ENTRIES["base"], LICENCES, Path(root))
        return {path.name: path.read_text() for path in sorted(Path(root, LICENCES).iterdir())}
