"""The commands of `redoubt` that save and restore."""

import json

import pytest
from e2b import Sandbox

from functional.support import OWN, redoubt, redoubt_ok
from snapshots.support import details

pytestmark = [pytest.mark.snapshots, pytest.mark.usefixtures("owner")]


def word(*arguments: str) -> str:
    (only,) = redoubt_ok(*arguments).split()
    return only


def expect_failure(cause: str, *arguments: str) -> None:
    done = redoubt(*arguments)
    assert (done.returncode, cause in done.stderr) == (1, True), done


def test_pause_resume_and_snapshot(rig):
    made = word("create", "--auto-pause", "--auto-resume", "--standby", "1h")
    sandbox = Sandbox.connect(made)
    info = details(rig, sandbox)
    assert info["lifecycle"] == {"onTimeout": "pause", "autoResume": True}
    assert info["metadata"] == {"redoubt.standby": "3600"}
    sandbox.files.write("note", "kept")

    assert word("snapshot", made, "ready") == "ready:default"
    assert word("snapshot", "ls", "-q") == "ready:default"
    assert redoubt_ok("run", "--template", "ready", "cat", "note") == "kept"
    redoubt_ok("snapshot", "rm", "ready")
    expect_failure("not found", "snapshot", "rm", "ready")

    expect_failure("already running", "resume", made)
    redoubt_ok("pause", made)
    assert "paused" in redoubt_ok("ls")
    expect_failure("already paused", "pause", made)
    redoubt_ok("resume", made, "--timeout", "1h")
    assert details(rig, sandbox)["state"] == "running"
    redoubt_ok("pause", "--disk-only", made)
    assert details(rig, sandbox)["memory"] is False


def test_checkpoint_history_rollback_and_fork(rig, owner):
    made = word("create", "--checkpoints", "5")
    files = Sandbox.connect(made).files
    files.write("note", "first")
    assert word("checkpoint", made, "clean \x1b[31m") == "1"
    redoubt_ok("exec", made, "rm", "note")
    redoubt_ok("rollback", made)
    assert files.read("note") == "first"
    redoubt_ok("rollback", made, "1")
    files.write("note", "second")
    assert word("checkpoint", made) == "3"

    table = redoubt_ok("history", made)
    rows = table.splitlines()[1:]
    assert [row[:6].rstrip() for row in rows] == ["0", "1", "|- 2", "`- 3 *"]
    assert "before: " in rows[2] and "rm note" in rows[2] and "\x1b" not in table
    redoubt_ok("checkpoint", "rm", made, "2")
    listed = json.loads(redoubt_ok("history", made, "--json"))
    assert [each["number"] for each in listed] == [0, 1, 3]
    expect_failure("no checkpoint 2", "rollback", made, "2")

    assert Sandbox.connect(word("fork", made, "--from", "1")).files.read("note") == "first"
    rig.request("PATCH", f"{OWN}/teams/{owner.name}", {"quota": {"sandboxes": 3}})
    done = redoubt("fork", made, "--count", "2")
    assert (done.returncode, "1 of the forks did not start" in done.stderr) == (1, True)
    assert Sandbox.connect(done.stdout.strip()).files.read("note") == "second"
