"""Snapshots, which serve as templates."""

import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox, SandboxException, Template

from functional.support import PATIENCE_S, output
from snapshots.guest import HOUR_S, NOTE
from snapshots.support import call, details, snapshot_ids

pytestmark = pytest.mark.snapshots


def test_a_name_and_an_id_each_create_and_delete(guest):
    note = guest.remember()
    for delete_by_name in (True, False):
        snapshot = guest.sandbox.create_snapshot(name="base-1")
        assert (snapshot.names, snapshot_ids()) == (["base-1:default"], [snapshot.snapshot_id])
        assert Template.exists("base-1")
        made = guest.spawn(snapshot.snapshot_id if delete_by_name else "base-1")

        doomed = "base-1" if delete_by_name else snapshot.snapshot_id
        assert Sandbox.delete_snapshot(doomed) is True
        assert Sandbox.delete_snapshot(doomed) is False

        assert (snapshot_ids(), Template.exists("base-1")) == ([], False)
        with pytest.raises(SandboxException, match="404.*base-1.*does not exist"):
            Sandbox.create("base-1")
        assert made.recall() == guest.recall() == note


def test_a_snapshot_is_fixed_until_its_name_is_used_again(new_guest):
    guest = new_guest(envs={"KEPT": "parent's", "REPLACED": "parent's"}, metadata={"of": "parent"})
    first = guest.remember()
    guest.sandbox.create_snapshot(name="Work")
    second = guest.remember()

    early = guest.spawn("work", envs={"REPLACED": "own"})
    assert early.recall() == first
    told = output(early.sandbox, "echo $KEPT $REPLACED $E2B_SANDBOX_ID")
    assert told == f"parent's own {early.id}\n"
    assert (early.details()["alias"], early.sandbox.get_info().metadata) == ("work", {})

    guest.sandbox.create_snapshot(name="work")
    assert snapshot_ids() == ["work:default"]
    assert guest.spawn("work").recall() == second
    early.remember()
    early.history.rollback(0)
    assert early.recall() == first


def test_private_ports_stay_private_unless_a_create_opens_them(rig, owner):
    private = {"allow_public_traffic": False, "mask_request_host": "localhost:${PORT}"}
    Sandbox.create(network=private).create_snapshot(name="private")
    for network, is_public in [(None, False), ({"allow_public_traffic": True}, True)]:
        made = Sandbox.create("private", network=network)
        told = details(rig, made)["network"]
        assert (told["allowPublicTraffic"], not made.traffic_access_token) == (is_public, is_public)
        assert told["maskRequestHost"] == "localhost:${PORT}"


def test_snapshots_are_listed_newest_first_in_pages(rig, owner):
    one, other = Sandbox.create(), Sandbox.create()
    one.pause()
    unnamed = one.create_snapshot()
    tagged = [one.create_snapshot(name=f"tree:{tag}").snapshot_id for tag in ("v1.0", "v2")]
    last = other.create_snapshot(name="leaf").snapshot_id

    assert (unnamed.names, tagged) == ([], ["tree:v1.0", "tree:v2"])
    assert snapshot_ids(limit=3) == [last, *tagged[::-1], unnamed.snapshot_id]
    assert snapshot_ids(sandbox_id=other.sandbox_id) == [last]
    assert snapshot_ids(name="tree") == tagged[::-1]
    assert snapshot_ids(name="tree:v2") == ["tree:v2"]
    assert one.get_info().state == "paused"
    assert output(Sandbox.create(unnamed.snapshot_id), "echo ran") == "ran\n"


@pytest.mark.soak
def test_a_snapshot_of_the_disk_boots(rig, guest):
    note = guest.remember()
    snapshot = guest.sandbox.create_snapshot(mode="filesystem")
    _, (listed,) = call(rig, guest.sandbox, "GET", "/snapshots")
    assert (listed["memory"], listed["diskSynced"]) == (False, True)

    made = guest.spawn(snapshot.snapshot_id)

    assert (made.sandbox.files.read(NOTE), made.sandbox.commands.list()) == (note, [])
    assert guest.recall() == note


def check_commands_and_files(sandbox: Sandbox) -> None:
    content = random.randbytes(100_000)
    sandbox.files.write("probe", content)
    assert output(sandbox, "sha256sum <probe").split()[0] == hashlib.sha256(content).hexdigest()
    assert sandbox.files.read("probe", format="bytes") == content


@pytest.mark.parametrize("count", [2, pytest.param(10, marks=pytest.mark.soak)])
def test_snapshots_under_traffic_disturb_no_call(owner, count):
    source = Sandbox.create(timeout=HOUR_S)
    done, uploading, sent = threading.Event(), threading.Event(), hashlib.sha256()

    def chunks():
        while not done.wait(0.05):
            chunk = random.randbytes(16384)
            sent.update(chunk)
            yield chunk
            uploading.set()

    def run_commands() -> int:
        runs = 0
        while not done.is_set():
            runs += 1
            assert output(source, f"echo {runs}") == f"{runs}\n"
            assert source.commands.run("sleep 600", background=True).kill()
        return runs

    with ThreadPoolExecutor() as pool:
        upload = pool.submit(source.files.write, "upload", chunks(), request_timeout=HOUR_S)
        commands = pool.submit(run_commands)
        try:
            assert uploading.wait(PATIENCE_S)
            snapshots = [source.create_snapshot().snapshot_id for _ in range(count)]
        finally:
            done.set()
        upload.result(PATIENCE_S)
        assert commands.result(PATIENCE_S) > 0

    assert output(source, "sha256sum <upload").split()[0] == sent.hexdigest()
    check_commands_and_files(source)
    for snapshot in snapshots:
        with Sandbox.create(snapshot) as made:
            check_commands_and_files(made)
