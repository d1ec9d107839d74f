"""The code-interpreter-v1 template, through the official code-interpreter SDKs."""

# ruff: noqa: F811

import asyncio
import base64
import json
import subprocess
from pathlib import Path

import e2b
import pytest
from e2b_code_interpreter import AsyncSandbox, Sandbox

from functional.support import PATIENCE_S, http_client, output, read_until, routed
from rig.support import find_tool
from templates.interpreting import (  # noqa: F401
    PORT,
    WARMING_PATIENCE_S,
    appliance,
    await_warming,
    rig,
    run,
    shown,
    succeed,
)

pytestmark = [pytest.mark.templates, pytest.mark.soak]  # warming alone takes minutes

PNG = b"\x89PNG\r\n\x1a\n"
PATIENT = {"timeout": 3600, "request_timeout": PATIENCE_S}
SET_X = {"python": "x = 7", "js": "let x = 7", "ts": "const x: number = 7", "bash": "x=7"}
GET_X = {"python": "x", "js": "x", "ts": "x as number", "bash": "echo $x"}
GET_VARIABLE = {
    "python": "import os; os.environ.get('{}', 'unset')",
    "js": "process.env.{} ?? 'unset'",
    "bash": 'printf %s "${{{}-unset}}"',
}


@pytest.fixture(scope="module")
def box(rig):
    await_warming(rig)
    with Sandbox.create(envs={"FROM_CREATE": "é 'yes'"}, **PATIENT) as shared:
        yield shared


@pytest.fixture
def new_box(box):
    made = []

    def create(*template):
        made.append(Sandbox.create(*template, **PATIENT))
        return made[-1]

    yield create
    for sandbox in made:
        sandbox.kill()


@pytest.fixture
def post(rig, box):
    """Posts to the shared sandbox's interpreter."""
    with http_client(rig) as client:
        client.headers.update(credentials(box))
        yield client.post


def credentials(sandbox):
    return {**routed(sandbox, PORT), "E2B-Traffic-Access-Token": sandbox.traffic_access_token}


def abandon(rig, sandbox, cell, version="1.1"):
    """Leaves as soon as the cell has printed."""
    request = {"json": cell, "headers": credentials(sandbox)}
    with http_client(rig, version) as client, client.stream("POST", "/execute", **request) as reply:
        assert any(json.loads(line)["type"] == "stdout" for line in reply.iter_lines())


def chart_of(box, code):
    execution = succeed(box, f"import matplotlib.pyplot as plt\n{code}\nplt.show()")
    (result,) = execution.results
    assert base64.b64decode(result.png).startswith(PNG)
    assert result.chart, execution.logs.stderr
    return result.chart.to_dict()


def test_base_serves_without_waiting_for_the_interpreter():
    with e2b.Sandbox.create(**PATIENT) as sandbox:
        assert output(sandbox, "echo ok") == "ok\n"


def test_a_new_sandbox_is_warm_and_shows_nothing_of_its_warming(new_box):
    sandbox = new_box()
    execution = succeed(
        sandbox,
        "[sorted({'matplotlib.pyplot', 'numpy', 'pandas', 'PIL'} - set(__import__('sys').modules)),"
        " len(Out), _, 'pandas' in dir(), __import__('os').getcwd()]",
    )
    assert execution.results[0].json == [[], 0, "", False, "/home/user"]
    assert execution.execution_count == 1
    languages = [context.language for context in sandbox.list_code_contexts()]
    assert sorted(languages) == ["bash", "javascript", "python", "typescript"]


@pytest.mark.parametrize("language", SET_X)
def test_a_language_keeps_its_state(box, language):
    succeed(box, SET_X[language], language)
    assert shown(box, GET_X[language], language) == "7"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import sys; print('é\\u2028'); print('err', file=sys.stderr)"),
        ("js", "console.log('é\\u2028'); console.error('err')"),
        ("bash", "echo $'é\\u2028'; echo err >&2"),
    ],
)
def test_the_two_streams_are_kept_apart(box, language, code):
    logs = succeed(box, code, language).logs
    assert ("".join(logs.stdout), "".join(logs.stderr)) == ("é\u2028\n", "err\n")


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "import os, time\nprint('a')\nwhile not os.path.exists('GO'): time.sleep(0.1)"),
        (
            "js",
            "console.log('a')\n"
            "while (!require('fs').existsSync('GO')) await new Promise((r) => setTimeout(r, 100))",
        ),
        ("bash", "echo a; until [[ -e GO ]]; do sleep 0.2; done"),
    ],
)
def test_output_arrives_while_the_cell_runs(box, language, code):
    """The cell ends only once the client has acted on its first line."""
    path = f"/tmp/go-{language}"
    code = code.replace("GO", path)
    assert shown(box, code, language, on_stdout=lambda _: box.files.write(path, "")) == "a"


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", "print('x' * 999999)"), ("js", "console.log('x'.repeat(999999))")],
)
def test_long_output_is_whole(box, language, code):
    assert shown(box, code, language) == "x" * 999999


