"""Full disks, damaged files, races and a supervisor that dies."""

import contextlib
import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from e2b import Sandbox, SandboxException

from functional import host
from functional.support import OWN, PATIENCE_S, listed_ids, output
from rig import wait_for
from snapshots import stored
from snapshots.guest import NOTE
from snapshots.support import call, events, snapshot_ids, used_disk_mib

pytestmark = pytest.mark.snapshots

SYS_POLL = 7
CHECKPOINTS = OWN + "/sandboxes/{}/checkpoints"
CAPTURES = {
    "checkpoint": (CHECKPOINTS, {}),
    "snapshot": ("/sandboxes/{}/snapshots", {"name": "kept"}),
    "pause": ("/sandboxes/{}/pause", {}),
    "fork": ("/sandboxes/{}/fork", {"timeout": 3600}),
}


@pytest.fixture
def fill_disk(rig, owner) -> Iterator[Callable[[int], None]]:
    yield lambda leaving_mib: stored.fill_disk(rig, leaving_mib)
    stored.empty_disk(rig)


@contextlib.contextmanager
def held_request(guest, path: str, body: dict) -> Iterator[Future]:
    """Runs the block while the supervisor, which has admitted the request, waits for the vmm."""
    rig, pid = guest.rig, host.vmm_pid(guest.rig, guest.id)
    waiting = f"cat /proc/$(pidof supervisor)/task/*/syscall | grep -c '^{SYS_POLL} ' || true"
    wait_for(lambda: not int(rig.shell(waiting)), "the supervisor to be idle", PATIENCE_S)
    with ThreadPoolExecutor() as pool:
        rig.shell(f"kill -STOP {pid}")
        try:
            reply = pool.submit(call, rig, guest.sandbox, "POST", path, body)
            wait_for(lambda: int(rig.shell(waiting)), "the request to be admitted", 60)
            yield reply
        finally:
            rig.shell(f"kill -CONT {pid}")


def test_no_capture_begins_on_a_disk_that_is_nearly_full(rig, new_guest, fill_disk):
    guest = new_guest(lifecycle={"on_timeout": "pause"})
    note = guest.remember()
    fill_disk(1024)

    for path, body in CAPTURES.values():
        status, reply = call(rig, guest.sandbox, "POST", path, body)
        assert (status, "short of disk space" in reply["message"]) == (429, True)
    guest.sandbox.set_timeout(0)
    wait_for(lambda: "short of disk" in events(rig, guest.sandbox)[-1], "a pause", PATIENCE_S)
    assert guest.recall() == note


@pytest.mark.parametrize(
    "captures",
    [["snapshot"], pytest.param(["checkpoint", "pause", "fork"], marks=pytest.mark.soak)],
    ids=["snapshot", "others"],
)
def test_a_capture_that_fills_the_disk_loses_nothing(rig, owner, guest, fill_disk, captures):
    early = guest.remember()
    guest.sandbox.create_snapshot(name="kept")
    late = guest.remember()
    guest.dirty(32)

    for capture in captures:
        host.settled_holdings(rig)
        with held_request(guest, *CAPTURES[capture]) as reply:
            fill_disk(16)
        status, refusal = reply.result()
        assert (status, "disk is full" in refusal["message"]) == (429, True), refusal
        assert guest.recall() == late
        stored.empty_disk(rig)

    assert (listed_ids(owner.key), snapshot_ids()) == ([guest.id], ["kept:default"])
    assert list(guest.history.entries()) == [0]
    assert guest.spawn("kept").recall() == early
    (fork,) = guest.fork()  # which needs the pages that the failed captures had taken
    assert (fork.recall(), fork.ask("ballast.count(b'x')")) == (late, 32 << 20)
    assert output(guest.sandbox, "sync; cat /sys/fs/ext4/vda/errors_count") == "0\n"


