"""The MCP server, through the official SDK's client, over HTTP and through `redoubt mcp`."""

import base64
import json
import re
import subprocess
from subprocess import PIPE

import pytest

from agents.mcp import connected, text_of
from functional.support import (
    CLI,
    UNKNOWN_ID,
    UNKNOWN_KEY,
    guest_processes,
    http_client,
    listed_ids,
    new_key,
    output,
    redoubt,
)
from rig import wait_for

pytestmark = pytest.mark.agents

PING = {"jsonrpc": "2.0", "id": 7, "method": "ping"}


@pytest.fixture(scope="module")
def client(rig):
    with connected(rig, "v2", "stdio") as made:
        yield made


@pytest.fixture
def inside(client, sandbox):
    """Calls a tool in the shared sandbox, and gives its text."""
    return lambda tool, **arguments: client.text(tool, sandbox_id=sandbox.sandbox_id, **arguments)


def through_stdio(*lines, **options):
    done = redoubt("mcp", input="".join(lines), **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("generation", "transport"), [("v1", "http"), ("v2", "http"), ("v1", "stdio"), ("v2", "stdio")]
)
def test_the_official_client_lists_and_calls_every_tool(rig, owner, generation, transport):
    with connected(rig, generation, transport) as mcp:
        assert "base" in [each["name"] for each in mcp.data("list_templates")["templates"]]
        made = mcp.data("create_sandbox", env={"WHO": "é"}, metadata={"job": "tour"})
        assert "token" not in json.dumps(made).lower()
        box = {"sandbox_id": made["sandbox_id"]}
        (listed,) = mcp.data("list_sandboxes")["sandboxes"]
        assert listed.items() >= {**box, "metadata": {"job": "tour"}}.items()

        mcp.call("write_file", **box, path="a b/é.txt", content="one 🙂\n")
        assert "/home/user/a b/é.txt" in mcp.text("list_files", **box, path="a b")
        said = mcp.text("run_command", **box, command="cat é.txt; echo $WHO >&2", cwd="a b")
        assert said == "stdout:\none 🙂\n\nstderr:\né\n\nExit code: 0"
        assert "\n42\n" in mcp.text("run_code", **box, code="echo $((6 * 7))", language="bash")

        number = mcp.data("checkpoint", **box, label="first")["checkpoint"]
        last = mcp.data("list_checkpoints", **box)["checkpoints"][-1]
        assert (last["checkpoint"], last["label"]) == (number, "first")
        mcp.call("write_file", **box, path="a b/é.txt", content="two")
        (fork,) = mcp.data("fork", **box)["forks"]
        mcp.call("rollback", **box, checkpoint=number)
        assert mcp.text("read_file", **box, path="a b/é.txt") == "one 🙂\n"
        assert mcp.text("read_file", sandbox_id=fork["sandbox_id"], path="a b/é.txt") == "two"

        mcp.call("kill_sandbox", **box)
        assert listed_ids(owner.key) == [fork["sandbox_id"]]
        assert mcp.called == {tool["name"] for tool in mcp.ask("listTools", {})["tools"]}


def test_long_output_keeps_both_ends_and_says_what_is_cut(inside):
    whole = "".join(f"{number}\n" for number in range(1, 50001))
    said = inside("run_command", command="seq 50000")
    cut = re.fullmatch(
        r"stdout:\n(.*)\n\[Output cut: (\d+) of (\d+) bytes[^\n]*\n(.*)\nExit code: 0", said, re.S
    )
    assert whole.startswith(cut[1])
    assert whole.endswith(cut[4])
    assert len(cut[1]) + int(cut[2]) + len(cut[4]) == int(cut[3]) == len(whole)


def test_a_long_file_is_read_in_pages_that_split_no_character(client, sandbox):
    content, pages, offset = "a" + "é🙂" * 12000, [], 0
    place = {"sandbox_id": sandbox.sandbox_id, "path": "/tmp/paged"}
    client.call("write_file", **place, content=content)
    while offset is not None:
        page, *note = client.call("read_file", **place, offset=offset)["content"]
        pages.append(page["text"])
        offset = int(re.search(r"offset (\d+)", note[0]["text"])[1]) if note else None
    assert (len(pages), "".join(pages)) == (3, content)


def test_bytes_that_are_not_text(client, sandbox, inside):
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
    inside("write_file", path="/tmp/picture", content=picture, encoding="base64")
    assert inside("read_file", path="/tmp/picture", encoding="base64") == picture
    shown = client.call("read_file", sandbox_id=sandbox.sandbox_id, path="/tmp/picture")
    assert shown["content"] == [{"type": "image", "mimeType": "image/png", "data": picture}]
    assert "not text" in inside("read_file", path="/bin/sh", fails=True)
    assert "a\ufffd\ufffdb" in inside("run_command", command=r"printf 'a\0\377b'")


def test_a_long_listing_is_cut_and_an_empty_one_says_so(sandbox, inside):
    output(sandbox, "mkdir -p /tmp/many/none && cd /tmp/many && seq -f %0200g 300 | xargs touch")
    *entries, _, note = inside("list_files", path="/tmp/many").split("\n")
    assert f"more than these {len(entries)} entries" in note
    assert inside("list_files", path="/tmp/many/none") == "[The directory is empty.]"