@pytest.mark.parametrize(
    ("language", "code", "name", "value"),
    [
        ("python", "1 / 0", "ZeroDivisionError", "division by zero"),
        ("python", "input()", "StdinNotImplementedError", "raw_input was called"),
        ("js", "throw new RangeError('too far')", "RangeError", "too far"),
        ("js", "await Promise.reject(new Error('later'))", "Error", "later"),
        ("js", "let let = ;", "SyntaxError", "let"),
        ("ts", "let a: = 1", "SyntaxError", "cell.ts:1:7"),
        ("bash", "(exit 3)", "ExitStatus", "3"),
        ("bash", "if then", "ExitStatus", "2"),
    ],
)
def test_an_error_is_named(box, language, code, name, value):
    error = run(box, code, language).error
    assert (error.name, value in error.value) == (name, True), error
    assert "\x1b" not in error.traceback


def test_javascript_imports_awaits_and_declares_again(box):
    box.files.write("/home/user/own.mjs", "export default 4; export const five = 5")
    code = """
        import four, { five as other } from "./own.mjs";
        import * as os from "node:os";
        export const sum = four + other + (await import("./own.mjs")).five;
        ({ sum, system: os.platform(), path: require("path").sep })
    """
    for _ in range(2):
        assert succeed(box, code, "js").results[0].json == {
            "sum": 14,
            "system": "linux",
            "path": "/",
        }
    assert shown(box, "{ a: 1n }", "js") == "{ a: 1n }"


def test_typescript_keeps_an_import_for_a_later_cell(box):
    succeed(box, 'import { sep } from "node:path"; enum Colour { Red, Blue }', "ts")
    assert shown(box, "interface A { b: string }; `${sep}${Colour.Blue}`", "ts") == "/1"


@pytest.mark.parametrize("language", GET_VARIABLE)
def test_variables_are_the_sandboxs_and_a_cells_own_last_for_it(box, language):
    created, once = (GET_VARIABLE[language].format(name) for name in ("FROM_CREATE", "ONCE"))
    assert shown(box, created, language, envs={"FROM_CREATE": "other"}) == "other"
    assert shown(box, created, language) == "é 'yes'"
    assert shown(box, once, language, envs={"ONCE": "$(a) `b` !c"}) == "$(a) `b` !c"
    assert shown(box, once, language) == "unset"


def test_a_dataframe_gives_its_columns(box):
    code = """
import pandas as pd
pd.DataFrame({"n": [1, 2], "f": [0.5, None], 3: pd.to_datetime(["2024-01-02", None])})
"""
    (result,) = succeed(box, code).results
    assert result.data == {"n": [1, 2], "f": [0.5, None], "3": ["2024-01-02T00:00:00", None]}
    assert result.is_main_result and "<table" in result.html


def test_rich_results_come_in_order(box):
    code = """
from IPython.display import Markdown, display
from PIL import Image
display(Markdown("# a"))
Image.new("RGB", (2, 2)).show()
display({"application/x-own": "b"}, raw=True)
{"c": [1, float("nan")]}
"""
    markdown, image, own, main = succeed(box, code).results
    assert (markdown.markdown, markdown.is_main_result) == ("# a", False)
    assert base64.b64decode(image.png).startswith(PNG)
    assert own.extra == {"application/x-own": "b"}
    assert (main.json, main.is_main_result) == ({"c": [1, None]}, True)


def test_a_plot_gives_a_png_and_its_points(box):
    chart = chart_of(
        box,
        "plt.plot([1, 2], [10, 1000], label='fast'); plt.axhline(50); plt.yscale('log')\n"
        "plt.title('Speed'); plt.xlabel('Time (s)'); plt.xticks([1, 2], ['a', 'b'])",
    )
    assert chart["elements"] == [{"label": "fast", "points": [[1, 10], [2, 1000]]}]
    assert (chart["type"], chart["title"], chart["y_scale"]) == ("line", "Speed", "log")
    assert (chart["x_label"], chart["x_unit"], chart["y_label"]) == ("Time (s)", "s", None)
    assert (chart["x_ticks"], chart["x_tick_labels"]) == ([1, 2], ["a", "b"])