def test_a_damaged_snapshot_is_refused_by_name(rig, owner, guest):
    note = guest.remember()
    with stored.watching_saved(rig) as added:
        guest.sandbox.create_snapshot(name="fragile")
    (folder,) = added
    guest.sandbox.kill()

    def expect_refusal(cause: str) -> None:
        with pytest.raises(SandboxException, match=f"fragile.*damaged.*{cause}"):
            Sandbox.create("fragile")
        assert listed_ids(owner.key) == []

    for name in ("manifest", "disk", "state", "memory.1"):
        stored.flip_byte(rig, f"{folder}/{name}")
        expect_refusal(name)
        stored.flip_byte(rig, f"{folder}/{name}")
    with guest.spawn("fragile").sandbox as mended:
        assert guest.copy(mended).recall() == note
    rig.shell(f"truncate -s 8192 {folder}/memory.1")
    expect_refusal("memory.1")
    rig.shell(f"rm {folder}/checksums")
    expect_refusal("checksums")
    assert Sandbox.delete_snapshot("fragile")


@pytest.mark.soak
def test_a_pause_whose_memory_is_damaged_starts_only_from_its_disk(rig, guest):
    note = guest.remember()
    with stored.watching_saved(rig) as added:
        guest.sandbox.pause()
    stored.flip_byte(rig, f"{added[0]}/memory.1")

    for request in (guest.resume, guest.fork, guest.sandbox.create_snapshot):
        with pytest.raises(SandboxException, match=f"{guest.id}.*damaged.*memory.1"):
            request()
    assert (guest.details()["state"], snapshot_ids()) == ("paused", [])

    guest.resume(on_resume="reboot")
    assert guest.sandbox.files.read(NOTE) == note


def race(guest, requests: list[tuple]) -> list[tuple]:
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda each: call(guest.rig, guest.sandbox, *each), requests))


def test_calls_that_race_act_in_one_order(rig, owner, guest):
    pause = ("POST", "/sandboxes/{}/pause", {})
    connect = ("POST", "/sandboxes/{}/connect", {"timeout": 3600})
    checkpoint = ("POST", CHECKPOINTS, {})
    note = guest.remember()

    race(guest, [checkpoint] * 4)
    entries = guest.history.entries()
    assert [entry["parent"] for entry in entries.values()] == [None, 0, 1, 2, 3]
    assert sorted(status for status, _ in race(guest, [pause] * 3)) == [204, 409, 409]
    assert sorted(status for status, _ in race(guest, [connect] * 3)) == [200, 200, 201]

    rollback = ("POST", f"{CHECKPOINTS}/2/rollback", {})
    requests = [pause, connect, checkpoint, rollback, pause, connect, rollback, checkpoint]
    logged = len(events(rig, guest.sandbox))
    statuses = [status for status, _ in race(guest, requests)]
    order = [event.split(":")[0] for event in events(rig, guest.sandbox)[logged:]]
    for request, success, event in [
        (pause, 204, "sandbox.paused"),
        (connect, 201, "sandbox.resumed"),
        (checkpoint, 201, "sandbox.checkpoint"),
        (rollback, 204, "sandbox.rollback"),
    ]:
        answers = [
            status for each, status in zip(requests, statuses, strict=True) if each == request
        ]
        assert set(answers) <= {success, 200 if request == connect else 409}
        assert order.count(event) == answers.count(success)
    for event, following in zip(order, order[1:], strict=False):
        assert (event == "sandbox.paused") == (following == "sandbox.resumed")
    guest.resume()
    assert guest.recall() == note

    fork, kill = ("POST", *CAPTURES["fork"]), ("DELETE", "/sandboxes/{}")
    forked, _, killed, _ = race(guest, [fork, pause, kill, connect])
    assert killed[0] == 204 and forked[0] in (201, 404)
    forks = [each["sandbox"]["sandboxID"] for each in forked[1]] if forked[0] == 201 else []
    assert listed_ids(owner.key) == forks


