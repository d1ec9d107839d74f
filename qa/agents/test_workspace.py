"""A project goes into a sandbox, and work comes back."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

from agents.projects import CONFLICTS, own_home, paths, picture, workspace, write
from functional.support import CLI, PATIENCE_S, redoubt, redoubt_ok
from functional.terminal import on_terminal

pytestmark = pytest.mark.agents

PEM_KEY = "-----BEGIN EC PRIVATE KEY-----\nnot a real one\n-----END EC PRIVATE KEY-----\n"
LONG_AGO = (1e9, 1e9)


@pytest.fixture
def project(tmp_path, monkeypatch):
    own_home(tmp_path, monkeypatch)
    (tmp_path / "my project").mkdir()
    return tmp_path / "my project"


@pytest.fixture
def box():
    made = json.loads(redoubt_ok("create", "--json", "--timeout", "1h"))["sandboxID"]
    yield made
    redoubt_ok("kill", made)


def inside(box, script, **options):
    return redoubt_ok("exec", "-w", "/workspace", box, "sh", "-ec", script, **options)


def git(project, *words, **options):
    subprocess.run(["git", "-C", project, *words], check=True, capture_output=True, **options)


def fill(project, count):
    for number in range(count):
        path = project / f"dossier {number % 97}/é{number % 3}" / f"naïve 文件 {number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 10 == 9:
            path.symlink_to(f"../target {number}")
            continue
        path.write_bytes(random.randbytes(number % 700))
        path.chmod(0o755 if number % 7 == 0 else 0o644)
        os.utime(path, LONG_AGO)
    odd = ["e\u0301", "é", "-n", "line\nbreak", "back\\slash", " ", os.fsdecode(b"latin\xe9")]
    write(project, {"large": random.randbytes(300_000), **dict.fromkeys(odd, "odd")})
    (project / "empty directory").mkdir()


@pytest.mark.parametrize("count", [100, pytest.param(20_000, marks=pytest.mark.soak)])
def test_a_project_makes_the_round_trip_and_a_second_sync_sends_one_file(project, box, count):
    def timed(what, *words):
        began = time.monotonic()
        report = workspace(*words, timeout=10 * PATIENCE_S)
        print(f"{count} files, {what}: {time.monotonic() - began:.1f} s")
        return report

    fill(project, count)
    timed("first push", "push", box, project)
    assert timed("diff of nothing", "diff", box)["changes"] == []

    edited = "dossier 1/é1/naïve 文件 1.txt"
    write(project, {edited: "edited"})
    second = timed("second push", "push", box)
    assert (paths(second), second["sent"]) == ([edited], {"files": 1, "bytes": 6})
    assert workspace("push", box)["sent"] == {"files": 0, "bytes": 0}

    back = project.with_name("back")
    back.mkdir()
    redoubt_ok("workspace", "rm", box)
    timed("pull of all", "pull", "--apply", box, back)
    assert picture(back) == picture(project)


def test_ignored_files_secrets_and_the_repository_stay_here_unless_asked(project, box):
    git(project, "init")
    sent = [".env.example", ".gitignore", "keep.log", "parse.py", "sub/.gitignore", "sub/a"]
    ignored = ["a.log", "build/out", "build/conf.json", "sub/b", "local", "x.swp"]
    secrets = [".env", ".env.production", "deploy", "id_ed25519", "sub/TLS.KEY"]
    write(project, dict.fromkeys(sent + ignored + secrets, "text"))
    write(project, {".gitignore": "\ufeff*.log\r\n!keep.log \r\n/build/\r\n", "deploy": PEM_KEY})
    write(project, {"sub/.gitignore": "b", ".git/info/exclude": "local", "parse.py": repr(PEM_KEY)})
    write(project.parent, {"home/.config/git/ignore": "*.swp\n"})

    assert paths(workspace("push", box, project), "withheld") == secrets
    listing = "find . -type f -user user | cut -c3- | LC_ALL=C sort"
    assert inside(box, listing).splitlines() == sent
    asked = workspace("push", "--include", ".env", "--include", "./build/conf.json", box)
    assert paths(asked) == [".env", "build/conf.json"]

    inside(box, "echo new >b.log; echo new >.env.local; echo cache/ >sub/.gitignore")
    inside(box, "mkdir sub/cache; touch sub/cache/x")
    found = workspace("diff", box)
    assert (paths(found), paths(found, "refused")) == (["sub/.gitignore"], [".env.local"])


def test_work_comes_back_as_a_diff_and_only_what_was_shown_is_applied(project, box):
    lines = "".join(f"line {number}\n" for number in range(30))
    write(project, {"a b.txt": lines, "gone/x": "x\n", "tool": "t\n", "kind": "file\n", "d/f": "f"})
    (project / "a b.txt").chmod(0o600)
    workspace("push", box, project)
    before = picture(project)
    inside(
        box,
        r"""sed -i -e 's/line 3$/three/' -e '/line 20/d' 'a b.txt'; rm -r gone kind d; chmod +x tool
        mkdir -p kind; printf 'no end' >kind/é; ln -s tool d
        printf '\033[2J\n' >"$(printf 'e\033')"
        """,
    )
    shown = redoubt_ok("workspace", "diff", box)
    assert "@@ -1,7 +1,7 @@\n line 0\n line 1\n line 2\n-line 3\n+three\n" in shown
    assert "\033" not in shown
    assert picture(project) == before

    patched = shutil.copytree(project, project.with_name("patched"))
    patch = redoubt_ok("workspace", "diff", "--saved", "--raw", box, text=False)
    git(patched, "apply", input=patch)
    inside(box, "echo late >>tool")
    assert "--apply" in redoubt("workspace", "pull", box).stderr
    workspace("pull", "--saved", "--apply", box)
    assert picture(project) == picture(patched) != before
    assert (project / "a b.txt").stat().st_mode & 0o777 == 0o600
    assert redoubt_ok("workspace", "pull", "--apply", box) == "M tool\n"
    assert workspace("push", box)["changes"] == workspace("diff", box)["changes"] == []


def test_what_was_ignored_at_the_fetch_is_not_deleted_by_a_later_apply(project, box):
    write(project, {"out/file": "0"})
    workspace("push", box, project)
    write(project, {".gitignore": "out"})
    workspace("diff", box)
    (project / ".gitignore").unlink()
    assert workspace("pull", "--saved", "--apply", box)["changes"] == []


def test_a_file_changed_on_both_sides_is_a_conflict_and_never_overwritten(project, box):
    write(project, dict.fromkeys(["both", "same", "deleted here", "deleted there", "theirs"], "0"))
    workspace("push", box, project)
    inside(
        box, "for f in both same 'deleted here' theirs new; do printf 1 >\"$f\"; done; rm *there"
    )
    write(project, {"both": "2", "same": "1", "deleted there": "2", "new": "2"})
    (project / "deleted here").unlink()
    conflicts = ["both", "deleted here", "deleted there", "new"]

    assert paths(workspace("push", box), "conflicts") == conflicts
    mine = picture(project)
    done = redoubt("workspace", "pull", "--apply", box)
    assert (done.returncode, done.stdout) == (CONFLICTS, "M theirs\n")
    assert re.findall(r"conflict: (.*): it changed", done.stderr) == conflicts
    assert picture(project) == mine | {"theirs": ("file", b"1")}

    assert paths(workspace("pull", "--apply", "--overwrite", "both", box)) == ["both"]
    assert workspace("push", "--overwrite", ".", box)["conflicts"] == []
    assert inside(box, "grep . *") == "both:1\ndeleted there:2\nnew:2\nsame:1\ntheirs:1\n"


def test_a_sandbox_cannot_write_outside_or_plant_anything_for_git(project, box, tmp_path):
    write(tmp_path, {"outside/file": "mine"})
    write(project, {"tools/check": "#!/bin/sh\n", "shared.conf": "", "hard": ""})
    git(project, "init")
    git(project, "config", "include.path", "../shared.conf")
    git(project, "config", "core.hooksPath", "ci/hooks")
    (project / "door").symlink_to(tmp_path / "outside")
    (project / "hard").unlink()
    (project / "hard").hardlink_to(tmp_path / "outside/file")
    workspace("push", "--protect", "*.rc", box, project)
    before = picture(project)
    inside(
        box,
        """rm door; mkdir -p door .git/hooks sub/.GIT bare/refs ci/hooks .husky; mkfifo pipe
        for f in door/file hard .git/config .git/hooks/pre-commit sub/.GIT/config bare/HEAD \
            bare/config ci/hooks/pre-push .husky/pre-commit .gitmodules shared.conf a.rc fine
        do echo planted >$f; done
        ln -s /etc absolute; ln -s .. up; ln -s . here; ln -s here/.. chained; ln -s .git/hooks in
        """,
    )
    report = workspace("pull", "--apply", box)
    assert paths(report) == ["door", "door/file", "fine", "hard", "here"]
    assert paths(report, "refused") == [
        *(".git", ".gitmodules", ".husky/pre-commit", "a.rc", "absolute", "bare/HEAD"),
        *("bare/config", "bare/refs", "chained", "ci/hooks/pre-push", "in", "pipe"),
        *("shared.conf", "sub/.GIT", "up"),
    ]
    after = picture(project)
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed == {*paths(report), "ci", "sub"}
    assert picture(tmp_path / "outside") == {"file": ("file", b"mine")}


def test_a_rollback_or_a_fork_is_not_taken_for_the_sandboxs_work(project, box):
    write(project, {"mine": "0", "theirs": "0"})
    workspace("push", box, project)
    number = json.loads(redoubt_ok("checkpoint", "--json", box))["number"]
    ((fork,),) = (each.values() for each in json.loads(redoubt_ok("fork", "--json", box)))
    try:
        write(project, {"mine": "1"})
        workspace("push", box)
        inside(box, "printf 1 >theirs")
        workspace("pull", "--apply", box)
        inside(fork, "printf 1 >new")
        forked = workspace("diff", fork, project)
        assert (paths(forked), forked["conflicts"]) == (["new"], [])
    finally:
        redoubt_ok("kill", fork)

    redoubt_ok("rollback", box, str(number))
    assert paths(workspace("push", box)) == ["mine"]
    assert paths(workspace("pull", "--apply", box)) == ["theirs"]
    assert picture(project) == {"mine": ("file", b"1"), "theirs": ("file", b"0")}


def test_run_saves_the_work_and_applies_it_only_when_told(project):
    write(project, {"count": "1\n"})
    script = ("--", "sh", "-c", "pwd; echo $(($(cat count) + 1)) >count; exit 7")
    done = redoubt("run", "--workspace", project, *script)
    assert (done.returncode, done.stdout) == (7, "/workspace\n")
    assert (project / "count").read_text() == "1\n"
    advised = re.search(r"redoubt (workspace pull --saved (\w+))", done.stderr)
    assert advised[2] not in redoubt_ok("ls", "-q")
    redoubt_ok(*advised[1].split(), "--apply", env={"HOME": os.environ["HOME"]})

    result = json.loads(redoubt("run", "--json", "--apply", "--workspace", project, *script).stdout)
    assert (result["exitCode"], paths(result["workspace"])) == (7, ["count"])
    assert (project / "count").read_text() == "3\n"
    assert result["sandboxID"] not in redoubt_ok("workspace", "ls")


def test_work_that_looks_like_a_secret_outlasts_its_run(project):
    script = "echo A=1 >.env.test; echo 2 >plain"
    done = redoubt("run", "--apply", "--workspace", project, "sh", "-c", script)
    assert (done.returncode, list(picture(project))) == (0, ["plain"])
    kept = re.search(r"redoubt workspace pull --include PATH (\w+)", done.stderr)[1]
    assert paths(workspace("pull", "--apply", "--include", ".env.test", kept)) == [".env.test"]
    redoubt_ok("kill", kept)


def test_gits_own_rules_hold_in_a_worktree_and_nothing_comes_without_git(project, box, tmp_path):
    origin = tmp_path / "origin"
    write(origin, {".git/info/exclude": "local"})
    write(tmp_path, {"ignored": "global"})
    for words in (
        ["init"],
        ["config", "core.excludesFile", tmp_path / "ignored"],
        ["-c", "user.name=a", "-c", "user.email=a@a.test", "commit", "--allow-empty", "-mfirst"],
        ["worktree", "add", "--detach", project],
    ):
        git(origin, *words)
    write(project, {"local": "", "global": "", "kept": ""})
    assert paths(workspace("push", box, project)) == ["kept"]

    git(project, "init", "nested")
    done = redoubt("workspace", "pull", "--apply", box, env={**os.environ, "PATH": str(tmp_path)})
    assert (done.returncode, "where the hooks" in done.stderr) == (1, True)


def test_run_shows_the_diff_on_a_terminal_and_asks(project):
    script = 'echo name?; read -r name; echo "$name" >file'
    with on_terminal(CLI, "run", "-t", "--workspace", project, "sh", "-c", script) as terminal:
        terminal.expect(r"name\?")
        terminal.type("typed\n")
        terminal.expect(r"(?s)\+typed.*Apply 1 change to .*my project\? \[y/N\]")
        assert picture(project) == {}
        terminal.type("y\n")
        assert terminal.process.wait(PATIENCE_S) == 0
    assert picture(project) == {"file": ("file", b"typed\n")}


def test_the_work_of_a_run_that_is_ended_is_saved_and_not_applied(project):
    words = ["run", "--apply", "--workspace", project, "sh", "-c", "touch half; echo on; sleep 600"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([CLI, *words], **pipes) as cli:
        assert cli.stdout.readline() == b"on\n"
        cli.terminate()
        assert cli.wait(PATIENCE_S) == -signal.SIGTERM
    (kept,) = json.loads(redoubt_ok("workspace", "ls", "--json"))
    assert (kept["pending"], picture(project)) == (1, {})
    assert kept["sandboxID"] not in redoubt_ok("ls", "-q")
    assert paths(workspace("diff", "--saved", kept["sandboxID"])) == ["half"]


def test_a_mistake_is_named_before_a_sandbox_is_made(project):
    for words, cause in (
        (["--workspace", project / "missing"], "is not a directory"),
        (["--workspace", project.parent], "holds your home"),
        (["--apply"], "need --workspace"),
    ):
        done = redoubt("run", "--template", "no-such-template", *words, "true")
        assert done.returncode == 125
        assert cause in done.stderr
