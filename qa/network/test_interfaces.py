"""The SDK's options, the secrets API, and what an operator types."""

import json
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from e2b import Sandbox, Secret, SecretException, SecretNotFoundException

from functional.support import CLI, OWN, PATIENCE_S, new_key, redoubt, redoubt_ok
from functional.terminal import on_terminal
from network.site import ALLOWED, OTHER
from network.support import EVERYWHERE, header_rule, only
from rig.lab import APPLIANCE
from rig.support import run_tool

pytestmark = pytest.mark.network


def policy():
    return json.loads(redoubt_ok("policy", "show", "--json"))


def test_a_sandbox_describes_its_options_but_no_headers_value(new_sandbox):
    options = {**only("*.Example.test", "192.0.2.0/24", OTHER), **header_rule("a.test", "dummy")}
    sandbox = new_sandbox(network=options, allow_internet_access=False)
    info = sandbox.get_info()
    assert info.allow_internet_access is False
    assert info.network == {
        "allow_public_traffic": True,
        **only("*.example.test", "192.0.2.0/24", OTHER),
        **header_rule("a.test", "[redacted]"),
    }
    sandbox.update_network({"deny_out": [OTHER]})
    info = sandbox.get_info()
    assert info.allow_internet_access is True
    assert info.network == {"allow_public_traffic": True, "deny_out": [OTHER]}


