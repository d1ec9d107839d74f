"""Puts a test build in a program's place, and reads what warden/ reports of it."""

import contextlib
import errno
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from functional.support import PATIENCE_S
from network.server import ECHO_PORT
from rig import Rig
from rig.support import ROOT
from rig.swap import stripped

FOLDER = "/run/jail-test"  # as in warden/attempts.h
WORKED, KILLED = "worked", "killed by SIGSYS"


@dataclass(frozen=True)
class Held:
    mode: int
    writable: bool
    target: str


@dataclass
class Report:
    uid: int = 0
    held: list[Held] = field(default_factory=list)
    inside: dict[str, str] = field(default_factory=dict)  # each attempt's outcome
    outside: dict[str, str] = field(default_factory=dict)


def outcome(wait_status: str) -> str:
    code = os.waitstatus_to_exitcode(int(wait_status))
    if code < 0:
        return f"killed by {signal.Signals(-code).name}"
    return errno.errorcode[code] if code else WORKED


def parse(printed: str) -> Report:
    report = Report()
    for line in printed.splitlines():
        match line.split(" ", 3):
            case "uid", uid:
                report.uid = int(uid)
            case "holds", mode, writable, target:
                report.held.append(Held(int(mode), writable == "1", target))
            case "tried", name, inside, outside:
                report.inside[name], report.outside[name] = outcome(inside), outcome(outside)
            case _:
                raise AssertionError(f"the warden printed {line!r}")
    return report


@contextlib.contextmanager
def tools(rig: Rig, programs: Mapping[str, bytes]) -> Iterator[None]:
    """Puts programs in FOLDER, which has a file system of its own since /run can run none."""
    rig.shell(f"mkdir {FOLDER} && mount -t tmpfs jail-test {FOLDER}")
    try:
        for name, content in programs.items():
            rig.put(f"{FOLDER}/{name}", content)
        rig.shell(f"chmod 755 {FOLDER}/*")
        yield
    finally:
        rig.shell(f"umount -l {FOLDER}; rmdir {FOLDER}")


def visit(rig: Rig, build: str, site: str, use: Callable[[], object]) -> Report:
    """`use` makes the appliance start the program, and returns when that has done its work."""
    program = f"/usr/bin/{build.partition('-')[0]}"
    script = f"{FOLDER}/warden {site} {ECHO_PORT} {program}"
    if build == "api":  # it is always running, so it is ended for init to start the test build
        script = f"kill -9 $(pidof api); {script}"
    probed = (ROOT / "build/probed" / build).read_bytes()
    with tools(rig, {"warden": stripped("jail-warden"), "build": probed}):
        rig.shell(f"mount --bind {FOLDER}/build {program}")
        try:
            with ThreadPoolExecutor(1) as pool:
                used = pool.submit(use)
                printed = rig.shell(script, 2 * PATIENCE_S)
                used.result(PATIENCE_S)
        finally:
            rig.shell(f"umount -l {program} || true")
    if build == "api":
        rig.wait_ready()
    return parse(printed)
