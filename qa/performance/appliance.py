"""An appliance with the benchmarks' disk, and the driver's runs inside it."""

import contextlib
import json
import shlex
import shutil
from collections.abc import Iterator
from typing import Any

from performance import deadlock
from performance.peers import (
    CELL,
    CELL_COMMANDS,
    COMMAND,
    PEERS,
    POLICY,
    TRANSFERS,
    bundle,
    crun,
    networked_microvm,
)
from performance.report import Sample
from performance.rows import Setup
from rig import Disk, Machine, Rig, RigError
from rig.appliance import INTERPRETER, WITH_INTERPRETER
from rig.support import ROOT
from rig.swap import SYSTEM, change_root

RIGS = ROOT / "build/bench"
DISK = RIGS / "disk.ext4"
SERIAL = "redoubt-bench"
PATIENCE_S = 900
READY = "is ready to run sandboxes"
INTERPRETER_READY = "The code interpreter is ready"
MEMORY_MIB = 8192


def change_setup(rig: Rig, setup: Setup) -> None:
    """Restarts the supervisor with it. Only the guests' size outlasts the next change."""
    seen = len(rig.console())
    if setup.guest_mib:
        conf = f"{SYSTEM}/templates/base.conf"
        change_root(rig, f"sed -i 's/^memory_mib = .*/memory_mib = {setup.guest_mib}/' {conf}")
    rig.shell(
        "sed -i /^pool_size/d /data/redoubt.conf\n"
        + ("" if setup.pooled else "echo 'pool_size = 0' >>/data/redoubt.conf\n")
        + "kill -9 $(pidof supervisor)"
    )
    rig.wait_console(READY, PATIENCE_S, start=seen)


@contextlib.contextmanager
def booted(clock: str, template: str = "base") -> Iterator[Rig]:
    """A new appliance with default settings, but for the shell that starts the driver.

    The code interpreter is turned off unless it is the template: it takes minutes to warm.
    """
    if not DISK.exists():
        raise RigError(f"there is no {DISK}; `make bench` builds it")
    folder = RIGS / clock
    if Rig(folder).is_up():
        raise RigError(f"another run of the benchmarks is using {folder}")
    shutil.rmtree(folder)
    with Rig(folder) as rig:
        rig.configure({"rescue_shell": "ttyS1", **({} if template == "base" else WITH_INTERPRETER)})
        rig.start(
            Machine(
                memory_mib=MEMORY_MIB,
                icount=clock == "counted",
                disks=(Disk(DISK, SERIAL, read_only=True),),
            )
        )
        try:
            # A request from outside could time out: the counted clock leaps while it travels.
            with deadlock.watched(rig) if clock == "counted" else contextlib.nullcontext():
                rig.wait_console(READY if template == "base" else INTERPRETER_READY, PATIENCE_S)
                yield rig
        finally:
            rig.data_disk.unlink()


def make_job(row: str, subject: str, count: int) -> dict[str, Any]:
    script = TRANSFERS.get(row)
    job = {
        "row": row,
        "count": count,
        "command": ["/bin/bash", "-c", script] if script else COMMAND,
    }
    if command := CELL_COMMANDS.get(row):
        ours = {"policy": {}, "cell": CELL}
        theirs = {"peer": crun(command).steps}
        return {**job, "command": command, **(ours if subject == "redoubt" else theirs)}
    if subject == "redoubt":
        return {**job, "policy": POLICY if script or row == "start_net" else {}}
    return {**job, "peer": (networked_microvm(script) if script else PEERS[subject]).steps}


def measure(rig: Rig, row: str, subject: str, count: int) -> list[Sample]:
    job = make_job(row, subject, count)
    prepare = "root/add-network;" if row in TRANSFERS else ""
    files = {
        "config.json": bundle(job["command"]),
        "job.json": json.dumps(job),
        "ca.pem": rig.ca_file.read_text(),
    }
    script = [
        "set -e; umask 022; mkdir -p /run/bench/files /run/bench/root; cd /run/bench",
        *(f"printf %s {shlex.quote(text)} >files/{name}" for name, text in files.items()),
        f"disk=$(grep -lx {SERIAL} /sys/block/*/serial | cut -d/ -f4)",
        f"export E2B_API_URL=https://127.0.0.1 E2B_API_KEY={rig.key} SSL_CERT_FILE=/run/ca.pem",
        f"export TEMPLATE={INTERPRETER if row in CELL_COMMANDS else 'base'}",
        f'unshare -m sh -ec "mount -t ext4 -o ro /dev/$disk root; {prepare}'
        ' exec root/enter /run/job.json"',
    ]
    patience_s = PATIENCE_S * (3 if row == "idle_memory_interpreter" else 1)
    return list(json.loads(rig.shell("\n".join(script), patience_s)))
