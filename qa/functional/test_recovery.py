"""Services and guests that die. What survives goes on, and nobody is told of a false success."""

import subprocess

import pytest
from connectrpc.errors import ConnectError
from e2b import CommandExitException, Sandbox, SandboxException, SandboxNotFoundException

from functional import host
from functional.support import CLI, PATIENCE_S, listed_ids, output, read_until
from rig import wait_for

pytestmark = pytest.mark.sdk


def expect_broken(handle) -> None:
    with pytest.raises((SandboxException, ConnectError)) as failure:
        handle.wait()
    assert not isinstance(failure.value, CommandExitException), "an exit status was invented"


@pytest.mark.parametrize("program", ["supervisor", "api"])
def test_a_background_command_survives_the_crash_of(program, rig, sandbox, folder, new_sandbox):
    script = f'mkfifo {folder}/gate; echo waiting; read word <{folder}/gate; echo "got $word"'
    handle = sandbox.commands.run(script, background=True, timeout=0)
    read_until(handle, "waiting")
    before = sandbox.get_info()

    host.crash(rig, program)

    assert sandbox.get_info() == before
    again = Sandbox.connect(sandbox.sandbox_id).commands.connect(handle.pid, timeout=PATIENCE_S)
    output(sandbox, f"echo through >{folder}/gate")
    assert again.wait().stdout == "got through\n"
    assert output(new_sandbox(), "echo new") == "new\n"


def test_a_stream_and_a_deadline_outlast_the_supervisor(rig, sandbox, team):
    handle = sandbox.commands.run("cat", stdin=True, background=True, timeout=PATIENCE_S)
    doomed = Sandbox.create(timeout=4, api_key=team.key)

    host.crash(rig, "supervisor")

    handle.send_stdin("still here")
    handle.close_stdin()
    assert handle.wait().stdout == "still here"
    wait_for(lambda: not doomed.is_running(), "the deadline to pass", PATIENCE_S)


def test_a_cut_stream_is_an_error(rig, sandbox):
    views = [Sandbox.connect(sandbox.sandbox_id, http_version=each) for each in ("1.1", "2")]
    handles = [view.commands.run("sleep 600", background=True, timeout=0) for view in views]
    command = [CLI, "exec", "-n", sandbox.sandbox_id, "sh", "-c", "echo on; exec sleep 600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cli:
        assert cli.stdout.readline() == b"on\n"
        host.crash(rig, "api")
        assert cli.wait(PATIENCE_S) == 125
        assert b"stream was cut" in cli.stderr.read()
    for handle in handles:
        expect_broken(handle)
    for process in sandbox.commands.list():
        if "sleep 600" in process.args[-1]:
            sandbox.commands.kill(process.pid)


def test_killing_a_sandbox_fails_its_waiting_commands(new_sandbox, http_version):
    doomed = new_sandbox(http_version=http_version)
    handle = doomed.commands.run("sleep 600", background=True, timeout=PATIENCE_S)
    doomed.kill()
    expect_broken(handle)


def expect_dead(rig, team, dead: Sandbox, cause: str) -> None:
    wait_for(lambda: listed_ids(team.key) == [], "the sandbox to leave the list", 60)
    assert not dead.is_running()
    with pytest.raises(SandboxNotFoundException):
        dead.connect()
    status, reply = rig.request("GET", f"/v2/sandboxes/{dead.sandbox_id}/logs", key=team.key)
    assert status == 200
    assert reply["logs"][-1]["level"] == "error"
    assert cause in reply["logs"][-1]["message"]


def test_a_guest_whose_kernel_crashes_is_reported_dead(rig, team):
    doomed = Sandbox.create(api_key=team.key)
    script = "read; echo c >/proc/sysrq-trigger"
    handle = doomed.commands.run(script, user="root", stdin=True, background=True, timeout=0)
    try:
        handle.close_stdin()
    except SandboxException:
        assert not doomed.is_running()  # it crashed before it could answer
    expect_broken(handle)
    expect_dead(rig, team, doomed, "kernel")


def test_a_guest_whose_vmm_is_killed_is_reported_dead(rig, team):
    doomed = Sandbox.create(api_key=team.key)
    handle = doomed.commands.run("sleep 600", background=True, timeout=0)
    rig.shell(f"kill -9 {host.vmm_pid(rig, doomed.sandbox_id)}")
    expect_broken(handle)
    expect_dead(rig, team, doomed, "vmm")
