"""Pi's extension and OpenCode's plugin: the agent is on this machine, and its tools are not."""

import re
from urllib.parse import urlsplit

import pytest

from agents import sample
from agents.drivers import OpenCode, Pi
from agents.enclosure import Enclosure
from agents.model import Call, Model, steps
from agents.sample import BROKEN, FIXED, KEY, RUN_TEST
from functional.support import redoubt_ok, unique
from functional.terminal import on_terminal

pytestmark = [pytest.mark.agents, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module", params=[Pi, OpenCode], ids=lambda kind: kind.name)
def installed(request, rig, module_owner, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Enclosure() as enclosure, Model(steps(), enclosure.bind()) as model:
        enclosure.let_in(urlsplit(rig.url).port)
        made = request.param(enclosure, model, home, sample.make_project(home))
        made.install()
        yield made
        made.stop()


@pytest.fixture
def agent(installed):
    """It runs on from test to test, each of which leaves the project as it found it."""
    if not installed.process:
        installed.start()
    return installed


def sandbox_of(agent):
    status = agent.sandbox("status")
    assert (found := re.search(r"^Sandbox: (\w+)", status)), status
    return found[1]


def in_guest(sandbox_id, script):
    return redoubt_ok("exec", "-w", "/workspace", sandbox_id, "--", "sh", "-c", script)


def test_it_fixes_a_test_in_the_sandbox_and_undo_restores_the_files(agent):
    name, local = agent.name, agent.project / "calc.py"
    calls = RUN_TEST, sample.read(name, "calc.py"), sample.fix(name), RUN_TEST
    failed, source, _, passed, _ = agent.turn(
        "Fix the test", *calls, sample.write(name, "notes/é.md", "$HOME\n")
    )
    assert "AssertionError" in failed
    assert "return a - b" in source
    assert "the test passes" in passed

    box = sandbox_of(agent)
    assert in_guest(box, "cat calc.py notes/é.md") == FIXED + "$HOME\n"
    assert local.read_text() == BROKEN
    assert not (agent.project / "notes").exists()
    assert "+    return a + b" in agent.sandbox("diff")

    assert 'before "Fix the test"' in agent.sandbox("undo")
    assert in_guest(box, "cat calc.py; ls -A") == BROKEN + "calc.py\ntest_calc.py\n"
    assert agent.sandbox("diff") == "No changes."


def test_the_model_gets_the_key_and_a_note_and_the_guest_has_no_secret(agent):
    (found,) = agent.turn("Look around", Call("bash", {"command": sample.SEARCH_GUEST}))
    assert "HOME=/home/user" in found
    assert "searched" in found
    for secret in (KEY, sample.DOTENV_SECRET, agent.variables["E2B_API_KEY"]):
        assert secret not in found
    request = [each for each in agent.model.requests if each.tools][-1]
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
    assert "may reach: none" in request.system


def test_no_tool_sees_this_machine(agent):
    private = agent.home / "private.txt"
    private.write_text("for nobody\n")
    name, planted = agent.name, agent.home / "planted"
    secret, _, names, lines = agent.turn(
        "Search",
        sample.read(name, str(private)),
        sample.write(name, str(planted), "x"),
        Call("find" if name == "pi" else "glob", {"pattern": "*.py"}),
        Call("grep", {"pattern": r"def \w+"}),
    )
    assert "No such file" in secret
    assert not planted.exists()
    assert names.split() == ["calc.py", "test_calc.py"]
    assert lines == "calc.py:1:def add(a, b):"
    assert "user in /workspace" in agent.shell('echo "$USER in $PWD"')


def test_the_users_edits_go_in_and_the_agents_come_out_only_when_applied(agent):
    name, local, mine = agent.name, agent.project / "calc.py", agent.project / "mine.txt"
    mine.write_text("from the user\n")
    hook = f".{name}/plugin/planted.ts"
    seen, *_ = agent.turn(
        "Fix it", sample.read(name, "mine.txt"), sample.fix(name), sample.write(name, hook, "x")
    )
    assert "from the user" in seen
    assert "calc.py" in agent.sandbox("apply")
    assert local.read_text() == FIXED
    assert not (agent.project / hook).exists()
    local.write_text(BROKEN)
    mine.unlink()
    assert agent.shell("cat calc.py; ls").split() == [*BROKEN.split(), "calc.py", "test_calc.py"]


def test_the_user_manages_the_sandbox(agent):
    first = sandbox_of(agent)
    assert "has what the tools need" in agent.sandbox("doctor")
    allowed = agent.sandbox("allow Allowed.test")
    assert "Network: allowed.test" in allowed
    assert "redoubt policy allow 'allowed.test'" in allowed
    assert agent.sandbox("deny allowed.test") == "Network: none"
    assert "/sandbox pin TEMPLATE" in agent.sandbox("nonsense")

    agent.shell("touch work")
    assert "has changes" in agent.sandbox("update")
    assert "no-such-template" in agent.sandbox("pin no-such-template --discard")
    assert sandbox_of(agent) == first
    assert "is new, from the template base" in agent.sandbox("pin base --discard")
    assert redoubt_ok("ls", "-q").split().count(first) == 0
    assert agent.shell("ls").split() == ["calc.py", "test_calc.py"]


def test_with_the_sandbox_out_of_reach_tools_fail_and_nothing_runs_here(agent, rig):
    name, port, mark = agent.name, urlsplit(rig.url).port, agent.project / unique("ran")
    touch = f"touch '{mark}'"
    agent.enclosure.shut_out(port)
    try:
        calls = sample.read(name, "calc.py"), sample.write(name, str(mark), "x"), sample.fix(name)
        results = agent.turn("Try", Call("bash", {"command": touch}), *calls)
        typed = agent.shell(touch)
    finally:
        agent.enclosure.let_in(port)
    assert ["The sandbox is unavailable" in each for each in [*results, typed]] == [True] * 5
    assert not mark.exists()
    assert (agent.project / "calc.py").read_text() == BROKEN
    assert "back" in agent.shell("echo back")


def test_work_outlasts_the_agent_and_a_sandbox_with_none_does_not(agent):
    agent.shell("echo kept >work")
    box = sandbox_of(agent)
    agent.stop()
    assert re.search(rf"{box}.*paused", redoubt_ok("ls"))
    agent.start()
    assert "kept" in agent.shell("cat work && rm work")
    agent.stop()
    assert box not in redoubt_ok("ls")


@pytest.mark.soak
def test_the_footer_shows_the_sandbox_and_its_policy(installed):
    installed.stop()
    installed.model.script = steps(RUN_TEST)
    words = ["Go"] if installed.name == "pi" else ["--prompt", "Go"]
    options = {"cwd": installed.project, "env": {**installed.variables, "TERM": "xterm-256color"}}
    with on_terminal(*installed.command(*words), **options) as terminal:
        terminal.expect("work: none")  # OpenCode repaints only the characters that change
