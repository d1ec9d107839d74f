"""The control plane, through the Python SDK: create, find, extend, measure and kill."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from e2b import (
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
    SandboxNotRunningException,
    SandboxQuery,
    SandboxState,
    Template,
)

from functional import host
from functional.support import PATIENCE_S, attempt, listed_ids, output, unique
from rig import wait_for

pytestmark = pytest.mark.sdk


def now(rig) -> datetime:
    return datetime.fromisoformat(host.status(rig)["time"])


def test_a_sandbox_is_created_described_joined_and_killed(rig, new_sandbox, http_version):
    metadata = {"owner": "Zoë & co", "a=b": "100% +1", "a": "b=", "": "", "2:": ":"}
    made = new_sandbox(
        timeout=900, metadata=metadata, envs={"MODE": "a b\n'c'"}, http_version=http_version
    )
    assert re.fullmatch(r"[a-z0-9]{20,}", made.sandbox_id)
    assert made.is_running()

    info = made.get_info()
    assert (info.sandbox_id, info.name, info.state) == (made.sandbox_id, "base", "running")
    assert info.metadata == metadata
    assert info.memory_mb == 512
    assert info.cpu_count == min(2, host.status(rig)["cpus"]) == int(output(made, "nproc"))
    assert abs(info.end_at - info.started_at - timedelta(seconds=900)) < timedelta(seconds=30)

    joined = Sandbox.connect(made.sandbox_id, http_version=http_version)
    printed = output(joined, 'echo "$MODE|$E2B_SANDBOX|$E2B_SANDBOX_ID|$E2B_TEMPLATE_ID"')
    assert printed == f"a b\n'c'|true|{made.sandbox_id}|{info.template_id}\n"

    assert made.kill()
    assert not made.kill()
    assert not made.is_running()
    with pytest.raises(SandboxNotFoundException):
        made.get_info()
    with pytest.raises(SandboxNotRunningException):
        made.commands.run("true")
    with pytest.raises(SandboxNotRunningException):
        made.files.read("/etc/hostname")


def test_connect_only_lengthens_a_deadline_and_set_timeout_may_shorten_it(rig, new_sandbox):
    made = new_sandbox(timeout=1000)
    first = made.get_info().end_at
    made.connect(timeout=10)
    assert made.get_info().end_at == first

    for change, seconds in ((made.connect, 40 * 86400), (made.set_timeout, 500)):
        before = now(rig)
        change(timeout=seconds)
        counted_from = made.get_info().end_at - timedelta(seconds=seconds)
        assert before - timedelta(seconds=1) <= counted_from <= now(rig) + timedelta(seconds=1)

    made.set_timeout(1)
    wait_for(lambda: not made.is_running(), "the deadline to pass", PATIENCE_S)
    with pytest.raises(SandboxNotFoundException):
        made.set_timeout(60)


def test_a_refresh_only_lengthens_a_deadline(rig, new_sandbox):
    made = new_sandbox(timeout=1000)
    path, first = f"/sandboxes/{made.sandbox_id}/refreshes", made.get_info().end_at
    assert rig.request("POST", path) == (204, None)
    assert made.get_info().end_at == first
    assert rig.request("POST", path, {"duration": 3000}) == (204, None)
    assert made.get_info().end_at >= first + timedelta(seconds=1999)


def test_a_sandbox_reports_its_network_and_lifecycle(new_sandbox):
    network = {"allow_public_traffic": False, "mask_request_host": "app.test:${PORT}"}
    made = new_sandbox(network=network, allow_internet_access=True)
    info = made.get_info()
    assert {name: info.network[name] for name in network} == network
    assert (info.lifecycle["on_timeout"], info.lifecycle["auto_resume"]) == ("kill", False)
    assert made.traffic_access_token
    assert Sandbox.connect(made.sandbox_id).traffic_access_token == made.traffic_access_token


def test_lists_are_paged_ordered_and_filtered(team, http_version):
    labels = [{"kind": "a&b=c", "n": "0"}, {"kind": "a&b=c", "n": "1"}, {"k=é": "é +%20"}]
    made = [Sandbox.create(api_key=team.key, metadata=each) for each in labels]
    ids = [each.sandbox_id for each in made]

    def matching(**query) -> list[str]:
        return listed_ids(
            team.key, query=SandboxQuery(**query), order="asc", limit=1, http_version=http_version
        )

    pages = Sandbox.list(api_key=team.key, limit=2, http_version=http_version)
    assert [each.metadata for each in pages.next_items()] == [labels[2], labels[1]]
    assert pages.has_next
    assert [each.sandbox_id for each in pages.next_items()] == ids[:1]
    assert not pages.has_next

    assert matching() == ids
    assert matching(metadata={"kind": "a&b=c"}) == ids[:2]
    assert matching(metadata={"kind": "a&b=c", "n": "1"}) == [ids[1]]
    assert matching(metadata=labels[2]) == [ids[2]]
    assert matching(metadata={"kind": "a"}) == []
    assert matching(metadata={"kind=a&b": "c"}) == []
    assert matching(state=[SandboxState.RUNNING]) == ids
    assert matching(state=[SandboxState.PAUSED]) == []
    assert matching(template="base") == ids
    assert matching(template="other") == []
    just_after_first = made[0].get_info().started_at + timedelta(milliseconds=1)
    assert matching(started_after=just_after_first) == ids[1:]


def test_a_page_token_outlives_the_sandbox_that_it_follows(team):
    older, newer = (Sandbox.create(api_key=team.key) for _ in range(2))
    pages = Sandbox.list(api_key=team.key, limit=1)
    assert pages.next_items()[0].sandbox_id == newer.sandbox_id
    newer.kill()
    assert [each.sandbox_id for each in pages.next_items()] == [older.sandbox_id]


def test_a_repeated_create_makes_one_sandbox(team, new_team):
    key = unique("request")
    first = Sandbox.create(api_key=team.key, idempotency_key=key)
    again = Sandbox.create(api_key=team.key, idempotency_key=key)
    assert again.sandbox_id == first.sandbox_id
    assert output(again, "echo ok") == "ok\n"
    with pytest.raises(SandboxException, match="409"):
        Sandbox.create(api_key=team.key, idempotency_key=key, metadata={"other": "body"})
    assert listed_ids(team.key) == [first.sandbox_id]

    strangers = Sandbox.create(api_key=new_team().key, idempotency_key=key)
    assert strangers.sandbox_id != first.sandbox_id


@pytest.mark.parametrize("prefix", ["", "/v2"], ids=["plain", "v2"])
def test_both_generations_of_routes_serve(rig, team, prefix):
    def call(method: str, path: str, body=None):
        return rig.request(method, prefix + path, body, key=team.key)

    status, made = call("POST", "/sandboxes", {"templateID": "base", "timeout": 600})
    assert status == 201
    assert call("POST", f"/sandboxes/{made['sandboxID']}/connect", {"timeout": 1}) == (200, made)
    status, listed = call("GET", "/sandboxes")
    assert (status, [each["sandboxID"] for each in listed]) == (200, [made["sandboxID"]])
    assert made["envdAccessToken"] not in str(listed)


def test_metrics_follow_what_the_guest_does(new_sandbox):
    made = new_sandbox()
    before = made.get_metrics()[-1]
    assert 400 << 20 < before.mem_total <= 576 << 20
    assert before.cpu_count == made.get_info().cpu_count

    output(made, "head -c 24M /dev/zero >/dev/shm/memory; head -c 16M /dev/zero >disk; sync")
    made.commands.run("while :; do :; done", background=True)

    def shows_the_work() -> bool:
        last = made.get_metrics()[-1]
        return (
            last.mem_used > before.mem_used + (20 << 20)
            and last.disk_used >= before.disk_used + (16 << 20)
            and last.cpu_used_pct > 30
        )

    wait_for(shows_the_work, "metrics to show the work", PATIENCE_S, 1)
    assert made.get_metrics(end=datetime(2001, 1, 1, tzinfo=UTC)) == []
    assert made.get_metrics(start=before.timestamp + timedelta(days=1)) == []


def test_metrics_of_many_give_the_latest_of_each_that_runs(rig, sandbox, new_sandbox):
    ids = [sandbox.sandbox_id, new_sandbox().sandbox_id]
    status, reply = rig.request("GET", f"/sandboxes/metrics?sandbox_ids=gone,{','.join(ids)}")
    assert (status, list(reply["sandboxes"])) == (200, ids)
    for sample in reply["sandboxes"].values():
        assert 0 < sample["memUsed"] < sample["memTotal"]
        assert abs(sample["timestampUnix"] - now(rig).timestamp()) < PATIENCE_S


def test_logs_tell_of_commands_and_outlast_their_sandbox(rig, new_sandbox):
    made = new_sandbox()

    def logs(query: str = "") -> list[dict]:
        status, reply = rig.request("GET", f"/v2/sandboxes/{made.sandbox_id}/logs?{query}")
        assert status == 200, reply
        return reply["logs"]

    assert attempt(made, "exit 42").exit_code == 42
    attempt(made, "kill -9 $$")
    entries = logs()
    (ended,) = logs("search=status+42")
    (killed,) = logs("level=error")
    assert (ended["level"], ended["fields"]) == ("info", {"source": "guest"})
    assert "signal 9" in killed["message"]
    assert logs("direction=backward&limit=2") == entries[:-3:-1]
    after_ms = round(datetime.fromisoformat(ended["timestamp"]).timestamp() * 1000) + 1
    assert logs(f"cursor={after_ms}") == [e for e in entries if e["timestamp"] > ended["timestamp"]]

    _, plain = rig.request("GET", f"/sandboxes/{made.sandbox_id}/logs")
    assert plain["logEntries"] == entries
    lines = [json.loads(each["line"]) for each in plain["logs"]]
    assert [each["message"] for each in lines] == [each["message"] for each in entries]

    made.kill()
    assert [each["message"] for each in logs()] == [
        "sandbox.created: from template base",
        "sandbox.ended: it was killed on request",
    ]


def test_the_built_in_template_is_listed(rig, sandbox):
    (base,) = Template.list().next_items()
    assert base.template_id == sandbox.get_info().template_id
    assert Template.exists("base")
    assert not Template.exists("other")


def test_the_base_template_has_its_tools(sandbox):
    assert "Debian GNU/Linux 13" in sandbox.files.read("/etc/os-release")
    output(sandbox, "type bash git curl python3 pip node npm ip ss ps")
    assert output(sandbox, "sudo -n id -un") == "root\n"
    assert output(sandbox, "node -p '6 * 7'") == "42\n"
