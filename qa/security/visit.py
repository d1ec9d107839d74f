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
ETCD_ROOT, CLUSTER = "/run/redoubt/etcd", "/data/cluster"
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


@contextlib.contextmanager
def over_its_program(rig: Rig, build: str) -> Iterator[tuple[str, str]]:
    """Gives the test build's path, and a command to run before waiting for it."""
    program = f"/usr/bin/{build.partition('-')[0]}"
    rig.shell(f"mount --bind {FOLDER}/build {program}")
    try:
        # api is always running, so it is ended for init to start the test build.
        yield program, "kill -9 $(pidof api)" if build == "api" else "true"
    finally:
        rig.shell(f"umount -l {program} || true")


@contextlib.contextmanager
def in_etcds_root(rig: Rig, build: str) -> Iterator[tuple[str, str]]:
    """Likewise. init runs etcd for as long as its root has settings."""
    program, settings = f"{ETCD_ROOT}/usr/bin/{build}", f"{ETCD_ROOT}/etcd.yaml"
    rig.shell(f"mkdir -m 755 {ETCD_ROOT} {CLUSTER} {CLUSTER}/etcd")
    try:
        rig.shell(f"steward etcd && cp -p {FOLDER}/build {program}", PATIENCE_S)
        yield program, f"touch {settings}; kill -HUP 1"
    finally:
        rig.shell(f"rm -f {settings}; kill -HUP 1; rm -r {ETCD_ROOT} {CLUSTER}")


def visit(rig: Rig, build: str, site: str, use: Callable[[], object]) -> Report:
    """`use` makes the appliance start the program, and returns when that has done its work."""
    probed = (ROOT / "build/probed" / build).read_bytes()
    place = in_etcds_root if build == "etcd" else over_its_program
    with (
        tools(rig, {"warden": stripped("jail-warden"), "build": probed}),
        place(rig, build) as (program, start),
        ThreadPoolExecutor(1) as pool,
    ):
        used = pool.submit(use)
        script = f"{start}; {FOLDER}/warden {site} {ECHO_PORT} {program}"
        try:
            printed = rig.shell(script, 2 * PATIENCE_S)
        finally:  # if nothing was started, this says why
            used.result(PATIENCE_S)
    if build == "api":
        rig.wait_ready()
    return parse(printed)
