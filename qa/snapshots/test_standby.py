"""Standby: an idle sandbox stops, and whoever calls it sees only a delay."""

import time

import pytest

from functional import host
from functional.support import PATIENCE_S, redoubt_ok
from rig import wait_for
from snapshots.support import call, check_clock

pytestmark = pytest.mark.snapshots

IDLE = {"redoubt.standby": "1"}


def wait_standby(guest) -> None:
    wait_for(lambda: guest.details()["standby"], "standby", PATIENCE_S)


def processor_ticks(rig, pid: int) -> int:
    return int(rig.shell(f"awk '{{ print $14 + $15 }}' /proc/{pid}/stat"))


def test_an_idle_sandbox_stops_and_any_call_wakes_it(rig, new_guest):
    guest = new_guest(metadata=IDLE)
    note, pid = guest.remember(), host.vmm_pid(rig, guest.id)
    guest.dirty(24)
    spinner = guest.sandbox.commands.run("while :; do :; done", background=True, timeout=0)
    spinner.disconnect()
    wait_standby(guest)

    ticks = processor_ticks(rig, pid)
    assert guest.sandbox.is_running() and guest.sandbox.get_info().state == "running"
    assert "standby" in redoubt_ok("ls")
    for path in ("/v2/sandboxes/{}/logs", "/sandboxes/metrics?sandbox_ids={}"):
        assert call(rig, guest.sandbox, "GET", path)[0] == 200
    time.sleep(3)
    assert processor_ticks(rig, pid) == ticks
    assert int(rig.shell(f"grep RssAnon /proc/{pid}/status").split()[1]) / 1024 < 16

    check_clock(rig, guest.sandbox)
    assert spinner.kill()
    wait_standby(guest)
    rig.shell("sync; echo 1 >/proc/sys/vm/drop_caches")  # so that its memory is read from the disk
    assert guest.recall() == note
    assert guest.ask("ballast.count(b'x')") == 24 << 20


@pytest.mark.soak
def test_what_standby_leaves_unsaved_is_in_the_next_capture(new_guest):
    guest = new_guest(metadata=IDLE)
    guest.dirty(24)
    note = guest.remember()
    wait_standby(guest)
    checkpoint = guest.history.checkpoint()
    guest.remember()
    guest.history.rollback(checkpoint)
    assert guest.recall() == note
    assert guest.ask("ballast.count(b'x')") == 24 << 20


@pytest.mark.soak
def test_an_open_call_keeps_it_awake(new_guest):
    guest = new_guest(metadata=IDLE)
    handle = guest.sandbox.commands.run("sleep 3; echo slept", background=True, timeout=PATIENCE_S)
    assert handle.wait().stdout == "slept\n"


@pytest.mark.soak
def test_one_in_standby_is_saved_restored_and_ended_like_any_other(new_guest):
    guest = new_guest(metadata=IDLE)
    note = guest.remember()
    wait_standby(guest)
    checkpoint = guest.history.checkpoint()
    guest.remember()
    wait_standby(guest)
    guest.history.rollback(checkpoint)
    wait_standby(guest)
    guest.sandbox.pause()
    guest.resume()
    assert guest.recall() == note

    guest.sandbox.set_timeout(3)
    wait_for(lambda: not guest.sandbox.is_running(), "the deadline to pass", PATIENCE_S)
