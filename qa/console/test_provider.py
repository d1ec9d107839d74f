"""Signing in by an OpenID Connect provider in the lab."""

import contextlib
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import parse_qsl, urlsplit

import pytest

from appliance.support import Log
from console.provider import (
    ADDRESS,
    CLIENT_ID,
    CLIENT_SECRET,
    LABEL,
    NAME,
    SETTINGS,
    Provider,
    SigningKey,
)
from console.visitor import (  # noqa: F401
    PROOF,
    SIGN_IN,
    assert_refused,
    new_visitor,
    visitor,
)
from functional import host
from functional.conftest import new_team, team  # noqa: F401
from functional.support import (
    OWN,
    PATIENCE_S,
    redoubt,
    redoubt_ok,
    self_signed,
    trust,
    unique,
)
from network.resolver import Resolver
from network.service import Services
from rig import wait_for
from rig.lab import APPLIANCE, ROUTER

# ruff: noqa: F811
pytestmark = pytest.mark.console

STAFF = ("staff", "default", "read-only")


@pytest.fixture
def services(rig):
    with contextlib.closing(Services(rig.lab)) as listeners:
        yield listeners
    assert rig.request("DELETE", SETTINGS)[0] == 204


@pytest.fixture
def provider(services, tmp_path):
    return Provider(services, tmp_path)


@pytest.fixture
def configure(rig, provider):
    def put(*mappings, **more):
        status, reply = rig.request("PUT", SETTINGS, provider.settings(*mappings, **more))
        assert status == 200, reply
        return reply

    return put


def sign_in(visitor, provider, user="ada", **claims):
    return visitor.finish(provider.authorize(visitor.begin(), user, **claims))


def test_groups_give_teams_and_roles_and_the_log_tells_who_acted(
    rig, provider, configure, visitor, team
):
    log = Log(rig)
    configure(
        STAFF,
        ("staff", team.name, "read-only"),
        ("builders", team.name, "member"),
        ("operators", "default", "administrator"),
    )
    assert visitor.http.get(f"{SIGN_IN}/methods").json() == {"provider": LABEL}
    back = provider.authorize(visitor.begin(), "ada", groups=["staff", "builders", "Operators"])
    assert back.startswith(f"{rig.url}/console/?")
    first_proof = visitor.proof
    reply = visitor.finish(back)
    session = visitor.session()
    assert (reply.status_code, reply.json()) == (201, {**session, "proof": visitor.proof})
    assert visitor.proof != first_proof
    grants = [{"team": team.name, "role": "member"}, {"team": "default", "role": "read-only"}]
    del session["expiresAt"]
    assert session == {"name": "ada", "method": "provider", "teams": grants, **grants[0]}
    assert provider.requests == ["openid-configuration", "token", "keys"]

    secret = {"name": unique("secret"), "value": "v"}
    assert visitor.http.post("/secrets", json=secret).status_code == 201
    assert_refused(visitor.http.get(SETTINGS), 403, "administrator")
    assert visitor.http.patch(SIGN_IN, json={"team": "default"}).json()["role"] == "read-only"
    assert_refused(visitor.http.post("/secrets", json=secret), 403, "read-only")
    user_id = visitor.http.get(f"{OWN}/whoami").json()["keyID"]
    assert visitor.http.delete(SIGN_IN).status_code == 204

    own = [each for each in log.records() if each["actor"] == user_id]
    actions = ["signin.began", "secret.created", "signin.switched", "signin.ended"]
    assert [each["action"] for each in own] == actions
    assert own[0]["detail"] == (
        f"member from {ROUTER} by {provider.issuer} as subject id-of-ada: ada"
    )
    assert "administrator: operators" in log.details("provider.mapped")
    assert CLIENT_SECRET not in log.export()


def test_a_user_in_no_mapped_group_is_told_so(rig, provider, configure, visitor):
    traffic = Log(rig, "traffic")
    configure(STAFF)
    assert_refused(sign_in(visitor, provider, groups=["guests"]), 403, "ada is in no group")
    assert_refused(sign_in(visitor, provider), 403, 'sent no claim "groups"')
    overage = {"_claim_names": {"groups": "src1"}}
    assert_refused(sign_in(visitor, provider, **overage), 403, "too many groups")
    assert traffic.details("signin.refused")[0].endswith("as subject id-of-ada: ada")


def test_groups_may_come_from_userinfo_but_only_of_the_same_user(provider, configure, visitor):
    configure(STAFF, groupsClaim="roles")
    assert sign_in(visitor, provider, user_info={"roles": "staff"}).status_code == 201
    another = {"sub": "id-of-bob", "roles": ["staff"]}
    assert_refused(sign_in(visitor, provider, user_info=another), 401, "another user")


