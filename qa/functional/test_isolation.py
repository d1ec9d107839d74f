"""Sandboxes are clones of one saved machine, yet share nothing and leave nothing behind."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from functional import host
from functional.support import PATIENCE_S, attempt, output
from rig import wait_for
from rig.support import ROOT

pytestmark = pytest.mark.sdk

IDENTITY = (
    "cat /proc/sys/kernel/random/boot_id /etc/machine-id; hostname; od -An -N16 -x /dev/urandom"
)


def test_the_example_runs():
    example = [sys.executable, ROOT / "clients/examples/hello.py"]
    printed = subprocess.check_output(example, text=True, timeout=PATIENCE_S)
    assert re.search(r"Hello from Python 3\.\d+\.\d+ on Linux \S+-redoubt", printed)


def test_clones_have_their_own_identity_randomness_and_files(new_sandbox):
    first, second = new_sandbox(), new_sandbox()
    ours, theirs = (output(each, IDENTITY).splitlines() for each in (first, second))
    assert len(ours) == len(theirs) == 4
    assert set(ours).isdisjoint(theirs)

    places = ["/home/user/mine", "/tmp/mine", "/dev/shm/mine", "/etc/mine"]
    output(first, f"echo private | tee {' '.join(places)}", user="root")
    for path in places:
        assert first.files.read(path) == "private\n"
        assert not second.files.exists(path)
    first.kill()
    assert attempt(new_sandbox(), f"cat {' '.join(places)}").stdout == ""


def test_a_new_sandbox_has_the_appliances_time(rig, new_sandbox):
    fresh = new_sandbox()
    before = int(rig.shell("date +%s"))
    inside = int(output(fresh, "date +%s"))
    after = int(rig.shell("date +%s"))
    assert before - 2 <= inside <= after + 2


def test_twenty_run_at_once_and_give_everything_back(rig, sandbox, new_sandbox):
    def start(number: int):
        made = new_sandbox(envs={"NUMBER": str(number)}, request_timeout=PATIENCE_S)
        output(made, "echo $NUMBER >number")
        return made

    holdings = host.settled_holdings(rig)
    available = host.available_mib(rig)
    with ThreadPoolExecutor(20) as pool:
        crowd = list(pool.map(start, range(20)))
        numbers = list(pool.map(lambda each: int(output(each, "cat number")), crowd))
        assert numbers == list(range(20))
        assert host.holdings(rig)["vmms"] >= 20
        taken = available - host.available_mib(rig)
        assert taken > 20
        assert all(pool.map(lambda each: each.kill(), crowd))

    assert host.settled_holdings(rig) == holdings
    kept = min(16, taken / 4)  # slots, and the kernel's caches
    wait_for(lambda: host.available_mib(rig) > available - kept, "memory to come back", PATIENCE_S)

    slots = host.slots(rig)
    start(20)
    host.settled_holdings(rig)
    assert host.slots(rig) == slots


def test_each_vmm_is_jailed_under_its_own_user(rig, sandbox, new_sandbox):
    users = set()
    for each in (sandbox, new_sandbox()):
        process = f"/proc/{host.vmm_pid(rig, each.sandbox_id)}"
        facts = rig.shell(f"cat {process}/status")
        for fact in (r"CapBnd:\s+0+", r"NoNewPrivs:\s+1", r"Seccomp_filters:\s+2"):
            assert re.search(rf"(?m)^{fact}$", facts)
        users.add(re.search(r"Uid:\s+(\d+)", facts)[1])
        assert rig.shell(f"ls -A {process}/root/") == ""
        assert "/dev/kvm" not in rig.shell(f"ls -l {process}/fd")
        script = f"for ns in pid mnt net ipc uts; do readlink {process}/ns/$ns; done"
        ours = script.replace(process, "/proc/1")
        assert set(rig.shell(script).split()).isdisjoint(rig.shell(ours).split())
    assert len(users - {"0"}) == 2


def test_a_guest_cannot_nest_or_write_to_the_hosts_console(rig, sandbox):
    script = "cd /sys/module; cat kvm/parameters/report_ignored_msrs kvm_*/parameters/nested"
    assert rig.shell(script).replace("0", "N").split() == ["N", "N"]
    assert not re.search(r"\b(vmx|svm)\b", sandbox.files.read("/proc/cpuinfo"))
    assert not re.search(r"(?i)(unhandled|ignored) (rd|wr)msr", rig.shell("dmesg"))
