"""Signing in by key: the cookie, the proof, and what each is worth without the other."""

from datetime import datetime

import httpx
import pytest

from appliance.support import Log
from console.visitor import (  # noqa: F401
    COOKIE,
    PROOF,
    SIGN_IN,
    assert_refused,
    new_visitor,
    visitor,
)
from functional import host
from functional.conftest import new_sandbox, new_team, team  # noqa: F401
from functional.support import OWN, PATIENCE_S, UNKNOWN_KEY, new_key, routed
from functional.test_ports import by_name, serve
from rig import wait_for

# ruff: noqa: F811
pytestmark = pytest.mark.console


@pytest.fixture
def key(rig, team):
    return new_key(rig, team.name)


@pytest.fixture
def member(visitor, key):
    assert visitor.sign_in(key["key"]).status_code == 201
    return visitor


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_a_key_gives_a_sign_in_with_its_role_until_it_is_signed_out(new_visitor, key, version):
    visitor, team = new_visitor(version), key["teamName"]
    reply = visitor.sign_in(f" {key['key']}\r\n")
    session = visitor.session()
    assert (reply.status_code, reply.json()) == (201, {**session, "proof": visitor.proof})
    assert reply.headers["set-cookie"] == (
        f"{COOKIE}={visitor.cookie}; Secure; HttpOnly; SameSite=Strict; Path=/"
    )
    assert visitor.cookie not in reply.text
    now = datetime.fromisoformat(visitor.http.get(f"{OWN}/status").json()["time"])
    left_s = (datetime.fromisoformat(session.pop("expiresAt")) - now).total_seconds()
    assert left_s == pytest.approx(8 * 3600, abs=PATIENCE_S)
    grant = {"team": team, "role": "member"}
    assert session == {"name": key["name"], "method": "key", "teams": [grant], **grant}

    assert visitor.http.get(f"{OWN}/whoami").json()["keyID"] == key["keyID"]
    assert visitor.http.get("/metrics").status_code == 200
    assert_refused(visitor.http.get(f"{OWN}/keys"), 403, "administrator")
    assert visitor.http.patch(SIGN_IN, json={"team": team}).json()["team"] == team
    assert_refused(visitor.http.patch(SIGN_IN, json={"team": "default"}), 403, "no role")

    kept = {"Cookie": f"{COOKIE}={visitor.cookie}"}
    assert visitor.http.delete(SIGN_IN).status_code == 204
    assert COOKIE not in visitor.http.cookies
    assert_refused(visitor.http.get("/v2/sandboxes", headers=kept), 401, "signed out")


def test_a_bad_key_is_refused_by_cause(visitor):
    for text, cause in ((UNKNOWN_KEY, "unknown"), (" ", "empty"), ("k" * 65, "too long")):
        assert_refused(visitor.sign_in(text), 401, cause)
    for body, cause in (({}, "key"), ({"key": 1}, "key"), ({"key": "k", "stay": 1}, "stay")):
        assert_refused(visitor.http.post(SIGN_IN, json=body), 400, cause)


def test_neither_half_works_alone_or_with_anothers_or_as_a_key(member, new_visitor, key):
    other = new_visitor()
    other.sign_in(key["key"])
    cookie = {"Cookie": f"{COOKIE}={member.cookie}"}
    joined = member.cookie + member.proof
    bare = new_visitor()
    for headers, cause in (
        (cookie, "proof in X-Redoubt-Proof is missing"),
        ({PROOF: member.proof}, "cookie is missing"),
        ({**cookie, PROOF: other.proof}, "unknown"),
        ({**cookie, PROOF: member.proof + "a"}, "malformed"),
        ({"Cookie": f"x{COOKIE}={member.cookie}", PROOF: member.proof}, "cookie is missing"),
        ({"X-API-Key": joined}, "unknown"),
        ({"X-API-Key": key["key"]}, "no sign-in"),
    ):
        assert_refused(bare.http.get(SIGN_IN, headers=headers), 401, cause)
    assert_refused(bare.sign_in(f"{member.cookie}\n{member.proof}"), 401, "not an API key")
    among_others = {"Cookie": f"a=1; {COOKIE}={member.cookie}; b=2", PROOF: member.proof}
    assert bare.http.get(SIGN_IN, headers=among_others).status_code == 200


def test_a_page_of_another_origin_can_neither_use_a_sign_in_nor_make_one(rig, member, key):
    def attempts(headers):
        yield member.http.get("/v2/sandboxes", headers=headers)
        yield member.http.post(SIGN_IN, json={"key": key["key"]}, headers=headers)

    for origin in ("https://evil.test", "https://127.0.0.1:1", "null", rig.plain_url):
        for reply in attempts({"Origin": origin}):
            assert_refused(reply, 403, "Origin")
    for site in ("same-site", "cross-site"):
        for reply in attempts({"Sec-Fetch-Site": site}):
            assert_refused(reply, 403, site)
    own = {"Origin": rig.url, "Sec-Fetch-Site": "same-origin"}
    assert [reply.status_code for reply in attempts(own)] == [200, 201]