def test_each_kind_of_chart_gives_its_data(box):
    code = """
import datetime, pandas as pd
figure, axes = plt.subplots(2, 4, dpi=20)
a, b, c, d, e, f, g, h = axes.flat
figure.suptitle("All")
a.scatter(["p", "q"], [1, 2])
pd.DataFrame({"u": [1, 2], "v": [3, 4]}, index=["p", "q"]).plot.barh(ax=b)
c.pie([1, 3], labels=["p", "q"])
d.boxplot([[1, 2, 3, 4, 100]], tick_labels=["p"])
e.boxplot([[1, 2, 3, 4, 100]], tick_labels=["p"], orientation="horizontal", patch_artist=True)
f.plot([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], [1, 2])
pd.Series([1, 2], pd.date_range("2024-01-01", periods=2)).plot(ax=g, label="Line 0")
h.imshow([[1]])
"""
    chart = chart_of(box, code)
    assert (chart["type"], chart["title"]) == ("superchart", "All")
    bars = [("p", "u", 1), ("q", "u", 2), ("p", "v", 3), ("q", "v", 4)]
    quartiles = {"first_quartile": 2, "median": 3, "third_quartile": 4}
    boxes = [{"label": "p", "min": 1, **quartiles, "max": 4, "outliers": [100]}]
    days = [{"label": "Line 0", "points": [["2024-01-01T00:00:00", 1], ["2024-01-02T00:00:00", 2]]}]
    assert [(each["type"], each["elements"]) for each in chart["elements"]] == [
        ("scatter", [{"label": "Dataset 0", "points": [["p", 1], ["q", 2]]}]),
        ("bar", [dict(zip(("label", "group", "value"), bar, strict=True)) for bar in bars]),
        ("pie", [{"label": n, "angle": a, "radius": 1} for n, a in (("p", 90), ("q", 270))]),
        *[("box_and_whisker", boxes)] * 2,
        *[("line", days)] * 2,
        ("unknown", []),
    ]


def test_a_context_is_made_listed_restarted_and_removed(box):
    context = box.create_code_context(cwd="/tmp")
    assert (context.language, context.cwd) == ("python", "/tmp")
    assert context in box.list_code_contexts()
    assert shown(box, "import os; own = 1; os.getcwd()", context=context) == "/tmp"
    assert run(box, "own").error.name == "NameError"
    box.restart_code_context(context)
    assert run(box, "own", context=context).error.name == "NameError"
    box.remove_code_context(context)
    assert context not in box.list_code_contexts()
    with pytest.raises(e2b.NotFoundException, match=context.id):
        run(box, "1", context=context)


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_an_abandoned_cell_is_interrupted_over_each_http(rig, box, version):
    succeed(box, "x = 7")
    abandon(rig, box, {"code": "print(1)\nwhile True: pass"}, version)
    assert shown(box, "x") == "7"


@pytest.mark.parametrize(
    ("language", "loop"),
    [
        ("python", "while True: pass"),
        ("python", "import asyncio; await asyncio.sleep(9999)"),
        ("js", "while (true);"),
        ("js", "await new Promise((r) => setTimeout(r)); while (true);"),
        ("js", "await new Promise(() => setTimeout(() => { while (true); }))"),
        ("js", "while (true) await new Promise((r) => setTimeout(r, 50))"),
        ("bash", "spin() { while :; do sleep 1; done; }; while :; do spin; done"),
    ],
)
def test_a_cell_that_times_out_is_interrupted(box, language, loop):
    succeed(box, SET_X[language], language)
    with pytest.raises(e2b.TimeoutException):
        run(box, loop, language, timeout=3)
    assert shown(box, GET_X[language], language) == "7"


@pytest.mark.parametrize(
    ("language", "code", "cause"),
    [
        ("python", "__import__('signal').raise_signal(9)", "signal 9"),
        ("js", "process.exit(3)", "status 3"),
        ("bash", "exit 4", "status 4"),
    ],
)
def test_a_kernel_that_dies_is_reported_and_restarted(box, language, code, cause):
    error = run(box, code, language).error
    assert (error.name, cause in error.value) == ("KernelDied", True), error
    succeed(box, SET_X[language], language)
    assert shown(box, GET_X[language], language) == "7"


def test_a_death_that_nobody_saw_is_told_to_the_next_cell(rig, box):
    code = """sh -c 'trap "kill -9 $PPID" INT; echo; while sleep 1; do :; done'"""
    abandon(rig, box, {"code": code, "language": "bash"})
    assert "signal 9" in "".join(succeed(box, "true", "bash").logs.stderr)


def test_a_kernels_log_does_not_grow_for_ever(box):
    succeed(box, "import os; os.system('yes | head -c 1500000 >&2')")
    succeed(box, "1")
    assert output(box, "sudo find /run/interpreter -name log -size +1024k") == ""


def test_a_server_that_is_killed_starts_again(new_box):
    sandbox = new_box()
    old_kernel = shown(sandbox, "import os; os.getpid()")
    output(sandbox, "sudo pkill -KILL -f 'redoubt_interpreter[.]server'")
    sandbox.commands.run("code-interpreter ready", timeout=WARMING_PATIENCE_S)
    assert shown(sandbox, "6 * 7") == "42"
    assert output(sandbox, f"test -e /proc/{old_kernel} || echo gone") == "gone\n"


