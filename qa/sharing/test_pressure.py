"""Memory runs short: a file in memory takes most of it, and a guest the rest."""

import contextlib
import re
from collections.abc import Iterator

import pytest
from e2b import RateLimitException, Sandbox

from appliance.test_metrics import scrape
from functional import host
from functional.support import PATIENCE_S, output, redoubt_ok
from hostile.support import expect_ended, lasting_programs
from rig import Rig, wait_for
from sharing.support import LIFETIME_S, POOL_SIZE, create
from snapshots.support import details, events
from templates.support import Order

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

# What is left available, between the marks of an appliance of this size.
FOR_POOLS_MIB, FOR_RECLAIM_MIB, FOR_REFUSAL_MIB, NEAR_THE_END_MIB = 710, 660, 500, 220
STEPS = ["pools", "reclaiming", "refusing", "evicting"]
CAUSE = "the appliance ran short of memory, and it was the largest sandbox"
KERNELS_CAUSE = "memory ran out, and the host's kernel ended it"
TAKE = "fallocate -l {} $(mktemp -p /run/ballast)"


@pytest.fixture(autouse=True)
def ballast(rig: Rig) -> Iterator[None]:
    """Every test ends by showing that the appliance recovers, with the programs that it had."""
    programs = lasting_programs(rig)
    wait_for(lambda: host.status(rig)["pooled"] == POOL_SIZE, "a full pool", PATIENCE_S)
    rig.shell("mkdir /run/ballast && mount -t tmpfs -o size=100% ballast /run/ballast")
    yield
    rig.shell("umount /run/ballast && rmdir /run/ballast")
    await_step(rig, "none")
    wait_for(lambda: host.status(rig)["pooled"] == POOL_SIZE, "a full pool", PATIENCE_S)
    assert lasting_programs(rig) == programs


def leave(rig: Rig, available_mib: int) -> None:
    """Takes it in bites, since the first come from pages that are not counted as available."""
    rig.shell(
        f"""while over=$(awk '/^MemAvailable/ {{ print int($2 / 1024) - {available_mib} }}' \\
                /proc/meminfo) && [ $over -gt 2 ]; do
            {TAKE.format("$((over << 20))")} || exit
        done""",
        PATIENCE_S,
    )


def give_back(rig: Rig) -> None:
    rig.shell("rm /run/ballast/*")
    await_step(rig, "none")


def await_step(rig: Rig, step: str) -> None:
    wait_for(lambda: host.status(rig)["memoryPressure"] == step, step, PATIENCE_S, 0.5)


def private_mib(rig: Rig, sandbox: Sandbox) -> int:
    status = f"/proc/{host.vmm_pid(rig, sandbox.sandbox_id)}/status"
    return int(rig.shell(f"grep RssAnon {status}").split()[1]) // 1024


def grow(sandbox: Sandbox, mib: int) -> None:
    """The open stream keeps it from counting as idle."""
    script = f"read -r; dd if=/dev/zero bs={mib}M count=1 | sleep {LIFETIME_S}"
    handle = sandbox.commands.run(script, background=True, stdin=True, timeout=LIFETIME_S)
    sandbox.commands.send_stdin(handle.pid, "\n")


def test_the_steps_come_in_order_and_only_the_largest_is_ended(rig, new_team):
    team = new_team()
    idle, hog = create(team), create(team)
    output(idle, "yes 'kept through it all' | head -c 64M >/dev/shm/kept")
    digest = output(idle, "cksum /dev/shm/kept")
    held_mib, before, start = private_mib(rig, idle), scrape(rig, rig.key), len(rig.console())

    leave(rig, FOR_POOLS_MIB)
    await_step(rig, "pools")
    wait_for(lambda: host.status(rig)["pooled"] == 0, "the pool to be emptied", PATIENCE_S)
    small = create(team)
    assert private_mib(rig, idle) >= held_mib > 64

    leave(rig, FOR_RECLAIM_MIB)
    # Not by its log: reading that is a call to the guest, which would then never be idle.
    wait_for(lambda: private_mib(rig, idle) < held_mib - 48, "a reclaim", PATIENCE_S, 1)
    print(
        wait_for(lambda: [e for e in events(rig, idle) if "to disk" in e], "its record", PATIENCE_S)
    )
    assert not details(rig, idle).get("standby")

    leave(rig, FOR_REFUSAL_MIB)
    with pytest.raises(RateLimitException, match="short of memory"):
        create(team)
    assert scrape(rig, rig.key)["memory_pressure",] == 3

    leave(rig, NEAR_THE_END_MIB)
    grow(hog, 400)
    expect_ended(rig, hog, CAUSE)
    print(events(rig, hog)[-2])
    await_step(rig, "refusing")
    assert output(small, "echo unharmed") == "unharmed\n"
    give_back(rig)
    assert output(idle, "cksum /dev/shm/kept") == digest

    told = re.findall(r"pressure\.(\w+) memory", rig.console()[start:])
    assert [step for step in dict.fromkeys(told) if step != "eased"] == STEPS
    after = scrape(rig, rig.key)
    for action in [*(f"pressure.{step}" for step in STEPS), "sandbox.reclaimed", "sandbox.evicted"]:
        assert after["events_total", action] > before.get(("events_total", action), 0)
    assert "sandbox.evicted" in redoubt_ok("audit", "ls")


