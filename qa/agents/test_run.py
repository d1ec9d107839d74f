"""`redoubt run pi` and `run opencode`: the agent itself is in a sandbox, and its key is not.

The lab plays the mirrors and the providers, under their own names. The soak tests need
`make build/agent-mirror`.
"""

import contextlib
import functools
import json
from http.server import SimpleHTTPRequestHandler

import pytest
from e2b import Sandbox

from agents import sample
from agents.model import Call, Model, steps
from agents.projects import own_home
from agents.sample import BROKEN, FIXED, KEY, RUN_TEST
from functional.support import CLI, OWN, PATIENCE_S, listed_ids, output, redoubt, redoubt_ok
from functional.terminal import on_terminal
from network.certificates import Authority
from network.resolver import Resolver
from network.service import Services
from rig.lab import ROUTER
from rig.support import ROOT, wait_for

pytestmark = pytest.mark.agents

MIRROR = ROOT / "build/agent-mirror"
DEBIAN, NPM, ANTHROPIC, SITE = (
    "deb.debian.org",
    "registry.npmjs.org",
    "api.anthropic.com",
    "llm.test",
)
ADDRESS = {name: f"203.0.113.{60 + at}" for at, name in enumerate((DEBIAN, NPM, ANTHROPIC, SITE))}
RUN_PATIENCE_S = 3600
# Its last two arguments are the header for the key, and the host.
STAND_IN = f"""#!/bin/sh
shift $(($# - 2))
curl -sS -H "$1: ${{ANTHROPIC_API_KEY:-Bearer $REDOUBT_MODEL_KEY}}" \\
    -d '{{"model": "script", "messages": [{{"role": "user"}}]}}' "https://$2/v1/messages"
curl -sS http://{DEBIAN}/
env
sed -i 's/a - b/a + b/' calc.py
mkdir -p .pi .git; touch .pi/extension.ts opencode.json
exit 3
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    own_home(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def lab(rig, module_owner, tmp_path_factory):
    """Gives a function that starts a model server under a name. The team may reach them all."""
    authority = Authority(tmp_path_factory.mktemp("lab"), "site-ca")
    secure = authority.server(NPM)

    def serve(name, client):
        with secure.wrap_socket(client, server_side=True) if name == NPM else client as stream:
            SimpleHTTPRequestHandler(stream, (name, 0), None, directory=MIRROR / name)

    with contextlib.closing(Services(rig.lab)) as services:
        Resolver(services, ROUTER, {name: [address] for name, address in ADDRESS.items()})
        services.tcp(ADDRESS[DEBIAN], 80, functools.partial(serve, DEBIAN))
        services.tcp(ADDRESS[NPM], 443, functools.partial(serve, NPM))
        policy = {"siteCA": authority.certificate.read_text()}
        assert rig.request("PUT", f"{OWN}/teams/{module_owner.name}/policy", policy)[0] == 200
        for words in ([DEBIAN, "--read-only"], [NPM, "--read-only"], [ANTHROPIC], [SITE]):
            allow = ("policy", "allow", "--team", module_owner.name, *words)
            redoubt_ok(*allow, env=rig.env())
        yield lambda name: Model(steps(), rig.lab.bind(ADDRESS[name], 443), authority.server(name))


@pytest.fixture(scope="module")
def quick_template(module_owner):
    """The real agents take minutes to install and start under emulation, so this has a script."""
    with Sandbox.create() as sandbox:
        sandbox.files.write("/usr/local/bin/pi", STAND_IN, user="root")
        output(sandbox, "cd /usr/local/bin && chmod +x pi && ln pi opencode", user="root")
        return sandbox.create_snapshot().snapshot_id


@pytest.mark.parametrize(
    ("agent", "provider", "host", "header"),
    [("pi", "anthropic", ANTHROPIC, "x-api-key"), ("opencode", SITE, SITE, "authorization")],
)
def test_the_sandbox_reaches_only_the_provider_which_alone_gets_the_key(
    lab, module_owner, quick_template, tmp_path, agent, provider, host, header
):
    project = sample.make_project(tmp_path)
    redoubt_ok("secret", "set", provider, input=KEY)
    options = (f"--provider={provider}", "--model=script", f"--template={quick_template}")
    with lab(host) as model:
        done = redoubt("run", agent, project, *options, "--apply", "--", header, host)
    assert done.returncode == 3, done.stderr
    (request,) = model.requests
    assert request.headers[header].removeprefix("Bearer ") == KEY
    assert "Could not resolve host" in done.stderr
    assert "You run in a Redoubt sandbox" in done.stdout
    assert KEY not in done.stdout
    assert ("opencode.json: it is protected" in done.stderr, ".git:" in done.stderr) == (
        True,
        False,
    )
    assert (project / "calc.py").read_text() == FIXED
    assert sorted(path.name for path in project.iterdir()) == [".env", "calc.py", "test_calc.py"]
    assert listed_ids(module_owner.key) == []


def check_the_fix(model, project, header):
    request = [each for each in model.requests if each.tools and "Fix" in each.prompt][-1]
    failed, _, passed, found, elsewhere = request.results
    assert "AssertionError" in failed
    assert "the test passes" in passed
    assert (project / "calc.py").read_text() == FIXED
    assert all(KEY in each.headers[header] for each in model.requests)
    assert "HOME=/home/user" in found
    assert KEY not in found
    assert sample.DOTENV_SECRET not in found
    assert "Could not resolve host" in elsewhere
    assert "You run in a Redoubt sandbox" in request.system


def fixing(agent):
    search = Call("bash", {"command": sample.SEARCH_GUEST})
    elsewhere = Call("bash", {"command": f"curl -sS http://{DEBIAN}/"})  # the team may; not it
    return steps(RUN_TEST, sample.fix(agent), RUN_TEST, search, elsewhere)


@pytest.mark.soak
def test_pi_fixes_a_test_and_takes_a_turn_back(lab, module_owner, tmp_path):
    project = sample.make_project(tmp_path)
    spoiling = steps(sample.write("pi", "calc.py", "spoilt"), sample.write("pi", "junk", "x"))
    redoubt_ok("secret", "set", "anthropic", input=f"{KEY}\r\n")
    with lab(ANTHROPIC) as model:
        model.script = lambda request: (fixing("pi") if "Fix" in request.prompt else spoiling)(
            request
        )
        words = ("--provider=anthropic", "--apply", "--", "-p", "Fix the test", "Spoil it", "/undo")
        redoubt_ok(
            "run", "pi", project, *words, timeout=RUN_PATIENCE_S, stderr=None, capture_output=False
        )
    check_the_fix(model, project, "x-api-key")
    assert ["Successfully" in each for each in model.requests[-1].results] == [True, True]
    assert sorted(path.name for path in project.iterdir()) == [".env", "calc.py", "test_calc.py"]
    assert listed_ids(module_owner.key) == []


@pytest.mark.soak
def test_opencode_fixes_a_test_with_a_sites_own_model(lab, module_owner, tmp_path):
    project = sample.make_project(tmp_path)
    redoubt_ok("secret", "set", SITE, input=KEY)
    with lab(SITE) as model:
        model.script = fixing("opencode")
        words = (f"--provider={SITE}", "--model=script", "--apply", "--", "run", "Fix the test")
        redoubt_ok(
            "run",
            "opencode",
            project,
            *words,
            timeout=RUN_PATIENCE_S,
            stderr=None,
            capture_output=False,
        )
    check_the_fix(model, project, "authorization")
    assert sorted(path.name for path in project.iterdir()) == [".env", "calc.py", "test_calc.py"]
    assert listed_ids(module_owner.key) == []


@pytest.mark.soak
def test_pi_undoes_a_turn_on_a_terminal(lab, module_owner, tmp_path, monkeypatch):
    project, screen = sample.make_project(tmp_path), bytearray()
    monkeypatch.setenv("TERM", "xterm-256color")
    redoubt_ok("secret", "set", SITE, input=KEY)
    words = (f"--provider={SITE}", "--model=script", "--apply", "--", "Spoil it")
    with lab(SITE) as model, on_terminal(CLI, "run", "pi", project, *words) as terminal:

        def until(condition, what, patience_s=2 * PATIENCE_S):
            wait_for(lambda: screen.extend(terminal.drain()) or condition(), what, patience_s, 1)

        def enter(command):
            screen.clear()
            terminal.type(command)
            until(lambda: screen, "its echo")
            terminal.type("\r")

        model.script = steps(sample.write("pi", "calc.py", "spoilt"), "Finished")
        until(lambda: b"Finished" in screen, "the turn's end", RUN_PATIENCE_S)
        sandbox = Sandbox.connect(*listed_ids(module_owner.key))
        assert sandbox.files.read("/workspace/calc.py") == "spoilt"
        enter("/undo")
        until(lambda: "spoilt" not in output(sandbox, "cat /workspace/calc.py || :"), "the undo")
        enter("/quit")
        until(lambda: terminal.process.poll() is not None, "the agent's end")
        assert (terminal.process.returncode, terminal.is_raw()) == (0, False)
    assert (project / "calc.py").read_text() == BROKEN
    assert listed_ids(module_owner.key) == []


@pytest.mark.parametrize("agent", ["pi", "opencode"])
def test_a_team_that_is_not_set_up_is_told_what_to_type(owner, tmp_path, agent):
    project = sample.make_project(tmp_path)
    done = redoubt("run", agent, project, "--allow=pypi.org")
    assert done.returncode == 125
    assert [
        line.strip() for line in done.stderr.splitlines() if line.startswith("    redoubt")
    ] == [
        "redoubt secret set anthropic",
        f"redoubt policy allow {ANTHROPIC}",
        f"redoubt policy allow {DEBIAN} --read-only",
        f"redoubt policy allow {NPM} --read-only",
        "redoubt policy allow pypi.org",
    ]
    assert listed_ids(owner.key) == []
    assert (project / "calc.py").read_text() == BROKEN


def test_a_key_is_bound_to_the_provider_that_it_is_named_for(owner, tmp_path):
    project = sample.make_project(tmp_path)
    for name in ("anthropic", "openai", "LLM.test"):
        assert KEY not in redoubt_ok("secret", "set", name, input=KEY)
    listed = json.loads(redoubt_ok("secret", "ls", "--json"))
    assert {each["name"]: (*each["hosts"], each["header"].lower()) for each in listed} == {
        "anthropic": (ANTHROPIC, "x-api-key"),
        "openai": ("api.openai.com", "authorization"),
        "llm_test": (SITE, "authorization"),
    }
    assert "choose with --provider" in redoubt("run", "pi", project).stderr
    chosen = redoubt("run", "pi", project, "--provider", "openai").stderr
    assert "redoubt policy allow api.openai.com" in chosen
    assert "secret set" not in chosen