def draw(sandbox):
    python = (
        "import numpy, random, ssl; [random.random(), numpy.random.rand(), ssl.RAND_bytes(8).hex()]"
    )
    javascript = "[Math.random(), require('crypto').randomBytes(8).toString('hex')]"
    return [
        *succeed(sandbox, python).results[0].json,
        *succeed(sandbox, javascript, "js").results[0].json,
        shown(sandbox, "echo $RANDOM $RANDOM $RANDOM", "bash"),
    ]


def test_each_clone_has_random_numbers_of_its_own(new_box):
    drawn = [value for _ in range(3) for value in draw(new_box())]
    assert len(set(drawn)) == len(drawn) == 18


def test_a_snapshot_keeps_state_and_its_token_but_not_its_random_numbers(rig, new_box):
    parent = new_box()
    succeed(parent, "x = 7")
    draw(parent)
    snapshot = parent.create_snapshot().snapshot_id
    child = new_box(snapshot)
    Sandbox.delete_snapshot(snapshot)
    assert shown(child, "x") == "7"
    assert not set(draw(parent)) & set(draw(child))
    with http_client(rig) as client:
        assert client.get("/contexts", headers=routed(child, PORT)).status_code == 403


def test_the_port_needs_this_sandboxs_token(rig, box, new_box):
    other = new_box()
    wrong = [
        {},
        {"E2B-Traffic-Access-Token": other.traffic_access_token},
        {"X-Access-Token": routed(other)["X-Access-Token"]},
    ]
    with http_client(rig) as client:
        for token in wrong:
            headers = {**routed(box, PORT), **token}
            assert client.get("/contexts", headers=headers).status_code == 403
            assert client.post("/execute", json={"code": "1"}, headers=headers).status_code == 403
        assert client.get("/contexts", headers={"Host": box.get_host(PORT)}).status_code == 403
        access = {**routed(box, PORT), "X-Access-Token": routed(box)["X-Access-Token"]}
        assert client.get("/contexts", headers=access).status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/execute", "{", 400, "not JSON"),
        ("/execute", "{}", 400, "code is required"),
        ("/execute", r'{"code": "\ud800"}', 400, "valid Unicode"),
        ("/execute", '{"code": "", "language": "js", "context_id": "a"}', 400, "not both"),
        ("/execute", '{"code": "", "language": "cobol"}', 400, "there are: bash, javascript"),
        ("/execute", '{"code": "", "env_vars": {"A": 1}}', 400, "A must be a string"),
        ("/execute", '{"code": "", "language": "bash", "env_vars": {"a;b": ""}}', 400, "'a;b'"),
        ("/contexts", '{"cwd": "/nowhere"}', 400, "/nowhere is not a directory"),
        ("/contexts/none/restart", "", 404, "none was not found"),
    ],
)
def test_bad_input_is_refused_with_its_cause(post, path, body, status, cause):
    reply = post(path, content=body)
    assert (reply.status_code, cause in reply.text) == (status, True), reply.text


def test_code_as_windows_saves_it_runs(box):
    assert shown(box, "\ufeffif true; then\r\n  echo a\r\nfi\r\n", "bash") == "a"


def test_the_async_sdk_runs_cells_at_once(box):
    async def together():
        sandbox = await AsyncSandbox.connect(box.sandbox_id, timeout=3600)
        cells = (sandbox.run_code(f"{n} * 2", timeout=PATIENCE_S) for n in range(4))
        return [execution.text for execution in await asyncio.gather(*cells)]

    assert asyncio.run(together()) == ["0", "2", "4", "6"]


def test_the_javascript_sdk_with_one_url(rig, box):
    """Cells, commands, files and terminals, with no domain and no name to resolve."""
    names = ("E2B_API_KEY", "NODE_EXTRA_CA_CERTS", "E2B_API_URL", "E2B_SANDBOX_URL")
    done = subprocess.run(
        [find_tool("node"), Path(__file__).with_name("interpreter.mjs")],
        env={name: rig.env()[name] for name in names},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=4 * PATIENCE_S,
        check=False,
    )
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_the_python_sdk_with_one_url(new_box, monkeypatch):
    monkeypatch.delenv("E2B_DOMAIN")
    monkeypatch.delenv("E2B_VOLUME_API_URL")
    sandbox = new_box()
    sandbox.files.write("a", "6")
    succeed(sandbox, "open('b', 'w').write(str(int(open('a').read()) * 7))")
    assert output(sandbox, "cat b") == "42"
    terminal = sandbox.pty.create(e2b.PtySize(24, 80), timeout=PATIENCE_S)
    sandbox.pty.send_stdin(terminal.pid, b'echo "<$(cat b)>"\n')
    read_until(terminal, "<42>")
