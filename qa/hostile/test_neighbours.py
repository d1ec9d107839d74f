"""A guest that takes all that it can, having lifted guest-init's limits, as root may.

qa/functional/test_guest.py has what the offender itself sees, with those limits in place.
"""

import pytest
from e2b import Sandbox

from functional import host
from functional.support import PATIENCE_S, http_client, start_stream
from hostile.support import slot_of
from rig import Rig, wait_for

pytestmark = pytest.mark.hostile

MIB = 1 << 20
MEMORY_MIB, VMM_MIB, DISK_MIB = 512, 192, 8192
WORKLOAD = "/sys/fs/cgroup/workload"
LONG_S = 600


def let_loose(guest: Sandbox, script: str) -> None:
    lift = f"echo max >{WORKLOAD}/pids.max && echo max >{WORKLOAD}/memory.max"
    guest.commands.run(f"{lift} && {script}", user="root", background=True, timeout=LONG_S)


def of_cgroup(rig: Rig, slot: int, name: str) -> int:
    return int(rig.shell(f"cat /sys/fs/cgroup/sandboxes/{slot}/{name}"))


@pytest.mark.soak
def test_beside_a_fork_bomb(rig, guest, bystanders):
    slot = slot_of(rig, guest)
    limit = int(guest.files.read(f"{WORKLOAD}/pids.max"))
    let_loose(guest, f"exec perl -e 'for (1 .. 11) {{ fork }} 1 while time < $^T + {LONG_S}'")

    def has_spread() -> bool:
        bystanders.expect_answers()
        return int(guest.files.read(f"{WORKLOAD}/pids.current", request_timeout=LONG_S)) > limit

    wait_for(has_spread, "more processes than guest-init allows", LONG_S, 1)
    bystanders.expect_answers()
    assert of_cgroup(rig, slot, "pids.current") <= 5  # to the host they are all one vCPU


@pytest.mark.soak
def test_beside_a_memory_hog(rig, guest, bystanders):
    slot = slot_of(rig, guest)
    held = f"grep RssAnon /proc/{host.vmm_pid(rig, guest.sandbox_id)}/status"
    let_loose(guest, f"dd if=/dev/zero bs=430M count=1 | sleep {LONG_S}")

    def has_filled() -> bool:
        bystanders.expect_answers()
        return int(rig.shell(held).split()[1]) > 430 * 1024

    wait_for(has_filled, "the guest to fill its memory", LONG_S, 1)
    bystanders.expect_answers()
    assert of_cgroup(rig, slot, "memory.current") < (MEMORY_MIB + VMM_MIB) * MIB


@pytest.mark.soak
def test_beside_a_disk_filler(rig, guest, bystanders):
    """It writes 256 MiB, and claims the rest: all 8 GiB would take an emulated CPU too long."""
    measure = f"stat -c '%s %b' /data/live/{slot_of(rig, guest)}.disk"
    claim = "fallocate -l $(($(df -B1 --output=avail /tmp | tail -1) - (256 << 20))) /tmp/claimed"
    fill = "dd if=/dev/zero of=/tmp/filled bs=1M count=1024 oflag=direct 2>/dev/shm/said"
    let_loose(guest, f"{claim} && {{ {fill}; mv /dev/shm/said /dev/shm/end; }}")

    def has_filled() -> bool:
        bystanders.expect_answers()
        return guest.files.exists("/dev/shm/end")

    wait_for(has_filled, "the disk to fill", LONG_S, 1)
    assert "No space left on device" in guest.files.read("/dev/shm/end")
    size, blocks = map(int, rig.shell(measure).split())
    assert 250 * MIB < blocks * 512 <= size == DISK_MIB * MIB


def test_beside_an_output_flood(rig, guest, bystanders):
    """One flood is for a client that has stopped reading, and one is for nobody."""
    before_mib = host.memory_mib(rig, "api")
    unheard = guest.commands.run("exec yes", background=True, timeout=PATIENCE_S)
    unheard.disconnect()

    def written() -> int:
        return int(guest.files.read(f"/proc/{unheard.pid}/io").split()[3])

    with http_client(rig) as http, start_stream(http, guest, "exec head -c 4G /dev/zero") as stream:
        pieces = stream.iter_bytes(MIB)
        assert len(next(pieces)) == MIB
        before = written()
        bystanders.expect_answers()
        wait_for(lambda: written() > before, "the flood to go on", PATIENCE_S)
        assert host.memory_mib(rig, "api") < before_mib + 8
        assert len(next(pieces)) == MIB