def test_an_attempt_is_good_once_and_only_in_its_browser(provider, configure, new_visitor):
    configure(STAFF)
    victim, attacker = new_visitor(), new_visitor()
    back = provider.authorize(victim.begin(), "ada", groups=["staff"])
    proof = victim.proof
    assert_refused(attacker.finish(back), 401, "proof")
    own_state = dict(parse_qsl(urlsplit(attacker.begin()).query))["state"]
    assert_refused(attacker.finish(back), 401, "not begun in this browser")
    assert provider.requests == ["openid-configuration"]
    assert victim.finish(back).status_code == 201
    victim.http.headers[PROOF] = proof
    assert_refused(victim.finish(back), 401, "used already")

    stolen = provider.authorize(victim.begin(), "ada", groups=["staff"])
    assert_refused(attacker.finish(stolen, state=own_state), 401, "invalid_grant: Code not valid")
    for issuer, cause in (("https://other.test", "not the provider"), (None, "missing")):
        back = provider.authorize(victim.begin(), "ada", groups=["staff"])
        assert_refused(victim.finish(back, iss=issuer), 401, cause)
    for step in ("begin", "finish"):
        forged = victim.http.post(
            f"{SIGN_IN}/{step}", json={}, headers={"Origin": "https://e.test"}
        )
        assert_refused(forged, 403, "Origin")


def test_a_token_that_is_not_for_this_attempt_is_refused(provider, configure, visitor, tmp_path):
    configure(STAFF)
    for claims, cause in (({"nonce": "old"}, "nonce"), ({"iat": time.time() + 86400}, "clock")):
        assert_refused(sign_in(visitor, provider, groups=["staff"], **claims), 401, cause)
    provider.signer = SigningKey(tmp_path)
    assert_refused(sign_in(visitor, provider, groups=["staff"]), 401, "lists no key")
    provider.key = provider.signer
    assert sign_in(visitor, provider, groups=["staff"]).status_code == 201


def test_a_provider_that_misbehaves_signs_nobody_in(provider, configure, visitor):
    configure(STAFF)
    for step, answer, cause in (
        ("token", (307, f"{provider.issuer}/elsewhere"), "HTTP 307"),
        ("token", (200, ["tokens"]), "not a JSON object"),
        ("keys", (302, "https://203.0.113.152/keys"), "another host"),
        ("keys", (200, {"keys": "k" * (1 << 20)}), "more than"),
    ):
        provider.faults = {step: lambda answer=answer: answer}
        assert_refused(sign_in(visitor, provider, groups=["staff"]), 503, cause)
    assert "elsewhere" not in provider.requests


