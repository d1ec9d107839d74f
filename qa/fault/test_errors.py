"""A full disk, a failing disk and failing allocations give errors, and service then returns."""

import resource

import pytest
from e2b import Sandbox, Secret, Template, Volume

from fault.ledger import Ledger, UnacknowledgedError
from functional import host
from functional.support import OWN, PATIENCE_S, new_key
from rig import wait_for
from snapshots import stored
from templates import images
from templates.support import build, own_team

pytestmark = [pytest.mark.hostile, pytest.mark.soak]


@pytest.fixture(scope="module")
def ledger(rig):
    return Ledger(rig)


def await_refusal(ledger, cause):
    def is_refused():
        return any(cause in refusal for refusal in ledger.client.refusals)

    wait_for(is_refused, f"a refusal that says {cause!r}", PATIENCE_S)


def check_service_returns(rig, ledger):
    def works():
        try:
            ledger.advance()
        except UnacknowledgedError:
            return False
        return True

    rig.wait_ready()
    ledger.check()
    wait_for(works, "every kind of change to work again", PATIENCE_S, 2)
    ledger.check()
    ledger.client.refusals.clear()


def test_a_disk_that_is_full_to_the_last_block(rig, ledger):
    with ledger.busy():
        stored.fill_disk(rig, 64)
        try:
            for _ in range(5):  # what fails gives its room back
                rig.shell(f"cat /dev/zero >>{stored.BALLAST} 2>/dev/null; sleep 2", PATIENCE_S)
            await_refusal(ledger, "short of disk space")
            await_refusal(ledger, "the state database: the data disk is full")
        finally:
            stored.empty_disk(rig)
    check_service_returns(rig, ledger)


def one_of_each(rig, team):
    """Gives the path of each, the smallest first."""
    Secret.create("doomed", "value")
    images.store(rig, team.key, "doomed", images.assemble(images.layer(images.file("a"))))
    build(Template().from_template("base"), "doomed")
    sandbox = Sandbox.create(timeout=3600)
    snapshot = sandbox.create_snapshot(request_timeout=PATIENCE_S)
    sandbox.pause(request_timeout=PATIENCE_S)
    return [
        "/secrets/doomed",
        f"/volumes/{Volume.create('doomed').volume_id}",
        f"{OWN}/images/doomed",
        f"/sandboxes/{sandbox.sandbox_id}",
        f"/templates/{snapshot.snapshot_id}",
        "/templates/doomed",
    ]


def test_on_a_full_disk_keys_are_revoked_and_what_is_stored_is_deleted(rig, monkeypatch):
    def is_full():
        rig.shell(f"cat /dev/zero >>{stored.BALLAST} 2>/dev/null; true", PATIENCE_S)
        status, reply = rig.request("POST", f"{OWN}/keys", {"name": "more", "team": team.name})
        return status == 429 and "the data disk is full" in reply["message"]

    def reserve_kib():
        return int(rig.shell("du -ck /data/reserve.* | tail -1 | cut -f1"))

    with own_team(rig) as team:
        monkeypatch.setenv("E2B_API_KEY", team.key)
        leaked = new_key(rig, team.name)
        doomed = [(f"{OWN}/keys/{leaked['keyID']}", rig.key)]
        doomed += [(path, team.key) for path in one_of_each(rig, team)]
        stored.fill_disk(rig, 16)
        try:
            for path, key in doomed:
                wait_for(is_full, "the disk to be full", PATIENCE_S)
                assert rig.request("DELETE", path, key=key) == (204, None), path
            assert rig.request("GET", f"{OWN}/whoami", key=leaked["key"])[0] == 401
        finally:
            stored.empty_disk(rig)
    assert reserve_kib() >= 32 << 10


def test_a_disk_that_refuses_every_write(rig, ledger):
    """QEMU reports an I/O error for a write that is past its limit on the size of files."""
    qemu = int((rig.folder / "qemu.pid").read_text())
    usual, since = resource.prlimit(qemu, resource.RLIMIT_FSIZE), len(rig.console())
    with ledger.busy():
        resource.prlimit(qemu, resource.RLIMIT_FSIZE, (1 << 20, usual[1]))
        try:
            await_refusal(ledger, "I/O error")
            rig.wait_console("init: the data disk has failed", start=since)
            rig.wait_console("the data disk .* gives I/O errors; trying it", start=since)
        finally:
            resource.prlimit(qemu, resource.RLIMIT_FSIZE, usual)
        rig.wait_ready()
    check_service_returns(rig, ledger)


STARVE = """
    cd /proc/sys/vm; ratio=$(cat overcommit_ratio); mode=$(cat overcommit_memory)
    mkfifo /run/never; exec 9<>/run/never; rm /run/never
    echo 1 >overcommit_ratio; echo 2 >overcommit_memory
    read -t 15 <&9
    echo $mode >overcommit_memory; echo $ratio >overcommit_ratio
"""


def test_allocations_that_all_fail(rig, ledger):
    """Under strict accounting with next to no allowance, the kernel refuses every new mapping."""
    start = len(rig.console())
    with ledger.busy():
        rig.shell(STARVE, PATIENCE_S)
    assert "Kernel panic" not in rig.console()[start:]
    assert ledger.client.refusals
    check_service_returns(rig, ledger)
    host.settled_holdings(rig)