def test_a_team_that_opted_in_has_it_paused_and_gets_it_back(rig, new_team):
    team = new_team(pauseOnPressure=True)
    hog = create(team)
    leave(rig, NEAR_THE_END_MIB)
    grow(hog, 400)
    wait_for(lambda: details(rig, hog)["state"] == "paused", "a pause", PATIENCE_S, 1)
    assert any(CAUSE in line for line in events(rig, hog))
    with pytest.raises(RateLimitException, match="short of memory"):
        hog.connect()
    give_back(rig)
    assert output(hog.connect(), "pgrep -c -x dd") == "1\n"


def test_it_is_ended_if_it_cannot_be_paused(rig, new_team):
    hog = create(new_team(pauseOnPressure=True))
    try:
        rig.shell("fallocate -l $(($(stat -f -c '%a * %S' /data) - (512 << 20))) /data/filler")
        leave(rig, NEAR_THE_END_MIB)
        grow(hog, 400)
        expect_ended(rig, hog, f"{CAUSE}: the appliance is short of disk space")
    finally:
        rig.shell("rm -f /data/filler")
    give_back(rig)


@contextlib.contextmanager
def supervisor_stopped(rig: Rig) -> Iterator[None]:
    pid = lasting_programs(rig)["(supervisor)"]
    rig.shell(f"kill -STOP {pid}")
    try:
        yield
    finally:
        rig.shell(f"rm -f /run/ballast/*; kill -CONT {pid}")


def test_with_no_supervisor_to_act_the_kernel_ends_a_guest_and_no_program(rig, new_team):
    team = new_team()
    small, hog = create(team), create(team)
    output(hog, "head -c 64M /dev/zero >/dev/shm/held")
    vmm = host.vmm_pid(rig, hog.sandbox_id)
    with supervisor_stopped(rig):
        leave(rig, 64)
        bite = TAKE.format(2 << 20)
        rig.shell(f"while grep -q RssAnon /proc/{vmm}/status; do {bite}; done", PATIENCE_S)
    expect_ended(rig, hog, KERNELS_CAUSE)
    assert re.findall(r"Killed process \d+ \((\w+)\)", rig.shell("dmesg")) == ["vmm"]
    assert output(small, "echo unharmed") == "unharmed\n"


def test_only_the_vmm_that_the_kernel_ended_is_said_to_have_run_out_of_memory(rig, new_team):
    team = new_team()
    order = Order(rig, team.key)
    steps = [{"type": "RUN", "args": ["echo begun; sleep 600"]}]
    assert order.start(fromTemplate="base", steps=steps)[0] == 202
    order.await_line("begun")
    slots = "/sys/fs/cgroup/sandboxes/*/memory.max"
    rig.shell(f"for limit in {slots}; do echo 0 >$limit; done", PATIENCE_S)
    wait_for(lambda: order.status()["status"] == "error", "the build to fail", PATIENCE_S)
    assert f"The microVM ended: {KERNELS_CAUSE}" in order.log()

    successors = [create(team) for _ in range(POOL_SIZE + 1)]
    for sandbox in successors:
        rig.shell(f"kill -9 {host.vmm_pid(rig, sandbox.sandbox_id)}")
        expect_ended(rig, sandbox, "killed, or crashed")
