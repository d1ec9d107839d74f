"""Whose saved state is whose, what it counts for, and requests that are refused."""

import pytest
from e2b import RateLimitException, Sandbox

from functional.support import OWN, UNKNOWN_ID, listed_ids, new_key, output
from snapshots.support import call, details, snapshot_ids, used_disk_mib

pytestmark = pytest.mark.snapshots

SANDBOX = "/sandboxes/{}"
CHECKPOINTS = f"{OWN}{SANDBOX}/checkpoints"
CHANGES = [
    ("POST", f"{SANDBOX}/pause", {}),
    ("POST", f"{SANDBOX}/resume", {}),
    ("POST", f"{SANDBOX}/fork", {}),
    ("POST", f"{SANDBOX}/snapshots", {}),
    ("POST", CHECKPOINTS, {}),
    ("POST", f"{CHECKPOINTS}/1/rollback", {}),
    ("POST", f"{CHECKPOINTS}/1/fork", {}),
    ("DELETE", f"{CHECKPOINTS}/1", None),
]


def set_quota(rig, team, **quota: int) -> None:
    assert rig.request("PATCH", f"{OWN}/teams/{team.name}", {"quota": quota})[0] == 200


def test_only_a_member_of_its_team_touches_saved_state(rig, owner, new_team, history):
    sandbox = Sandbox.create()
    history(sandbox).checkpoint()
    _, snapshot = call(rig, sandbox, "POST", f"{SANDBOX}/snapshots", {"name": "private"})
    reader, strangers = new_key(rig, owner.name, "read-only")["key"], [new_team().key, rig.key]

    def ask(key: str, method: str, path: str, body=None, subject: str = sandbox.sandbox_id):
        status, reply = rig.request(method, path.format(subject), body, key)
        return status, str(reply).replace(subject, "ID")

    for request in CHANGES:
        assert ask(reader, *request)[0] == 403
    assert ask(reader, "DELETE", "/templates/private")[0] == 403
    assert ask(reader, "GET", CHECKPOINTS)[0] == 200
    assert snapshot_ids(api_key=reader) == ["private:default"]
    for key in strangers:
        for request in [*CHANGES, ("GET", CHECKPOINTS, None)]:
            assert ask(key, *request) == ask(key, *request, UNKNOWN_ID)
            assert ask(key, *request)[0] == 404
        assert "private" not in ask(key, "GET", "/snapshots")[1] + ask(key, "GET", "/templates")[1]
        for name in ("private", snapshot["templateID"]):
            assert ask(key, "POST", "/v2/sandboxes", {"templateID": name})[0] == 404
            assert ask(key, "DELETE", f"/templates/{name}")[0] == 404
    assert (list(history(sandbox).entries()), snapshot_ids()) == ([0, 1], ["private:default"])

    sandbox.kill()
    status, reply = rig.request("DELETE", f"{OWN}/teams/{owner.name}")
    assert (status, "snapshots" in reply["message"]) == (409, True)


def test_quotas_count_forks_and_stored_state_but_not_a_paused_sandbox(rig, owner, history):
    set_quota(rig, owner, sandboxes=2)
    parent = Sandbox.create()
    child, *refused = parent.fork(count=3, timeout=600)
    assert [type(each) for each in refused] == [RateLimitException] * 2
    assert "quota is 2 sandboxes" in str(refused[0])
    assert call(rig, parent, "POST", f"{SANDBOX}/fork", {})[0] == 429

    child.pause()
    other = Sandbox.create()
    status, reply = call(rig, child, "POST", f"{SANDBOX}/connect", {})
    assert (status, "quota is 2 sandboxes" in reply["message"]) == (429, True)
    assert details(rig, child)["state"] == "paused"
    other.kill()
    assert output(child.connect(), "echo back") == "back\n"
    child.kill()

    set_quota(rig, owner, diskMB=details(rig, parent)["diskSizeMB"] + 1)
    checkpoint = history(parent).checkpoint()
    for path in (CHECKPOINTS, f"{SANDBOX}/snapshots"):
        status, reply = call(rig, parent, "POST", path, {})
        assert (status, "quota" in reply["message"]) == (429, True)
    history(parent).delete(checkpoint)
    parent.create_snapshot()
    assert history(parent).request("POST", body={})[0] == 429


