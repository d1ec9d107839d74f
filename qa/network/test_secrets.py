"""Secrets: where they go, and where they never do."""

import base64
import secrets

import pytest
from e2b import Sandbox, SandboxException, Secret

from functional.support import attempt, output, redoubt_ok
from network.packages import GREETING
from network.site import OTHER
from network.support import EVERYWHERE, header_rule, only, refused, slot_of
from rig.swap import replace_file, stripped

pytestmark = pytest.mark.network

PLACEHOLDER = "${e2b.secrets.token}"


@pytest.fixture
def value():
    return f"dummy-{secrets.token_hex(16)}"


def store(value, *hosts, name="token"):
    return redoubt_ok("secret", "set", name, "--host", ",".join(hosts), input=value).strip()


@pytest.fixture
def injecting(guest, allow, value):
    """A sandbox that may reach allowed.test, and has the secret added for it."""
    allow("allowed.test")
    store(value, "allowed.test")
    guest.sandbox.update_network(header_rule("allowed.test", f"Bearer {PLACEHOLDER}"))
    return guest


def credentials(server):
    return [request.headers.get_all("Authorization") for request in server.requests]


def test_a_secret_replaces_the_guests_credential_on_tls_only(injecting, site, value):
    for scheme, headers in [
        ("https", {}),
        ("https", {"Authorization": "Bearer mine", "authorization": "Bearer also mine"}),
        ("http", {}),
    ]:
        assert injecting.request("allowed.test", scheme, headers=headers)[0] == 200
    assert credentials(site.allowed) == [[f"Bearer {value}"], [f"Bearer {value}"], None]
    injecting.recorded(kind="request", host="allowed.test", secrets="token")


def test_a_secret_goes_only_to_its_own_host(injecting, allow, site, value):
    for ceiling in (["allowed.test"], ["allowed.test", "other.test", OTHER], [EVERYWHERE]):
        allow(*ceiling)
        injecting.request("allowed.test", "http", address=OTHER)
        injecting.request("allowed.test", address=OTHER)
        injecting.request("allowed.test", address=OTHER, headers={"Host": "other.test"})
        injecting.request("other.test", address=OTHER, headers={"Host": "allowed.test"})
        injecting.request(OTHER, headers={"Host": "allowed.test"})
    assert injecting.request("other.test", headers={"Authorization": PLACEHOLDER})[0] == 200
    assert value not in site.other.transcript()
    assert value in site.allowed.transcript()


def test_a_redirect_takes_the_secret_only_to_its_own_host(injecting, site, value):
    follow = "curl -fsS --location-trusted https://allowed.test/redirect?to="
    assert injecting.run(f"{follow}https://allowed.test/again") == "allowed.test"
    assert credentials(site.allowed) == [[f"Bearer {value}"]] * 2
    for lookup in ("", f"--resolve other.test:443:{OTHER}"):
        assert attempt(injecting.sandbox, f"{follow}https://other.test/ {lookup}").exit_code
    assert site.other.peers == []


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("curl -fsS https://allowed.test", "allowed.test"),
        ("git clone -q https://allowed.test/git/greeting && cat greeting/README", GREETING),
        (
            """node -e 'https.get("https://allowed.test", r => r.pipe(process.stdout))'""",
            "allowed.test",
        ),
        (
            "python3.13 -c 'import urllib.request as u;"
            """print(u.urlopen("https://allowed.test").read().decode())'""",
            "allowed.test",
        ),
    ],
    ids=["curl", "git", "node", "python"],
)
def test_ordinary_clients_trust_the_proxy(injecting, site, value, command, printed):
    assert injecting.run(f"cd $(mktemp -d) && {command}").strip() == printed
    assert {tuple(sent) for sent in credentials(site.allowed)} == {(f"Bearer {value}",)}


@pytest.mark.parametrize("name", ["untrusted", "misnamed"])
def test_a_server_that_cannot_be_verified_gets_nothing(guest, allow, site, value, name):
    server = getattr(site, name)
    allow(server.name)
    store(value, server.name)
    guest.sandbox.update_network(header_rule(server.name, PLACEHOLDER))
    assert refused(guest.request(server.name))
    assert server.peers
    assert server.requests == []


