"""Teams, roles, keys and quotas."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import AuthenticationException, RateLimitException, Sandbox, SandboxException

from functional.support import (
    OWN,
    PATIENCE_S,
    UNKNOWN_ID,
    http_client,
    listed_ids,
    new_key,
    routed,
    unique,
)
from rig import wait_for
from rig.support import ROOT

pytestmark = pytest.mark.sdk

READS = [
    ("GET", "/sandboxes/{}", None),
    ("GET", "/sandboxes/{}/metrics", None),
    ("GET", "/sandboxes/{}/logs", None),
    ("GET", "/v2/sandboxes/{}/logs", None),
]
CHANGES = [
    ("POST", "/sandboxes/{}/connect", {"timeout": 9000}),
    ("POST", "/v2/sandboxes/{}/connect", {}),
    ("POST", "/sandboxes/{}/timeout", {"timeout": 1}),
    ("POST", "/sandboxes/{}/refreshes", {"duration": 9000}),
    ("DELETE", "/sandboxes/{}", None),
]


def test_another_teams_sandbox_looks_like_none_at_all(rig, team, new_team):
    theirs = Sandbox.create(api_key=team.key).sandbox_id
    for key in (new_team().key, rig.key):
        assert theirs not in listed_ids(key)
        assert theirs not in str(rig.request("GET", "/sandboxes", key=key))
        metrics = rig.request("GET", f"/sandboxes/metrics?sandbox_ids={theirs}", key=key)
        assert metrics == (200, {"sandboxes": {}})
        for method, path, body in READS + CHANGES:
            status, reply = rig.request(method, path.format(theirs), body, key=key)
            _, unknown = rig.request(method, path.format(UNKNOWN_ID), body, key=key)
            assert status == 404, path
            assert json.dumps(reply).replace(theirs, UNKNOWN_ID) == json.dumps(unknown)
    assert listed_ids(team.key) == [theirs]

    Sandbox.kill(theirs, api_key=team.key)
    assert rig.request("GET", f"/v2/sandboxes/{theirs}/logs", key=team.key)[0] == 200
    assert rig.request("GET", f"/v2/sandboxes/{theirs}/logs")[0] == 404


def test_only_its_own_token_opens_a_sandbox(rig, sandbox, new_sandbox, http):
    other = routed(new_sandbox())["X-Access-Token"]
    for token in (routed(sandbox)["X-Access-Token"], other, rig.key, ""):
        headers = {**routed(sandbox), "X-Access-Token": token, "X-API-Key": rig.key}
        expected = 200 if token == routed(sandbox)["X-Access-Token"] else 401
        assert http.get("/files?path=/etc/passwd", headers=headers).status_code == expected
        assert http.post("/process.Process/List", json={}, headers=headers).status_code == expected


def test_a_read_only_key_sees_but_cannot_act_or_enter(rig, team):
    made = Sandbox.create(api_key=team.key, network={"allow_public_traffic": False})
    key = new_key(rig, team.name, "read-only")["key"]
    assert listed_ids(key) == [made.sandbox_id]
    for method, path, body in READS:
        status, reply = rig.request(method, path.format(made.sandbox_id), body, key=key)
        assert status == 200, path
        assert routed(made)["X-Access-Token"] not in str(reply)
        assert made.traffic_access_token not in str(reply)
    for method, path, body in [*CHANGES, ("POST", "/sandboxes", {"templateID": "base"})]:
        assert rig.request(method, path.format(made.sandbox_id), body, key=key)[0] == 403, path
    assert listed_ids(team.key) == [made.sandbox_id]


def test_a_tunnel_needs_a_member_of_the_team(rig, team):
    made = Sandbox.create(api_key=team.key)
    refusals = {"": 401, rig.key: 404, new_key(rig, team.name, "read-only")["key"]: 403}
    with http_client(rig) as http:
        for key, status in refusals.items():
            headers = {"X-API-Key": key, "Connection": "Upgrade", "Upgrade": "tcp"}
            reply = http.get(f"{OWN}/sandboxes/{made.sandbox_id}/ports/22", headers=headers)
            assert reply.status_code == status


def test_only_an_administrator_manages_teams_keys_and_the_certificate(rig, team):
    key_id = rig.request("GET", f"{OWN}/whoami", key=team.key)[1]["keyID"]
    for method, path, body in [
        ("GET", "/teams", None),
        ("POST", "/teams", {"name": "mine"}),
        ("PATCH", f"/teams/{team.name}", {"quota": {"sandboxes": 0}}),
        ("DELETE", f"/teams/{team.name}", None),
        ("GET", "/keys", None),
        ("POST", "/keys", {"name": "mine", "role": "administrator"}),
        ("DELETE", f"/keys/{key_id}", None),
        ("PUT", "/certificate", {"certificate": "a", "key": "b"}),
        ("DELETE", "/certificate", None),
    ]:
        status, reply = rig.request(method, OWN + path, body, key=team.key)
        assert status == 403, path
        assert "administrator" in reply["message"]


def test_a_revoked_key_stops_at_once(rig, team, http_version):
    key = new_key(rig, team.name)
    assert listed_ids(key["key"], http_version=http_version) == []
    assert rig.request("DELETE", f"{OWN}/keys/{key['keyID']}")[0] == 204
    with pytest.raises(AuthenticationException):
        listed_ids(key["key"], http_version=http_version)


def test_a_key_expires(rig, team):
    lasting = new_key(rig, team.name, expiresInSeconds=3600)["key"]
    brief = new_key(rig, team.name, expiresInSeconds=1)["key"]
    wait_for(lambda: rig.request("GET", "/sandboxes", key=brief)[0] == 401, "expiry", PATIENCE_S)
    assert rig.request("GET", "/sandboxes", key=lasting) == (200, [])


def test_a_key_is_never_stored_or_shown_again(rig, team):
    made = new_key(rig, team.name)
    secret = made["key"].removeprefix("e2b_")
    assert made["keyID"] in str(listed := rig.request("GET", f"{OWN}/keys"))
    assert secret not in str(listed)
    assert secret not in rig.console()

    def files_holding(text: str) -> str:
        return rig.shell(f"grep -l {text} $(find /data -maxdepth 2 -type f -size -8192k) || true")

    assert files_holding(made["keyID"])
    assert not files_holding(secret)


@pytest.mark.parametrize(
    ("field", "word"),
    [("sandboxes", "sandbox"), ("cpuCount", "CPU"), ("memoryMB", "memory"), ("diskMB", "disk")],
)
def test_a_quota_refuses_by_name_until_there_is_room(rig, team, field, word):
    first = Sandbox.create(api_key=team.key)
    _, teams = rig.request("GET", f"{OWN}/teams")
    (used,) = [each["used"][field] for each in teams if each["name"] == team.name]
    quota = {"quota": {field: 2 * used - 1}}
    assert rig.request("PATCH", f"{OWN}/teams/{team.name}", quota)[0] == 200

    with pytest.raises(RateLimitException, match=f"(?i)quota.*{word}|{word}.*quota"):
        Sandbox.create(api_key=team.key)
    assert listed_ids(team.key) == [first.sandbox_id]
    first.kill()
    assert Sandbox.create(api_key=team.key).is_running()


def test_creates_that_race_cannot_exceed_a_quota(rig, new_team):
    team = new_team(sandboxes=2)

    def create(_: int) -> int:
        return rig.request("POST", "/v2/sandboxes", {"templateID": "base"}, key=team.key)[0]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(create, range(8))) == [201] * 2 + [429] * 6


def test_a_lifetime_limit_cannot_be_outrun(new_team):
    team = new_team(lifetimeSeconds=600)
    with pytest.raises(SandboxException, match="600"):
        Sandbox.create(api_key=team.key, timeout=601)
    made = Sandbox.create(api_key=team.key, timeout=600)
    for extend in (made.set_timeout, made.connect):
        with contextlib.suppress(SandboxException):
            extend(timeout=3600)
        info = made.get_info()
        assert (info.end_at - info.started_at).total_seconds() <= 600


def test_a_team_goes_only_when_empty_and_takes_its_keys(rig):
    name = unique("team")
    assert rig.request("POST", f"{OWN}/teams", {"name": name})[0] == 201
    assert rig.request("POST", f"{OWN}/teams", {"name": name})[0] == 409
    key = new_key(rig, name)["key"]
    with Sandbox.create(api_key=key):
        assert rig.request("DELETE", f"{OWN}/teams/{name}")[0] == 409
    assert rig.request("DELETE", f"{OWN}/teams/{name}")[0] == 204
    assert rig.request("GET", "/sandboxes", key=key)[0] == 401


def test_a_quota_change_keeps_the_fields_that_it_leaves_out(rig, new_team):
    team = new_team(sandboxes=3, memoryMB=2048)
    change = {"quota": {"sandboxes": 0, "cpuCount": 8}}
    status, changed = rig.request("PATCH", f"{OWN}/teams/{team.name}", change)
    assert status == 200
    assert {name: limit for name, limit in changed["quota"].items() if limit} == {
        "cpuCount": 8,
        "memoryMB": 2048,
    }
    assert rig.request("PATCH", f"{OWN}/teams/{unique('none')}", change)[0] == 404


def test_replies_have_the_shapes_of_the_openapi_file(rig, team):
    document = json.loads((ROOT / "docs/openapi.json").read_text())
    kinds = {str: "string", int: "integer", bool: "boolean", list: "array", dict: "object"}

    def check(value, schema):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        assert ("null" if value is None else kinds[type(value)]) in schema["type"]
        assert value in schema.get("enum", [value])
        if isinstance(value, list):
            for item in value:
                check(item, schema["items"])
        if isinstance(value, dict):
            assert set(schema.get("required", ())) <= set(value) <= set(schema["properties"])
            for name, member in value.items():
                check(member, schema["properties"][name])

    for method, path, body in [
        ("GET", "/health", None),
        ("GET", f"{OWN}/status", None),
        ("GET", f"{OWN}/whoami", None),
        ("GET", f"{OWN}/update", None),
        ("POST", f"{OWN}/keys", {"name": "brief", "team": team.name, "expiresInSeconds": 60}),
        ("GET", f"{OWN}/keys", None),
        ("GET", f"{OWN}/teams", None),
        ("GET", OWN + "/audit/{log}", None),
        ("PATCH", OWN + "/teams/{team}", {"quota": {"sandboxes": 1}}),
    ]:
        status, reply = rig.request(method, path.format(team=team.name, log="actions"), body)
        described = document["paths"][path][method.lower()]["responses"][str(status)]
        check(reply, described["content"]["application/json"]["schema"])


def test_the_last_administrator_cannot_be_removed(rig):
    _, own = rig.request("GET", f"{OWN}/whoami")
    _, keys = rig.request("GET", f"{OWN}/keys")
    assert [each for each in keys if each["role"] == "administrator"] == [own]
    status, reply = rig.request("DELETE", f"{OWN}/keys/{own['keyID']}")
    assert (status, "last administrator" in reply["message"]) == (409, True)
    assert rig.request("DELETE", f"{OWN}/teams/{own['teamID']}")[0] == 409