def test_a_stream_of_calls_does_not_put_off_the_deadline(rig, owner):
    sandbox = Sandbox.create()

    def keep_busy(_) -> int:
        """Gives the first status that is not a success."""
        while (status := call(rig, sandbox, "POST", CHECKPOINTS, {})[0]) == 201:
            pass
        return status

    sandbox.set_timeout(2)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(keep_busy, range(3))) == [404] * 3
    assert events(rig, sandbox)[-1] == "sandbox.ended: its timeout passed"


def test_saved_state_outlasts_the_supervisor(rig, owner, new_guest):
    guest = new_guest(metadata={"redoubt.standby": "1"})
    early = guest.remember()
    checkpoint = guest.history.checkpoint()
    guest.sandbox.create_snapshot(name="kept")
    (paused,) = guest.fork()
    its_checkpoint, its_note = paused.history.checkpoint(), paused.remember()
    deleted = paused.history.checkpoint()
    paused.sandbox.pause()
    paused.history.delete(deleted)
    late = guest.remember()
    wait_for(lambda: guest.details()["standby"], "standby", PATIENCE_S)
    before = guest.history.entries(), used_disk_mib(rig, owner)

    host.crash(rig, "supervisor")

    assert (guest.history.entries(), used_disk_mib(rig, owner)) == before
    assert guest.fork()[0].recall() == late
    guest.history.rollback(checkpoint)
    assert guest.recall() == guest.spawn("kept").recall() == early
    assert paused.history.entries()[its_checkpoint]["head"]
    paused.resume()
    assert paused.recall() == its_note
    paused.history.rollback(its_checkpoint)
    assert paused.recall() == early


@pytest.mark.soak
def test_a_supervisor_that_dies_in_a_request_leaves_the_sandbox_running(rig, owner, guest):
    guest.remember()
    rollback = (f"{CHECKPOINTS}/{guest.history.checkpoint()}/rollback", {})
    guest.dirty(16)
    before = stored.saved_folders(rig)

    for path, body in [*CAPTURES.values(), rollback]:
        note = guest.remember()
        host.settled_holdings(rig)
        with held_request(guest, path, body) as reply:
            rig.shell("kill -9 $(pidof supervisor)")
        assert reply.result()[0] == 503
        rig.wait_ready()
        assert guest.recall() == note
        assert (listed_ids(owner.key), snapshot_ids()) == ([guest.id], [])

    assert stored.saved_folders(rig) == before
    (fork,) = guest.fork()
    assert (fork.recall(), fork.ask("ballast.count(b'x')")) == (note, 16 << 20)


@pytest.mark.soak
def test_a_supervisor_may_die_at_any_moment(rig, guest):
    note = guest.remember()
    guest.dirty(8)
    requests = [
        (f"{CHECKPOINTS}/{guest.history.checkpoint()}/rollback", {}),
        CAPTURES["checkpoint"],
        CAPTURES["snapshot"],
        CAPTURES["pause"],
        ("/sandboxes/{}/connect", {"timeout": 3600}),
    ]

    def keep_busy(crashed: threading.Event) -> None:
        for path, body in itertools.cycle(requests):
            status, reply = call(rig, guest.sandbox, "POST", path, body)
            assert status in (200, 201, 204, 503), reply
            if status == 503 or crashed.is_set():
                return

    with ThreadPoolExecutor() as pool:
        for _ in range(5):
            crashed = threading.Event()
            busy = pool.submit(keep_busy, crashed)
            try:
                time.sleep(random.random())
                host.crash(rig, "supervisor")
            finally:
                crashed.set()
            busy.result(PATIENCE_S)
            guest.resume()
            assert (guest.recall(), guest.ask("ballast.count(b'x')")) == (note, 8 << 20)

    assert guest.fork()[0].recall() == note
    for snapshot in snapshot_ids():
        assert guest.spawn(snapshot).recall() == note
