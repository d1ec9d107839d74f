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


def test_a_running_process_never_sees_a_stale_time_or_the_same_entropy(guest):
    """A thread notes the first thing that it sees once its host name has changed, or time jumps."""
    guest.ask("""
import threading
first, parent = [], os.uname().nodename
def watch():
    last = time.time()
    while (now := time.time()) < last + 3 and os.uname().nodename == parent:
        last = now
        time.sleep(0.002)
    first.append((os.uname().nodename, os.urandom(16), time.time()))
watcher = threading.Thread(target=watch)
watcher.start()""")
    checkpoint = guest.history.checkpoint()
    time.sleep(3)

    earliest = appliance_time(guest.rig)
    forks = [guest.copy(guest.history.fork(checkpoint)) for _ in range(2)]
    names, draws, times = zip(
        *(each.ask("watcher.join()\nfirst[0]") for each in forks), strict=True
    )

    assert list(names) == [each.id for each in forks]
    assert draws[0] != draws[1]
    assert min(times) >= earliest - 2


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