def test_plain_http_can_neither_use_a_sign_in_nor_make_one(rig, member, key):
    with httpx.Client(base_url=rig.plain_url, timeout=PATIENCE_S, trust_env=False) as plain:
        assert_refused(plain.post(SIGN_IN, json={"key": key["key"]}), 403, "needs HTTPS")
        both = {"Cookie": f"{COOKIE}={member.cookie}", PROOF: member.proof}
        assert_refused(plain.get("/v2/sandboxes", headers=both), 403, "needs HTTPS")


def test_only_a_download_takes_the_proof_in_its_query(rig, visitor, team):
    visitor.sign_in(new_key(rig, team.name, "administrator")["key"])
    query = {"proof": visitor.http.headers.pop(PROOF)}
    after = {"after": Log(rig).start}
    export = visitor.http.get(f"{OWN}/audit/actions/export", params=query | after)
    assert export.status_code == 200
    assert visitor.http.head(f"{OWN}/sbom", params=query).status_code == 200
    assert_refused(visitor.http.get(f"{OWN}/snapshots/none/export", params=query), 404, "none")
    assert_refused(visitor.http.get(f"{OWN}/sbom"), 401, "proof")
    assert_refused(visitor.http.get(f"{OWN}/keys", params=query), 401, "proof")


def test_an_mcp_tool_acts_with_the_sign_in(member):
    params = {"name": "list_sandboxes", "arguments": {}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    reply = member.http.post("/mcp", json=call, headers={"Accept": "application/json"})
    assert not reply.json()["result"].get("isError"), reply.text


def test_a_sign_in_ends_with_its_key(rig, member, key):
    assert rig.request("DELETE", f"{OWN}/keys/{key['keyID']}")[0] == 204
    assert_refused(member.http.get(SIGN_IN), 401, "its key was revoked")

    brief = new_key(rig, key["teamName"], expiresInSeconds=600)
    assert member.sign_in(brief["key"]).json()["expiresAt"] == brief["expiresAt"]


def test_sign_ins_and_refusals_are_audited_with_no_secret(rig, visitor, key):
    actions, traffic = Log(rig), Log(rig, "traffic")
    visitor.sign_in(UNKNOWN_KEY)
    visitor.sign_in(key["key"])
    halves = (visitor.cookie, visitor.proof)
    visitor.http.get(f"{OWN}/backup", params={"proof": visitor.proof})
    visitor.http.delete(SIGN_IN)
    began, ended = (each for each in actions.records() if each["actor"] == key["keyID"])
    assert (began["action"], ended["action"]) == ("signin.began", "signin.ended")
    assert began["detail"] == f"member from 198.51.100.1 by key: {key['name']}"
    wait_for(lambda: key["keyID"] in traffic.export(), "the refusal's record", PATIENCE_S)
    logs = actions.export() + traffic.export()
    assert f"POST {SIGN_IN} (the API key is unknown" in logs
    assert not [secret for secret in (*halves, key["key"], UNKNOWN_KEY) if secret in logs]


def test_a_guest_gets_neither_half_and_sets_no_cookie_for_the_api(rig, member, new_sandbox, key):
    sandbox, commands = new_sandbox(api_key=key["key"]), Log(rig, "commands")
    _, port = serve(sandbox)
    cookies = {"Cookie": f"a=1; {COOKIE}={member.cookie}; b=2"}

    on_its_own = member.http.get("/", **by_name(sandbox, port, **cookies))
    on_the_apis = member.http.get("/", headers=routed(sandbox, port) | cookies)
    assert on_its_own.json()["headers"]["cookie"] == "a=1; b=2"
    assert "cookie" not in on_the_apis.json()["headers"]
    for reply in (on_its_own, on_the_apis):
        assert member.proof == reply.request.headers[PROOF]
        assert not [half for half in (member.cookie, member.proof) if half in reply.text]
    assert ("set-cookie" in on_its_own.headers, "set-cookie" in on_the_apis.headers) == (
        True,
        False,
    )

    member.http.get("/files", params={"path": "/etc/hostname"}, headers=routed(sandbox))
    wait_for(lambda: key["keyID"] in commands.export(), "the call to be the sign-in's", PATIENCE_S)


@pytest.mark.soak
def test_a_sign_in_outlasts_the_supervisor_and_api(rig, member, new_visitor):
    session = member.session()
    both = {"Cookie": f"{COOKIE}={member.cookie}", PROOF: member.proof}
    for program in ("supervisor", "api"):
        host.crash(rig, program)
        assert new_visitor().http.get(SIGN_IN, headers=both).json() == session