def test_a_sandbox_that_was_admitted_fits_again_after_a_pause(rig, owner, history):
    parent = Sandbox.create()
    size = details(rig, parent)["diskSizeMB"]
    set_quota(rig, owner, diskMB=2 * size)
    (child,) = parent.fork(timeout=600)
    assert history(child).entries()[0]["storedMB"] > 0
    assert used_disk_mib(rig, owner) == 2 * size
    child.pause()
    assert output(child.connect(), "echo back") == "back\n"
    assert used_disk_mib(rig, owner) == 2 * size


def test_bad_requests_name_their_fault_and_change_nothing(rig, owner, history):
    sandbox = Sandbox.create()

    def expect(wanted: int, cause: str, method: str, path: str, body=None) -> None:
        status, reply = call(rig, sandbox, method, path, body)
        assert (status, cause in reply["message"]) == (wanted, True), (path, body, reply)

    for options, cause in [
        ({"autoPauseMemory": False}, "autoPause"),
        ({"autoPause": True, "autoPauseMemory": False, "autoResume": {"enabled": True}}, "autoR"),
        ({"metadata": {"redoubt.standby": "soon"}}, "redoubt.standby"),
        ({"metadata": {"redoubt.checkpoints": "1000"}}, "redoubt.checkpoints"),
        ({"metadata": {"redoubt.standyb": "1"}}, "redoubt.standyb"),
    ]:
        expect(400, cause, "POST", "/v2/sandboxes", {"templateID": "base", **options})
    for count in (0, 101, -1, 1.5, "2"):
        expect(400, "count", "POST", f"{SANDBOX}/fork", {"count": count})
    for name in ("../up", "a b", "é", ":tag", "name:", "a:b:c", "n" * 200, 7):
        expect(400, "name", "POST", f"{SANDBOX}/snapshots", {"name": name})
    expect(409, "built-in", "POST", f"{SANDBOX}/snapshots", {"name": "Base"})
    expect(403, "built-in", "DELETE", "/templates/base")
    expect(400, "memory", "POST", f"{SANDBOX}/pause", {"memory": "no"})
    for route in ("pause", "connect", "resume", "fork", "snapshots"):
        expect(400, "memroy", "POST", f"{SANDBOX}/{route}", {"memroy": False})
    expect(400, "owner", "GET", "/snapshots?owner={}")
    expect(400, "nextToken", "GET", "/snapshots?nextToken=x")
    expect(400, "label", "POST", CHECKPOINTS, {"label": "l" * 201})
    expect(400, "lable", "POST", CHECKPOINTS, {"lable": "x"})
    expect(400, "checkpoint 0", "DELETE", f"{CHECKPOINTS}/0")
    for method, suffix, body in [
        ("POST", "/rollback", {}),
        ("POST", "/fork", {}),
        ("DELETE", "", None),
    ]:
        expect(404, "no checkpoint 7", method, f"{CHECKPOINTS}/7{suffix}", body)
        for number in ("-1", "x", "4294967295"):
            expect(400, number, method, f"{CHECKPOINTS}/{number}{suffix}", body)
    assert output(sandbox, "echo alive") == "alive\n"

    sandbox.pause()
    expect(409, "paused", "POST", CHECKPOINTS, {})
    expect(409, "paused", "POST", f"{CHECKPOINTS}/0/rollback", {})
    expect(400, "memoryMB", "POST", f"{SANDBOX}/connect", {"memoryMB": 1024})
    assert details(rig, sandbox)["state"] == "paused"
    assert (listed_ids(owner.key), snapshot_ids()) == ([sandbox.sandbox_id], [])
    assert list(history(sandbox).entries()) == [0]
