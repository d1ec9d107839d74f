#!/usr/bin/python3
"""Fetches Debian 13 packages without touching the system's apt state.

A SPEC is src:NAME or deb:NAME, optionally followed by /SUITE. NAME may be a glob.
A spec listed in debian.lock is fetched at that version. Any other, or one whose locked
version has left the mirror, is fetched at the newest version that the mirror serves.
"""

import argparse
import fcntl
import fnmatch
import functools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LOCK = Path(__file__).with_name("debian.lock")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "redoubt"
MIRROR = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
SUITES = ["trixie", "bookworm"]  # in order of preference
FIRMWARE = "non-free-firmware"  # a component, for the host alone
INDEX_MAX_AGE_S = 3600


class File(NamedTuple):
    """One file of a package, and one line of the lock."""

    spec: str
    version: str
    sha256: str
    path: str  # on the mirror

    @property
    def local(self) -> Path:
        return CACHE / "downloads" / Path(self.path).name


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def apt_sources(suite: str) -> list[str]:
    """Returns a suite's sources.list entries, less their type."""
    sources = [f"{MIRROR}/debian {suite} main"]
    if suite in SUITES:
        sources.append(f"{MIRROR}/debian-security {suite}-security main")
    return sources


@functools.cache
def apt_options(suite: str) -> list[str]:
    """Brings a suite's private index up to date and returns the options that select it."""
    state = CACHE / "apt" / suite
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    sources, updated = state / "sources.list", state / "updated"
    options = [
        f"-oDir::State::Lists={state}/lists",
        "-oDir::State::status=/dev/null",
        f"-oDir::Cache={state}",
        f"-oDir::Cache::pkgcache={state}/pkgcache.bin",
        f"-oDir::Etc::SourceList={sources}",
        "-oDir::Etc::SourceParts=-",
        "-oDebug::NoLocking=1",
        "-oAPT::Sandbox::User=root",  # _apt cannot reach a home directory
    ]
    with (state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not updated.exists() or time.time() - updated.stat().st_mtime > INDEX_MAX_AGE_S:
            sources.write_text(
                "".join(
                    f"{kind} [signed-by={KEYRING} target=Packages,Sources] {source} {FIRMWARE}\n"
                    for source in apt_sources(suite)
                    for kind in ("deb", "deb-src")
                )
            )
            run("apt-get", *options, "-qq", "--error-on=any", "update")
            updated.touch()
    return options


def parse_stanza(text: str) -> dict[str, str]:
    """Parses one index entry. A field's continuation lines are joined by spaces."""
    pairs = (line.partition(":") for line in text.replace("\n ", " ").splitlines())
    return {name: value.strip() for name, _, value in pairs}


def stanza_files(spec: str, stanza: dict[str, str]) -> list[File]:
    if "Filename" in stanza:
        listed = [(stanza["SHA256"], stanza["Filename"])]
    else:
        words = stanza["Checksums-Sha256"].split()
        listed = [
            (sha256, f"{stanza['Directory']}/{name}")
            for sha256, name in zip(words[::3], words[2::3], strict=True)
            if not name.endswith(".asc")  # mirrors may lack it, and the index is signed
        ]
    archive = "debian-security" if listed[0][1].startswith("pool/updates/") else "debian"
    return [File(spec, stanza["Version"], sha256, f"{archive}/{path}") for sha256, path in listed]


def newest_first(a: list[File], b: list[File]) -> int:
    newer = subprocess.call(["dpkg", "--compare-versions", a[0].version, "gt", b[0].version]) == 0
    return -1 if newer else 1


def listed_versions(spec: str) -> Iterator[list[File]]:
    """Yields the files of each version that an index lists, best first."""
    kind, _, rest = spec.partition(":")
    name, _, only_suite = rest.partition("/")
    if kind not in ("src", "deb"):
        sys.exit(f"{spec}: expected src:NAME or deb:NAME")
    for suite in [only_suite] if only_suite else SUITES:
        query = ["apt-cache", *apt_options(suite), "showsrc" if kind == "src" else "show", name]
        index = subprocess.run(query, check=False, capture_output=True, text=True).stdout
        stanzas = [parse_stanza(text) for text in index.split("\n\n") if text.strip()]
        versions = [stanza_files(spec, s) for s in stanzas if fnmatch.fnmatch(s["Package"], name)]
        yield from sorted(versions, key=functools.cmp_to_key(newest_first))


def download(file: File) -> bool:
    """Fetches a file through apt, which checks its hash and knows the machine's proxy."""
    if file.local.exists() and run("sha256sum", file.local).startswith(file.sha256):
        return True
    file.local.parent.mkdir(parents=True, exist_ok=True)
    partial = f"{file.local}.{os.getpid()}"
    helper = ["/usr/lib/apt/apt-helper", "-qq", "-oAcquire::Retries=3", "download-file"]
    helper += [f"{MIRROR}/{file.path}", partial, f"SHA256:{file.sha256}"]
    result = subprocess.run(helper, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stderr, end="", file=sys.stderr)
        return False
    os.rename(partial, file.local)
    return True


def fetch_newest(spec: str) -> list[File]:
    for files in listed_versions(spec):
        if all(map(download, files)):
            return files
    sys.exit(f"{spec}: {MIRROR} serves no version of it")


def read_lock() -> list[File]:
    return [File(*line.split()) for line in LOCK.read_text().splitlines()]


def fetch(spec: str) -> list[File]:
    locked = [file for file in read_lock() if file.spec == spec]
    if locked and all(map(download, locked)):
        return locked
    files = fetch_newest(spec)
    if locked:
        gone, taken = locked[0].version, files[0].version
        print(f"notice: {spec} {gone} is no longer served; using {taken}", file=sys.stderr)
    return files


def unpack(directory: Path, specs: list[str]) -> None:
    for spec in specs:
        files = fetch(spec)
        if spec.startswith("src:"):
            dsc = next(file.local for file in files if file.path.endswith(".dsc"))
            run("dpkg-source", "--no-check", "--no-copy", "--extract", dsc, directory)
        else:
            directory.mkdir(parents=True, exist_ok=True)
            run("dpkg-deb", "--extract", files[0].local, directory)
        if record := os.environ.get("DEBIAN_RECORD"):
            with open(record, "a") as out:
                out.writelines(" ".join(file) + "\n" for file in files)


def copy(directory: Path, specs: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for spec in specs:
        for file in fetch(spec):
            shutil.copy(file.local, directory)


def lock(specs: list[str]) -> None:
    specs = specs or sorted({file.spec for file in read_lock()})
    files = [file for spec in specs for file in fetch_newest(spec)]
    files += [file for file in read_lock() if file.spec not in specs]
    LOCK.write_text("".join(" ".join(file) + "\n" for file in sorted(files)))


def closure(names: list[str]) -> None:
    plan = run(
        "apt-get", *apt_options(SUITES[0]), "-s", "--no-install-recommends", "install", *names
    )
    for line in plan.splitlines():
        if line.startswith("Inst "):
            print(f"deb:{line.split()[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, text in (
        ("unpack", "extract one source or any binaries into DIR"),
        ("copy", "put the packages' own files in DIR"),
    ):
        command = commands.add_parser(name, help=text)
        command.add_argument("directory", metavar="DIR", type=Path)
        command.add_argument("specs", metavar="SPEC", nargs="+")
    command = commands.add_parser("lock", help="lock the newest version of each SPEC, or of all")
    command.add_argument("specs", metavar="SPEC", nargs="*")
    command = commands.add_parser("closure", help="print the specs of NAMEs and all they need")
    command.add_argument("names", metavar="NAME", nargs="+")
    commands.add_parser("sources", help="print Debian 13's apt sources")
    args = parser.parse_args()

    if args.command == "unpack":
        unpack(args.directory, args.specs)
    elif args.command == "copy":
        copy(args.directory, args.specs)
    elif args.command == "lock":
        lock(args.specs)
    elif args.command == "closure":
        closure(args.names)
    else:
        print(*(f"deb {source}" for source in apt_sources(SUITES[0])), sep="\n")


if __name__ == "__main__":
    main()
