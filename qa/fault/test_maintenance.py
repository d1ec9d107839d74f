"""steward, or the supervisor that runs it, is killed in the middle of its work."""

import contextlib
import subprocess
from collections.abc import Iterator

import pytest
from e2b import Sandbox

from appliance.installing import key_file
from functional import host
from functional.support import CLI, OWN, PATIENCE_S, listed_ids, output, redoubt, redoubt_ok
from rig import Rig, wait_for
from rig.appliance import TESTING_SETTINGS, WITH_INTERPRETER

pytestmark = [pytest.mark.hostile, pytest.mark.soak]


@contextlib.contextmanager
def held_backup(rig: Rig, tmp_path) -> Iterator[str]:
    """Gives the pid of its steward, which is stopped. The backup must then fail."""
    catch = """(until pid=$(pgrep -f '^/usr/bin/steward backup'); do usleep 10000; done
        kill -STOP $pid; touch /run/caught) >/dev/null 2>&1 &"""
    rig.shell(f"rm -f /run/caught; {catch}")
    with subprocess.Popen([CLI, "backup", tmp_path / "cut"]) as client:
        try:
            wait_for(lambda: rig.shell("ls /run/caught || true"), "the backup", PATIENCE_S)
            [pid] = host.stewards(rig, "backup")
            yield pid
            assert client.wait(PATIENCE_S) == 1
        finally:
            client.kill()
    assert not (tmp_path / "cut").exists()


@pytest.mark.parametrize("killed", ["steward", "supervisor"])
def test_a_backup_that_is_killed_leaves_nothing_and_the_next_works(rig, tmp_path, killed):
    with Sandbox.create(timeout=3600) as witness:
        witness.create_snapshot(request_timeout=PATIENCE_S)  # so that a backup takes a while
        with held_backup(rig, tmp_path) as steward:
            if killed == "steward":
                rig.shell(f"kill -9 {steward}")
            else:
                host.crash(rig, "supervisor")

        assert not host.stewards(rig, "backup")
        assert "backup" not in rig.shell("ls /data").split()
        assert output(witness, "echo alive") == "alive\n"
        for snapshot in rig.request("GET", "/snapshots")[1]:
            assert Sandbox.delete_snapshot(snapshot["snapshotID"])
        redoubt_ok("backup", tmp_path / "whole")


def test_a_restore_is_carried_through_by_the_next_supervisor(rig, tmp_path):
    """Or else it would go on serving, and some later boot would undo all that it acknowledged."""
    key = key_file(tmp_path, rig.wait_console(r"shown only this once: ([\d-]{55})")[1])
    redoubt_ok("backup", tmp_path / "backup")
    assert rig.request("POST", f"{OWN}/teams", {"name": "since"})[0] == 201
    start = len(rig.console())
    rig.shell(
        "pid=$(pidof supervisor)\n"
        "(until [ -e /data/restore ]; do usleep 10000; done; kill -9 $pid) >/dev/null 2>&1 &"
    )

    redoubt("restore", "--yes", "--recovery-key-file", key, tmp_path / "backup")

    rig.wait_console("the last supervisor left maintenance that needs a restart", start=start)
    rig.wait_console("the backup is restored", start=start)
    rig.wait_ready()
    assert "since" not in [team["name"] for team in rig.request("GET", f"{OWN}/teams")[1]]
    assert listed_ids(rig.key) == []
    rig.cut_power()  # the next test boots a machine of its own


def test_the_interpreter_is_unpacked_although_its_first_try_is_killed(private_rig):
    private_rig.configure({**TESTING_SETTINGS, **WITH_INTERPRETER})
    private_rig.start()
    private_rig.wait_ready()
    [pid] = host.stewards(private_rig, "interpreter")
    private_rig.shell(f"kill -9 {pid}")

    private_rig.wait_console("the code interpreter was not unpacked; trying again in 10 s")
    wait_for(
        lambda: len(private_rig.shell("ls /data/images").split()) == 2,
        "its image",
        5 * PATIENCE_S,
        2,
    )
