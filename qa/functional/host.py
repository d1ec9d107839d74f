"""The appliance as its rescue shell sees it."""

import re

from functional.support import OWN, PATIENCE_S
from rig import Rig, wait_for


def pids(rig: Rig, program: str) -> set[int]:
    return set(map(int, rig.shell(f"pidof {program} || true").split()))


def stewards(rig: Rig, task: str) -> list[str]:
    script = """for pid in $(pidof steward); do
        echo $pid $(tr '\\0' ' ' </proc/$pid/cmdline 2>/dev/null); done"""
    return [row[0] for row in map(str.split, rig.shell(script).splitlines()) if task in row]


def memory_mib(rig: Rig, program: str, field: str = "VmRSS") -> float:
    """A field of /proc/PID/status, summed over a program's processes."""
    text = rig.shell(f"for pid in $(pidof {program}); do cat /proc/$pid/status || true; done")
    sizes = re.findall(rf"^{field}:\s*(\d+) kB", text, re.MULTILINE)
    assert sizes, f"no {program} is running"
    return sum(map(int, sizes)) / 1024


def available_mib(rig: Rig) -> float:
    """MemAvailable, and the free pages on per-CPU lists, which it leaves out."""
    script = """awk '/^MemAvailable/ { kib += $2 } /^ +count:/ { kib += 4 * $2 }
        END { print kib }' /proc/meminfo /proc/zoneinfo"""
    return int(rig.shell(script)) / 1024


def holdings(rig: Rig) -> dict[str, int]:
    """Counts of what a sandbox takes from the host, and must give back."""
    script = """
        echo vmms $(pidof vmm | wc -w)
        set -- /proc/[0-9]*/status # listed first, so that grep and wc are never among them
        echo processes $(grep -l VmSize "$@" 2>/dev/null | wc -l)
        echo occupied_cgroups $(grep -l 'populated 1' /sys/fs/cgroup/*/*/cgroup.events | wc -l)
        echo files $(find /data /run/redoubt ! -path '/data/audit/*.log' | wc -l)
        echo supervisor_descriptors $(ls /proc/$(pidof supervisor)/fd | wc -l)
    """
    return {name: int(count) for name, count in map(str.split, rig.shell(script).splitlines())}


def slots(rig: Rig) -> list[str]:
    """The cgroups and network devices, which are kept for the next sandbox."""
    return rig.shell("ls -d /sys/fs/cgroup/sandboxes/*/ /sys/class/net/*").split()


def vmm_pid(rig: Rig, sandbox_id: str) -> int:
    script = f"""
        slot=$(basename $(grep -l {sandbox_id} /run/redoubt/slots/*.record) .record)
        cat /sys/fs/cgroup/sandboxes/$slot/cgroup.procs
    """
    return int(rig.shell(script))


def status(rig: Rig) -> dict:
    code, reply = rig.request("GET", f"{OWN}/status")
    assert code == 200, reply
    return reply


def settled_holdings(rig: Rig) -> dict[str, int]:
    """Waits until the pool is full and ended sandboxes are cleared away."""
    last = None

    def steady() -> dict[str, int] | None:
        nonlocal last
        state = status(rig)
        before, last = last, holdings(rig) if state["pooled"] == state["poolSize"] else None
        return last if last == before else None

    return wait_for(steady, "the appliance to settle", PATIENCE_S, 1)


def crash(rig: Rig, program: str) -> None:
    """Ends a service with SIGKILL, and waits until its successor serves."""
    old = pids(rig, program)
    assert old, f"no {program} is running"
    rig.shell(f"kill -9 {' '.join(map(str, old))}")
    wait_for(lambda: pids(rig, program) - old, f"a new {program}", PATIENCE_S)
    rig.wait_ready()