def test_code_runs_as_a_script_where_there_is_no_kernel(inside):
    said = inside("run_code", code="print('$HOME', 6 * 7)\nraise KeyError('é')", fails=True)
    for part in ("no variable is kept", "$HOME 42", "KeyError: 'é'", "Exit code: 1"):
        assert part in said
    assert "\n42\n" in inside("run_code", code="console.log(6 * 7)", language="javascript")
    assert "code-interpreter-v1" in inside("run_code", code="1", language="r", fails=True)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("run_command", {}, "command is required"),
        ("run_command", {"command": "true", "shell": "zsh"}, "no argument shell"),
        ("run_command", {"command": "true", "timeout_seconds": 0}, "at least 1"),
        ("run_command", {"command": "true", "user": "nobody-here"}, "nobody-here"),
        ("run_command", {"command": "exit 3"}, "Exit code: 3"),
        ("run_command", {"command": "sleep 600", "timeout_seconds": 1}, "killed after 1 seconds"),
        ("read_file", {"path": "/missing"}, "/missing"),
        ("write_file", {"path": "x", "content": "!", "encoding": "base64"}, "not valid base64"),
        ("rollback", {"checkpoint": 999}, "999"),
    ],
)
def test_a_failure_is_a_result_that_names_its_cause(inside, tool, arguments, cause):
    assert cause in inside(tool, **arguments, fails=True)


def test_a_key_reaches_only_what_it_could_over_rest(rig, team, sandbox):
    with connected(rig, "v2", "http", E2B_API_KEY=team.key) as mcp:
        theirs, missing = (
            mcp.text("run_command", sandbox_id=each, command="true", fails=True).replace(each, "")
            for each in (sandbox.sandbox_id, UNKNOWN_ID)
        )
        assert theirs == missing
    with connected(
        rig, "v2", "http", E2B_API_KEY=new_key(rig, team.name, "read-only")["key"]
    ) as mcp:
        offered = {tool["name"] for tool in mcp.ask("listTools", {})["tools"]}
        assert offered == {"list_sandboxes", "list_templates", "list_checkpoints"}
        assert "needs a member's key" in mcp.text("create_sandbox", fails=True)


def test_a_call_that_lasts_reports_progress(client, sandbox):
    result = client.call("run_command", sandbox_id=sandbox.sandbox_id, command="sleep 11; echo ok")
    assert result["progress"][0] == 10
    assert text_of(result) == "stdout:\nok\n\nExit code: 0"


def test_a_cancelled_command_is_killed_and_one_in_the_background_is_not(sandbox, inside):
    inside("run_command", command="exec sleep 701", background=True)
    wait_for(lambda: "sleep 701" in guest_processes(sandbox), "the background command")
    arguments = {"sandbox_id": sandbox.sandbox_id, "command": "sleep 702", "timeout_seconds": 900}
    with subprocess.Popen([CLI, "mcp"], stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as bridge:

        def send(method, params, **more):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
            print(json.dumps(message), file=bridge.stdin)

        send("tools/call", {"name": "run_command", "arguments": arguments}, id="slow")
        wait_for(lambda: "sleep 702" in guest_processes(sandbox), "the command to begin")
        send("ping", {}, id="quick")
        assert json.loads(bridge.stdout.readline())["id"] == "quick"
        send("notifications/cancelled", {"requestId": "slow"})
        wait_for(lambda: "sleep 702" not in guest_processes(sandbox), "the command to end")
        assert bridge.communicate()[0] == ""
    assert "sleep 701" in guest_processes(sandbox)


def test_the_endpoint_refuses_strangers_and_bad_messages(rig, team):
    key = {"Authorization": f"Bearer {team.key}"}
    with http_client(rig) as http:
        assert http.post("/mcp", json=PING, headers=key).json()["result"] == {}
        assert http.post("/mcp", json=PING).status_code == 401
        assert http.get("/mcp", headers=key).status_code == 405
        foreign = {**key, "Origin": "https://elsewhere.test"}
        assert http.post("/mcp", json=PING, headers=foreign).status_code == 403
        for body, code in (
            ([PING], -32700),
            ({"id": 1}, -32600),
            ({**PING, "method": "x"}, -32601),
        ):
            assert http.post("/mcp", json=body, headers=key).json()["error"]["code"] == code


def test_stdio_answers_every_line_however_it_was_saved():
    answers = through_stdio("{\n", "\r\n", "[]\n", f"\ufeff{json.dumps(PING)} \r\n")
    assert [answer["error"]["code"] for answer in answers[:2]] == [-32700, -32600]
    assert answers[2:] == [{"jsonrpc": "2.0", "id": 7, "result": {}}]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("E2B_API_KEY", UNKNOWN_KEY, "key"), ("E2B_API_URL", "https://127.0.0.1:1", "refused")],
)
def test_stdio_turns_a_failure_into_the_requests_error(monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    (answer,) = through_stdio(json.dumps(PING))
    assert answer["id"] == 7
    assert cause in answer["error"]["message"]