def test_the_secret_is_kept_only_for_its_client_and_is_never_shown(
    rig, provider, configure, visitor
):
    shown = configure(STAFF)
    expected = provider.settings(STAFF, scopes=["openid", "profile", "email"], groupsClaim="groups")
    del expected["clientSecret"]
    assert shown == {**expected, "hasClientSecret": True, "lifetimeSeconds": 8 * 3600}
    assert rig.request("GET", SETTINGS) == (200, shown)

    provider.discovery["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    assert configure(STAFF, clientSecret=None)["hasClientSecret"]
    assert sign_in(visitor, provider, groups=["staff"]).status_code == 201
    assert not configure(STAFF, clientSecret=None, clientID="another")["hasClientSecret"]
    configure(STAFF, clientSecret=None)
    assert_refused(sign_in(visitor, provider, groups=["staff"]), 401, "invalid_client")
    provider.secret = None
    assert sign_in(visitor, provider, groups=["staff"]).status_code == 201


def test_a_sign_in_ends_with_its_team_its_settings_or_its_time(rig, provider, configure, visitor):
    name = unique("team")
    assert rig.request("POST", f"{OWN}/teams", {"name": name})[0] == 201
    configure(("brief", name, "member"), STAFF)
    assert sign_in(visitor, provider, groups=["brief"]).status_code == 201
    assert rig.request("DELETE", f"{OWN}/teams/{name}")[0] == 204
    assert_refused(visitor.http.get(SIGN_IN), 401, "its team was deleted")
    assert [each["group"] for each in rig.request("GET", SETTINGS)[1]["mappings"]] == ["staff"]

    configure(STAFF)
    assert sign_in(visitor, provider, groups=["staff"]).status_code == 201
    configure(STAFF)
    assert visitor.session()["name"] == "ada"
    configure(STAFF, lifetimeSeconds=1)
    assert_refused(visitor.http.get(SIGN_IN), 401, "settings were changed")

    assert sign_in(visitor, provider, groups=["staff"]).status_code == 201
    wait_for(lambda: "expired" in visitor.http.get(SIGN_IN).text, "its expiry", PATIENCE_S)


def test_settings_that_cannot_work_are_refused_by_cause(rig, provider, visitor, tmp_path):
    def refusal(*mappings, **changes):
        status, reply = rig.request("PUT", SETTINGS, provider.settings(*mappings, **changes))
        assert status == 400, reply
        return reply["message"]

    assert "https://" in refusal(issuer=f"http://{ADDRESS}")
    assert "openid" in refusal(scopes=["profile"])
    assert "prompt" in refusal(prompt="login")
    assert "role must be" in refusal(("staff", "default", "owner"))
    assert 'mapping 2: there is no team "nobody"' in refusal(STAFF, ("staff", "nobody", "member"))
    assert "the CA" in refusal(ca="junk")
    assert "not trusted" in refusal(ca=self_signed(tmp_path, f"IP:{ADDRESS}")[0].read_text())
    assert "not trusted" in refusal(ca=None)
    assert "refused" in refusal(issuer=f"https://{ADDRESS}:444")
    assert "closed" in refusal(issuer=f"https://{APPLIANCE}")
    assert "HTTP 404" in refusal(issuer=f"https://{ADDRESS}/realms/other")
    assert f'calls itself "{provider.issuer}"' in refusal(issuer=f"{provider.issuer}/")
    provider.discovery["token_endpoint"] = f"http://{ADDRESS}/token"
    assert "token_endpoint" in refusal()

    assert rig.request("GET", SETTINGS)[0] == 404
    assert visitor.http.get(f"{SIGN_IN}/methods").json() == {"provider": None}
    assert_refused(visitor.http.post(f"{SIGN_IN}/begin", json={}), 404, "no sign-in provider")


def test_the_cli_sets_up_a_provider_by_name_and_removes_it(services, visitor, tmp_path):
    provider = Provider(services, tmp_path, NAME)
    Resolver(services, ROUTER, {NAME: [ADDRESS]})
    words = ("sso", "set", provider.issuer, CLIENT_ID, "--ca", provider.certificate)
    assert "--map" in redoubt(*words).stderr
    assert "GROUP=TEAM:ROLE" in redoubt(*words, "--map", "staff").stderr
    group = "CN=Staff,DC=site"
    options = ("--map", f"{group}=default:member", "--scope=openid,groups", "--lifetime=1h")
    redoubt_ok(*words, *options, "--client-secret", input=f"{CLIENT_SECRET}\n")
    shown = json.loads(redoubt_ok("sso", "show", "--json"))
    assert (shown["scopes"], shown["lifetimeSeconds"]) == (["openid", "groups"], 3600)
    assert redoubt_ok("sso", "show").split()[-3:] == [group, "default", "member"]
    assert sign_in(visitor, provider, groups=[group]).json()["role"] == "member"

    redoubt_ok("sso", "rm")
    assert_refused(visitor.http.get(SIGN_IN), 401, "changed or removed")
    assert "no sign-in provider" in redoubt("sso", "show").stderr


@pytest.mark.soak
def test_settings_attempts_and_sign_ins_outlast_the_supervisor(
    rig, provider, configure, new_visitor
):
    settings = configure(STAFF)
    early, late = new_visitor(), new_visitor()
    used = provider.authorize(early.begin(), "ada", groups=["staff"])
    replay = {PROOF: early.proof}
    assert early.finish(used).status_code == 201
    back = provider.authorize(late.begin(), "bob", groups=["staff"])
    host.crash(rig, "supervisor")
    assert rig.request("GET", SETTINGS) == (200, settings)
    assert early.session()["name"] == "ada"
    assert late.finish(back).json()["name"] == "bob"
    early.http.headers.update(replay)
    assert_refused(early.finish(used), 401, "used already")
    assert rig.shell("grep -c -e s3cret -e 733363726574 /data/state.db || true").strip() == "0"


@pytest.mark.soak
def test_a_stranger_can_neither_flood_the_provider_nor_shut_others_out(
    rig, provider, configure, visitor
):
    configure(STAFF)
    back = provider.authorize(visitor.begin(), "ada", groups=["staff"])
    sock = rig.lab.bind("203.0.113.151", 0)
    sock.settimeout(PATIENCE_S)
    sock.connect((APPLIANCE, 443))
    stranger = HTTPConnection(APPLIANCE)
    stranger.sock = trust(rig).wrap_socket(sock, server_hostname=APPLIANCE)

    def post(step, body, **headers):
        stranger.request("POST", f"{SIGN_IN}/{step}", json.dumps(body), headers)
        return json.load(stranger.getresponse())

    def guess():
        begun = post("begin", {})
        state = dict(parse_qsl(urlsplit(begun["url"]).query))["state"]
        answer = {"code": "guess", "state": state, "iss": provider.issuer}
        return post("finish", answer, **{PROOF: begun["proof"]})["code"]

    with contextlib.closing(stranger):
        statuses = [guess() for _ in range(40)]
    assert set(statuses) == {401, 429}
    assert provider.requests.count("token") == statuses.count(401)
    assert visitor.finish(back).status_code == 201


@pytest.mark.soak
def test_more_sign_ins_than_seats_wait_their_turn_and_a_silent_provider_is_given_up_on(
    provider, configure, new_visitor
):
    def attempt(user):
        return sign_in(new_visitor(), provider, user, groups=["staff"])

    configure(STAFF)
    users = [f"user-{number}" for number in range(10)]
    with ThreadPoolExecutor(len(users)) as pool:
        assert [reply.json().get("name") for reply in pool.map(attempt, users)] == users

    given_up = threading.Event()
    provider.faults["token"] = lambda: (given_up.wait(PATIENCE_S), (500, {}))[1]
    reply = attempt("ada")
    given_up.set()
    assert_refused(reply, 503, "silent")
