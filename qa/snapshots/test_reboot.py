"""Power cuts and shutdowns, on an appliance of their own."""

import time
from collections.abc import Iterator

import pytest
from e2b import Sandbox, SandboxException

from functional.support import PATIENCE_S, listed_ids, redoubt_ok
from pointing import point_at
from rig import Rig, wait_for
from rig.appliance import TESTING_SETTINGS
from snapshots import stored
from snapshots.guest import NOTE
from snapshots.support import check_clock, details, snapshot_ids

pytestmark = [pytest.mark.snapshots, pytest.mark.soak]


def boot(rig: Rig) -> None:
    rig.start()
    rig.wait_ready()


@pytest.fixture(scope="module")
def appliance() -> None:
    """In place of the session's, which cannot ask for this module's rig."""


@pytest.fixture(scope="module")
def rig(module_rig: Rig) -> Iterator[Rig]:
    module_rig.configure(TESTING_SETTINGS)
    boot(module_rig)
    with pytest.MonkeyPatch.context() as patch:
        point_at(module_rig, patch)
        yield module_rig


def test_a_power_cut_loses_nothing_that_was_acknowledged(rig, owner, new_guest):
    guest, disk_only = new_guest(), Sandbox.create(timeout=3600)
    early = guest.remember()
    guest.history.checkpoint()
    guest.sandbox.create_snapshot(name="kept")
    Sandbox.delete_snapshot(guest.sandbox.create_snapshot(name="deleted").snapshot_id)
    disk_only.files.write("note", "unsynced")
    disk_only.pause(keep_memory=False)
    killed, _running = guest.fork(2)
    killed.sandbox.pause()
    killed.sandbox.kill()
    guest.dirty(16)
    late = guest.remember()

    guest.sandbox.pause()
    rig.cut_power()
    paused_at = time.monotonic()
    boot(rig)
    time.sleep(max(0, paused_at + 30 - time.monotonic()))

    assert set(listed_ids(owner.key)) == {guest.id, disk_only.sandbox_id}
    assert (snapshot_ids(), len(stored.saved_folders(rig))) == (["kept:default"], 3)
    guest.resume()
    check_clock(rig, guest.sandbox)
    assert (guest.recall(), guest.ask("ballast.count(b'x')")) == (late, 16 << 20)
    made = guest.spawn("kept")
    check_clock(rig, made.sandbox)
    assert made.recall() == early
    assert disk_only.connect().files.read("note") == "unsynced"

    # Checkpoints are never flushed. Its history starts again from the pause.
    assert list(guest.history.entries()) == [0]
    guest.remember()
    guest.history.rollback(0)
    assert guest.recall() == late


def test_a_history_that_begins_with_a_resume_from_disk_has_no_memory(rig, guest):
    note = guest.remember()
    guest.sandbox.pause()
    rig.cut_power()
    boot(rig)
    assert list(guest.history.entries()) == [0]

    guest.resume(on_resume="reboot")

    root = stored.checkpoint_folder(guest.id, 0)
    assert rig.shell(f"ls {root}").split() == ["disk", "manifest"]
    guest.history.rollback(0)
    assert guest.sandbox.files.read(NOTE) == note


def test_a_shutdown_pauses_the_sandboxes_of_a_team_that_asks(rig, owner, new_team, new_guest):
    redoubt_ok("team", "set", owner.name, "--on-shutdown", "pause", env=rig.env())
    other = new_team()
    Sandbox.create(timeout=3600, api_key=other.key)
    guest, brief = new_guest(), Sandbox.create()
    lasting = Sandbox.create(lifecycle={"on_timeout": "pause"})
    note, deadline = guest.remember(), guest.details()["endAt"]
    with stored.watching_saved(rig) as added:
        guest.sandbox.create_snapshot(name="rotten", mode="filesystem")
    # As the medium would: behind the supervisor's back, with the time of change put back.
    rig.shell(f"touch -r {added[0]}/disk /run/changed")
    stored.flip_byte(rig, f"{added[0]}/disk")
    rig.shell(f"touch -r /run/changed {added[0]}/disk")
    for sandbox in (brief, lasting):
        sandbox.set_timeout(20)

    rig.stop()
    boot(rig)

    assert listed_ids(other.key) == []
    paused = guest.details()
    assert (paused["state"], paused["expiresAt"]) == ("paused", deadline)
    guest.resume()
    assert (guest.recall(), guest.details()["expiresAt"]) == (note, None)
    wait_for(lambda: brief.sandbox_id not in listed_ids(owner.key), "its deadline", PATIENCE_S)
    paused = details(rig, lasting)
    assert (paused["state"], paused["expiresAt"]) == ("paused", None)
    with pytest.raises(SandboxException, match="rotten.*damaged"):
        Sandbox.create("rotten")