def test_a_placeholder_is_swapped_only_in_its_own_header(allow, site, value, guest):
    allow("allowed.test", "other.test")
    assert store(f"\ufeff{value}\r\n", "allowed.test") == PLACEHOLDER  # as Notepad saves it
    script = """echo $TOKEN
        curl -fsS -g -H "Authorization: Bearer $TOKEN" -H "X-Other: $TOKEN" -d "$TOKEN" \\
            "https://allowed.test/$TOKEN?key=$TOKEN" https://other.test http://allowed.test
        curl -fsS -u "user:$TOKEN" https://allowed.test"""
    printed = redoubt_ok("run", "--secret", "TOKEN", "--", "sh", "-ec", script)
    assert printed.startswith(PLACEHOLDER)
    swapped, plain, basic = site.allowed.requests
    assert swapped.headers["Authorization"] == f"Bearer {value}"
    assert str(swapped).count(value) == 1
    assert value not in str(plain) + site.other.transcript()
    assert base64.b64decode(basic.headers["Authorization"].split()[1]).decode() == f"user:{value}"

    site.forget()
    guest.request("allowed.test", headers={"Authorization": f"Bearer {PLACEHOLDER}"})
    assert value not in site.allowed.transcript(), "this sandbox was not given the secret"


def test_the_teams_policy_binds_secrets_for_unchanged_e2b_code(guest, allow, site, value):
    allow("allowed.test", "other.test")
    secret = Secret.create("Token", value)
    rule = header_rule("allowed.test", Secret.fill(secret), "X-Key")
    with pytest.raises(SandboxException, match="token.*bound"):
        guest.sandbox.update_network(rule)
    redoubt_ok("policy", "bind", "*", "allowed.test", "--header", "X-Key")
    with pytest.raises(SandboxException, match="token.*bound"):
        guest.sandbox.update_network(header_rule("other.test", PLACEHOLDER, "X-Key"))
    guest.sandbox.update_network({**only("allowed.test"), **rule})
    guest.request("allowed.test")
    redoubt_ok("policy", "unbind", "*")
    guest.request("allowed.test")
    assert [r.headers["X-Key"] for r in site.allowed.requests] == [value]


def test_a_new_value_and_a_deletion_apply_to_an_open_connection(injecting, site, value):
    injecting.request("allowed.test", held="open")
    Secret.update("token", "dummy-second")
    injecting.request("allowed.test", held="open")
    Secret.destroy("token")
    injecting.request("allowed.test", held="open")
    assert credentials(site.allowed) == [[f"Bearer {value}"], ["Bearer dummy-second"]]


def test_a_randomized_secret_answers_only_to_its_placeholder(guest, allow, site, value):
    allow("allowed.test", bindings=[{"secret": "token", "host": "*.test", "header": "X-Key"}])
    placeholder = Secret.create("token", value, randomized_placeholder=True).placeholder
    with pytest.raises(SandboxException, match="token"):
        guest.sandbox.update_network(header_rule("allowed.test", PLACEHOLDER, "X-Key"))
    guest.sandbox.update_network(header_rule("allowed.test", placeholder, "X-Key"))
    guest.request("allowed.test", headers={"X-Key": placeholder})
    assert [r.headers["X-Key"] for r in site.allowed.requests] == [value]


def test_another_team_cannot_use_a_secret(value, team):
    store(value, "allowed.test")
    redoubt_ok("policy", "allow", "--team", team.name, "allowed.test")
    assert Secret.list(api_key=team.key).next_items() == []
    with pytest.raises(SandboxException, match="token"):
        Sandbox.create(api_key=team.key, network=header_rule("allowed.test", PLACEHOLDER))


def test_a_secret_is_in_no_memory_disk_or_log(rig, allow, site, value, new_sandbox):
    """The canary shows that each search sees what the guest holds."""
    canary, literal = f"canary-{secrets.token_hex(16)}", f"dummy-{secrets.token_hex(16)}"
    allow("allowed.test")
    sandbox = new_sandbox(
        envs={"TOKEN": store(value, "allowed.test")},
        network=header_rule("allowed.test", literal, "X-Key"),
    )
    fetch = 'curl -fsSv -H "Authorization: Bearer $TOKEN" https://allowed.test'
    output(sandbox, f"({fetch}; env; echo {canary}) >~/kept 2>&1 && sync")
    assert value in site.allowed.transcript() and literal in site.allowed.transcript()

    replace_file(rig, "/usr/bin/guest-scan", stripped("guest-scan"), "755")
    slot, texts = slot_of(rig, sandbox), f"{value} {literal} {canary}"
    vmm = f"/proc/$(cat /sys/fs/cgroup/sandboxes/{slot}/cgroup.procs)"
    assert rig.shell(f"guest-scan memory {vmm} {texts}", 600).split() == [canary]
    disk = f"/data/live/{slot}.disk"
    assert rig.shell(f"guest-scan file {disk} {texts}", 600).split() == [canary]

    small_files = "find /data /run/redoubt -type f -size -8192k"
    stored = rig.shell(f"for f in $({small_files}); do guest-scan file $f {texts} token; done", 600)
    assert "token" in stored
    shown = [stored, rig.console(), redoubt_ok("secret", "ls", "--json"), str(sandbox.get_info())]
    shown += [redoubt_ok(*command, sandbox.sandbox_id) for command in (["logs"], ["net", "log"])]
    assert not [text for text in shown if value in text or literal in text]