@pytest.mark.parametrize(
    ("network", "words"),
    [
        ({"allowOut": ["a.test"]}, "0.0.0.0/0"),
        ({"allowOut": ["2001:db8::/32"]}, "IPv6"),
        ({"allowOut": ["192.0.2.0/33"]}, "192.0.2.0/33"),
        ({"allowOut": ["a.test:443"], "denyOut": [EVERYWHERE]}, "a.test:443"),
        ({"allowOut": OTHER}, "allowOut must be a list"),
        ({"allowOut": [OTHER] * 129}, "128"),
        ({"denyOut": ["a.test"]}, "denyOut"),
        ({"deny_out": [OTHER]}, "deny_out"),
        ({"dnsServers": ["a.test"]}, "dnsServers"),
        ({"egressProxy": {"address": "a.test"}}, "HOST:PORT"),
        ({"egressProxy": {"address": "a.test:1", "tls": {"serverName": "b"}}}, "tls.enabled"),
        ({"egressProxy": {"address": "a.test:1", "type": "http"}}, "type"),
        ({"rules": {"*": []}}, "rules"),
        ({"rules": {"a.test": [{}, {}]}}, "one rule"),
        ({"rules": {"a.test": [{"transform": {"body": "x"}}]}}, "body"),
        (header_rule("a.test", "${e2b.identity.tokens.a}"), "identity"),
        (header_rule("a.test", "${e2b.secrets.absent}"), "absent"),
        (header_rule("a.test", "[redacted]"), "redacted"),
        (header_rule("a.test", "a\r\nb: c"), "control character"),
        (header_rule("a.test", "b.test", "Host"), "Host"),
        ({"httpsPorts": [8443]}, "httpsPorts"),
        ({"exposeLocalhostPorts": False}, "exposeLocalhostPorts"),
        ({"addedLater": False}, "addedLater"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_cannot_be_enforced_is_refused_by_name(rig, shared_guest, network, words):
    for status, reply in (
        rig.request("POST", "/sandboxes", {"templateID": "base", "network": network}),
        rig.request("PUT", f"/sandboxes/{shared_guest.id}/network", network),
    ):
        assert status == 400, reply
        assert words in reply["message"]


def test_secrets_are_made_listed_changed_and_destroyed():
    made = Secret.create("First", "dummy", {"owner": "me"})
    assert (made.name, made.version, made.metadata) == ("first", 1, {"owner": "me"})
    assert Secret.fill(made) == "${e2b.secrets.first}"
    assert Secret.get_info(made.secret_id) == Secret.get_info("FIRST") == made
    assert Secret.get_info("first", include_placeholder=False).placeholder is None
    changed = Secret.update("first", "another")
    assert (changed.version, changed.metadata, changed.placeholder) == (2, made.metadata, None)
    assert Secret.update(made.secret_id, "a third", {}).metadata == {}

    for name, value, words in [
        ("first", "dummy", "409"),
        ("sec_a", "dummy", "sec_"),
        ("a}b", "dummy", "name"),
        ("a", "", "value"),
        ("a", "two\nlines", "control character"),
        ("a", "x" * 8193, "8192"),
    ]:
        with pytest.raises(SecretException, match=words):
            Secret.create(name, value)

    Secret.create("second", "dummy")
    Secret.create("third", "dummy")
    pages = Secret.list(limit=2)
    assert [secret.name for secret in pages.next_items()] == ["first", "second"]
    assert Secret.destroy("first")
    assert [secret.name for secret in pages.next_items()] == ["third"]
    assert not pages.has_next
    assert not Secret.destroy("first")
    with pytest.raises(SecretNotFoundException):
        Secret.update("first", "dummy")


def test_roles_and_teams_bound_every_route(rig, shared_guest, team):
    reader = new_key(rig, team.name, "read-only")["key"]
    Secret.create("token", "dummy", api_key=team.key)
    ours = f"/sandboxes/{shared_guest.id}"
    for key, method, path, body, status in [
        (team.key, "GET", f"{OWN}/policy", None, 200),
        (team.key, "PUT", f"{OWN}/policy", {}, 403),
        (team.key, "PUT", f"{OWN}/teams/{team.name}/policy", {}, 403),
        (team.key, "PUT", f"{ours}/network", {}, 404),
        (team.key, "PUT", f"{OWN}{ours}/mappings", {"portMappings": []}, 404),
        (team.key, "GET", f"{OWN}{ours}/flows", None, 404),
        (team.key, "GET", f"{OWN}{ours}/explain?host=a.test", None, 404),
        (team.key, "POST", "/secrets/token", {"hosts": ["other.test"]}, 400),
        (reader, "POST", "/secrets/token", {"value": "dummy"}, 403),
        (reader, "DELETE", "/secrets/token", None, 403),
        (reader, "GET", "/secrets/token?includePlaceholder=true", None, 403),
        (rig.key, "GET", "/secrets/token", None, 404),
        (rig.key, "GET", f"{OWN}/teams/absent/policy", None, 404),
    ]:
        assert rig.request(method, path, body, key)[0] == status, (method, path)
    assert [s.placeholder for s in Secret.list(api_key=reader).next_items()] == [None]


def test_a_policy_is_edited_shown_and_loaded(rig):
    for command in [
        "unset ca",
        "allow a.test b.test --read-only --path /simple",
        "allow a.test --read-only --path /simple",
        "allow c.test --at 10.1.0.0/16 --port 8443 --opaque",
        f"allow all {OTHER}/32",
        "deny all --protocol tcp --protocol udp --port 25",
        f"rm b.test {OTHER} all",
        "bind token a.test",
        "set bandwidth 2M",
        "set flows 99",
        "set ports 20000-20099",
        "set resolvers 192.0.2.53,192.0.2.54",
    ]:
        assert redoubt_ok("policy", *command.split()) == ""
    expected = {
        "allow": [
            {"host": "a.test", "methods": ["GET", "HEAD"], "path": "/simple"},
            {"host": "c.test", "network": "10.1.0.0/16", "ports": "8443", "opaque": True},
        ],
        "deny": [{"network": EVERYWHERE, "protocols": ["tcp", "udp"], "ports": "25"}],
        "bindings": [{"secret": "token", "host": "a.test", "header": "Authorization"}],
        "maxBytesPerSecond": 2 << 20,
        "maxFlows": 99,
        "mappablePorts": "20000-20099",
        "resolvers": ["192.0.2.53", "192.0.2.54"],
    }
    assert policy() == expected
    rows = [" ".join(line.split()) for line in redoubt_ok("policy", "show").splitlines()]
    assert "allow 1 a.test - - - GET,HEAD /simple -" in rows

    for command, words in [
        ("allow https://a.test", "not a name"),
        ("allow 192.0.2.300", "192.0.2.300"),
        ("allow 127.0.0.1 --port 9-1", "ports"),
        (f"allow {OTHER} --read-only", "host name"),
        ("allow a.test --method get", "method"),
        ("deny a.test", "only addresses"),
        ("rm absent.test", "no allow rule"),
        ("set colour red", "no setting"),
        ("set proxy ftp://a.test:21", "http or socks5"),
        ("set ports 80", "1024"),
        ("allow 127.0.0.1", "loopback"),
        ("set resolvers 127.0.0.53", "the appliance itself"),
        (f"set proxy http://{APPLIANCE}:3128", "the appliance itself"),
    ]:
        done = redoubt("policy", *command.split())
        assert done.returncode == 1 and words in done.stderr, (command, done.stderr)
    assert rig.request("PUT", f"{OWN}/policy", {"siteCA": "not PEM"})[0] == 400
    assert policy() == expected

    redoubt_ok("policy", "load", "-", input="{}")
    assert "Nothing is allowed" in redoubt_ok("policy", "show")
    redoubt_ok("policy", "load", "-", input=json.dumps(expected))
    assert policy() == expected


def test_files_are_read_as_editors_save_them(rig, site, tmp_path):
    file, pem = tmp_path / "saved", site.authority.certificate.read_text()
    windows = ("\ufeff" + pem.replace("\n", "\r\n")).encode()
    for content, stored in [
        (windows * 2, pem * 2),
        (f"Soci\xe9t\xe9\n{pem.strip()}".encode("latin-1"), pem),
        (ssl.PEM_cert_to_DER_cert(pem), pem),
    ]:
        file.write_bytes(content)
        redoubt_ok("policy", "set", "ca", file)
        assert policy()["siteCA"] == stored
    for content, words in [(pem.encode("utf-16"), "UTF-8"), ((pem + pem[:99]).encode(), "damaged")]:
        file.write_bytes(content)
        assert words in redoubt("policy", "set", "ca", file).stderr
    assert (
        "byte-order"
        in rig.request("PUT", f"{OWN}/policy", {"siteCA": f"\ufeff{pem}"})[1]["message"]
    )

    file.write_text('{"allow": [{"host": "a.test"}]}\r\n', "utf-8-sig")
    redoubt_ok("policy", "load", file)
    assert policy()["allow"] == [{"host": "a.test"}]
    file.write_text("{}", "utf-16")
    assert "UTF-16" in redoubt("policy", "load", file).stderr


def test_edits_at_the_same_time_lose_no_rule(rig):
    stale = rig.request("GET", f"{OWN}/policy")[1]
    names = {f"{number}.a.test" for number in range(6)}
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: redoubt_ok("policy", "allow", name), names))
    assert rig.request("PUT", f"{OWN}/policy", stale)[0] == 409
    assert {rule["host"] for rule in policy()["allow"]} == names


def test_explain_names_the_rule_that_decides(guest, allow):
    """It sends nothing, so it may be asked about any address."""
    allow({"host": "mirror.test", "methods": ["GET"]}, "203.0.113.0/24", deny=[{"network": OTHER}])
    guest.sandbox.update_network({"deny_out": ["203.0.113.99"]})
    for question, answer in [
        ("https://mirror.test/simple", "allow (team allow 1: mirror.test"),
        ("https://mirror.test/simple --method PUT", "deny (the method or path"),
        ("mirror.test:22", "deny (team default"),
        ("mirror.test --at 10.1.2.3", "deny (special range 10.0.0.0/8"),
        (f"{ALLOWED}:53 --protocol udp", "allow (team allow 2"),
        (OTHER, "deny (team deny 1"),
        ("203.0.113.99 --protocol icmp", "deny (sandbox deny 1"),
    ]:
        done = redoubt("net", "explain", guest.id, *question.split())
        assert done.stdout.startswith(answer), (question, done.stdout, done.stderr)
        assert done.returncode == answer.startswith("deny")


def test_the_log_shows_every_decision_and_outlasts_the_sandbox(allow, new_guest):
    allow({"host": "allowed.test", "methods": ["GET"]}, {"network": OTHER, "protocols": ["udp"]})
    guest = new_guest()
    follow = [CLI, "net", "log", "--follow", guest.id]
    with subprocess.Popen(follow, stdout=subprocess.PIPE, text=True) as follower:
        guest.request("allowed.test", path="/page?key=private")
        guest.request("allowed.test", method="POST", path="/upload")
        guest.look_up("other.test")
        guest.echo("udp", OTHER)
        guest.echo("tcp", OTHER)
        guest.sandbox.kill()
        followed = follower.communicate(timeout=PATIENCE_S)[0]
    log = redoubt_ok("net", "log", guest.id)
    assert followed == log
    assert "private" not in log
    lines = [" ".join(line.split()[1:]) for line in log.splitlines()]
    for start in [
        "allow lookup A allowed.test",
        "allow request GET allowed.test:443/page",
        "deny request POST allowed.test:443/upload",
        "deny lookup A other.test (team default",
        f"allow direct udp {OTHER}:7 (team allow 2",
        f"deny direct tcp {OTHER}:7 (team default",
    ]:
        assert any(line.startswith(start) for line in lines), (start, log)
    denials = redoubt_ok("net", "log", "--denied", "--json", guest.id).splitlines()
    assert len(denials) == sum(line.startswith("deny") for line in lines)


def test_allowing_a_name_mends_a_sandbox_that_is_already_running(site, new_sandbox):
    redoubt_ok("policy", "load", "-", input="{}")
    fetch = ("exec", new_sandbox().sandbox_id, "--", "curl", "-fsS", "https://allowed.test")
    assert "resolve" in redoubt(*fetch).stderr
    assert "allowed.test" in redoubt_ok("net", "log", "--denied", fetch[1])
    redoubt_ok("policy", "set", "ca", site.authority.certificate)
    redoubt_ok("policy", "allow", "allowed.test")
    assert redoubt_ok(*fetch) == "allowed.test"


def test_the_cli_narrows_a_new_sandbox():
    sandbox_id = redoubt_ok("create", "--allow", f"a.test,{OTHER}", "--offline").strip()
    info = Sandbox.get_info(sandbox_id)
    Sandbox.kill(sandbox_id)
    assert info.network == {"allow_public_traffic": True, **only("a.test", OTHER)}
    assert info.allow_internet_access is False


def test_a_secret_is_set_again_and_removed():
    redoubt_ok("secret", "set", "key", "--host", "a.test", "--header", "X-Key", input="one\n")
    redoubt_ok("secret", "set", "key", input="two")
    _, name, version, _, *binding = redoubt_ok("secret", "ls").splitlines()[1].split()
    assert (name, version, binding) == ("key", "2", ["X-Key", "a.test"])
    assert "standard input" in redoubt("secret", "set", "key").stderr
    redoubt_ok("secret", "rm", "key")
    assert not Secret.exists("key")


def test_a_secret_that_is_typed_is_not_echoed():
    with on_terminal(CLI, "secret", "set", "typed") as terminal:
        terminal.expect("Value: ")
        terminal.type("dummy\n")
        assert "dummy" not in terminal.expect(r"e2b\.secrets\.typed").string


@pytest.mark.parametrize("package", ["e2b", pytest.param("e2b-old", marks=pytest.mark.soak)])
def test_the_javascript_sdk_sets_secrets_and_options(allow, site, monkeypatch, package):
    allow(EVERYWHERE, bindings=[{"secret": "*", "host": "allowed.test", "header": "Authorization"}])
    monkeypatch.setenv("SDK", package)
    run_tool("node", Path(__file__).with_name("sdk.mjs"))
    assert [r.headers["Authorization"] for r in site.allowed.requests] == ["Bearer dummy"]
