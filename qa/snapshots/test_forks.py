"""Forks: what they share with their parent, and what they do not."""

import time

import pytest

from functional import host
from functional.support import output
from snapshots.support import appliance_time, check_clock

pytestmark = pytest.mark.snapshots

IDENTITY = """(
    os.uname().nodename, get('/etc/machine-id'), get('/proc/sys/kernel/random/boot_id'),
    os.urandom(16), get('/proc/sys/kernel/random/uuid'),
)""".replace("\n", "")
WATCH = """
import threading
seen, wanted = [], 1 << 30
def watch():
    while len(seen) < wanted:
        seen.append((time.time(), os.uname().nodename, os.urandom(8)))
        time.sleep(0.005)
watcher = threading.Thread(target=watch)
watcher.start()"""
STOP_WATCHING = "wanted = len(seen) + 2\nwatcher.join()\nseen"


def test_forks_start_alike_and_then_go_their_own_ways(rig, new_guest):
    parent = new_guest(envs={"KEPT": "yes"}, metadata={"of": "parent"})
    note = parent.remember()
    family = [parent, *parent.fork(3)]

    identities = [each.ask(IDENTITY) for each in family]
    assert [each[0] for each in identities] == [each.id for each in family]
    for values in zip(*identities, strict=True):
        assert len(set(values)) == len(family)
    assert len({each.details()["envdAccessToken"] for each in family}) == len(family)
    assert [each.recall() for each in family] == [note] * len(family)

    notes = [each.remember() for each in family]
    assert [each.recall() for each in family] == notes
    child = family[1]
    assert output(child.sandbox, "echo $KEPT $E2B_SANDBOX_ID") == f"yes {child.id}\n"
    assert child.sandbox.get_info().metadata == {"of": "parent"}
    check_clock(rig, child.sandbox)

    parent.sandbox.kill()
    (grandchild,) = child.fork()
    child.sandbox.kill()
    assert grandchild.recall() == notes[1]


def test_a_paused_sandbox_and_a_checkpoint_can_be_forked(guest):
    early = guest.remember()
    checkpoint = guest.history.checkpoint()
    late = guest.remember()
    guest.sandbox.pause()

    assert guest.copy(guest.history.fork(checkpoint)).recall() == early
    assert guest.fork()[0].recall() == late
    assert guest.details()["state"] == "paused"


@pytest.mark.parametrize("cgroup", ["workload", pytest.param("container", marks=pytest.mark.soak)])
def test_no_process_runs_in_a_fork_before_it_has_its_own_name_time_and_entropy(rig, guest, cgroup):
    folder = f"/sys/fs/cgroup/{cgroup}"
    move = f"mkdir -p {folder}; echo {guest.ask('os.getpid()')} >{folder}/cgroup.procs"
    output(guest.sandbox, move, user="root")
    guest.ask(WATCH)
    checkpoint = guest.history.checkpoint()
    parents_times = {when for when, _, _ in guest.ask(STOP_WATCHING)}
    time.sleep(3)

    draws = set()
    for _ in range(2):
        earliest = appliance_time(rig)
        fork = guest.copy(guest.history.fork(checkpoint))
        seen = fork.ask(STOP_WATCHING)
        own = [each for each in seen if each[0] not in parents_times]
        assert {name for _, name, _ in own} == {fork.id}
        assert own[0][0] >= earliest - 2
        draws.add(own[0][2])
    assert len(draws) == 2


def test_forks_share_their_parents_pages(rig, guest):
    size_mib = 48
    guest.dirty(size_mib)
    checksum = "zlib.adler32(ballast)"
    expected = guest.ask(checksum)

    family = [guest, *guest.fork(2)]

    for each in family:
        assert each.ask(checksum) == expected
        status = rig.shell(f"grep RssAnon /proc/{host.vmm_pid(rig, each.id)}/status")
        assert int(status.split()[1]) / 1024 < size_mib / 2
