"""Requests that are wrong, too large or not supported: each is refused by name, at no cost."""

import contextlib
import gzip
import json
import resource
import socket
from http.client import HTTPConnection, HTTPResponse

import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    SandboxException,
    SandboxNotFoundException,
)

from functional import host
from functional.support import (
    OWN,
    PATIENCE_S,
    UNKNOWN_ID,
    UNKNOWN_KEY,
    envelope,
    messages,
    output,
    routed,
    trust,
)
from rig import wait_for

pytestmark = pytest.mark.sdk


@pytest.fixture(scope="module", autouse=True)
def nothing_is_left_allocated(rig, sandbox):
    before = host.settled_holdings(rig), host.status(rig)["sandboxes"], host.pids(rig, "api")
    yield
    after = host.settled_holdings(rig), host.status(rig)["sandboxes"], host.pids(rig, "api")
    assert after == before


def expect_refusal(reply, status: int, *words: str) -> None:
    assert reply.status_code == status, reply.text
    assert reply.headers["Content-Type"].startswith("application/json")
    assert reply.json()["code"] == status
    for word in words:
        assert word.lower() in reply.json()["message"].lower()


def create_body(**more) -> bytes:
    return json.dumps({"templateID": "base", **more}).encode()


def test_the_sdk_raises_the_right_error_for_a_wrong_name(http_version):
    with pytest.raises(AuthenticationException, match="key"):
        Sandbox.create(api_key=UNKNOWN_KEY, http_version=http_version)
    with pytest.raises(SandboxException, match="404.*no-such-template"):
        Sandbox.create("no-such-template", http_version=http_version)
    for sandbox_id in (UNKNOWN_ID, "Not an id", "x" * 500):
        with pytest.raises(SandboxNotFoundException):
            Sandbox.connect(sandbox_id, http_version=http_version)
        assert not Sandbox.kill(sandbox_id, http_version=http_version)


@pytest.mark.parametrize("key", [None, "", "wrong", UNKNOWN_KEY, "e2b_" + "f" * 4000])
def test_a_wrong_key_is_refused(http, key):
    headers = {} if key is None else {"X-API-Key": key}
    expect_refusal(http.post("/v2/sandboxes", content=create_body(), headers=headers), 401, "key")
    expect_refusal(http.get("/v2/sandboxes", headers=headers), 401, "key")


BAD_CREATES = {
    "empty": (b"", 400, "templateID"),
    "cut short": (b'{"templateID": "ba', 400, "JSON"),
    "not UTF-8": (b'{"templateID": "\xff"}', 400, "JSON"),
    "not an object": (b"[]", 400, "object"),
    "too deep": (b'{"templateID": "base", "x": ' + b"[" * 40 + b"]" * 40 + b"}", 400, "32"),
    "too large": (create_body(x="x" * 300_000), 413, "262144"),
    "template of the wrong type": (create_body(templateID=7), 400, "templateID"),
    "unknown option": (create_body(readOnlyRoot=True), 400, "readOnlyRoot"),
    "unknown inner option": (create_body(autoResume={"ports": [80]}), 400, "ports"),
    "secure as text": (create_body(secure="no"), 400, "secure"),
    "template as a path": (create_body(templateID="../base"), 404, "../base"),
    "negative timeout": (create_body(timeout=-1), 400, "timeout"),
    "huge timeout": (create_body(timeout=2**62), 400, "timeout"),
    "timeout as text": (create_body(timeout="60"), 400, "timeout"),
    "metadata of numbers": (create_body(metadata={"a": 1}), 400, "metadata"),
    "too much metadata": (create_body(metadata={"a": "x" * 100_000}), 400, "metadata"),
    "variable named with =": (create_body(envVars={"A=B": "c"}), 400, "envVars"),
    "too many variables": (create_body(envVars={"A": "x" * 100_000}), 400, "envVars"),
}


@pytest.mark.parametrize("name", BAD_CREATES)
def test_a_malformed_create_is_refused(rig, http, name):
    body, status, word = BAD_CREATES[name]
    headers = {"X-API-Key": rig.key, "Content-Type": "application/json"}
    expect_refusal(http.post("/v2/sandboxes", content=body, headers=headers), status, word)


def test_a_body_of_unstated_length_is_limited_too(rig, http):
    chunks = (b" " * 50_000 for _ in range(8))
    reply = http.post("/sandboxes", content=chunks, headers={"X-API-Key": rig.key})
    expect_refusal(reply, 413, "262144")


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("limit=0", "limit"),
        ("limit=101", "limit"),
        ("nextToken=nonsense", "nextToken"),
        ("state=asleep", "state"),
        ("order=up", "order"),
        ("startedAfter=yesterday", "startedAfter"),
        ("metadata=a%3D%25zz", "metadata"),
        ("template=%00", "NUL"),
        ("startedBefore=2001-01-01T00:00:00Z", "startedBefore"),
    ],
)
def test_a_malformed_query_is_refused(rig, query, word):
    status, reply = rig.request("GET", f"/v2/sandboxes?{query}")
    assert status == 400
    assert word in reply["message"]


@pytest.mark.parametrize(
    ("method", "path", "body", "word"),
    [
        ("GET", "/sandboxes/metrics", None, "sandbox_ids"),
        ("GET", "/sandboxes/metrics?sandbox_ids=" + "a," * 100 + "a", None, "100"),
        ("GET", "/sandboxes/ID/metrics?start=-1", None, "start"),
        ("GET", "/v2/sandboxes/ID/logs?level=loud", None, "level"),
        ("GET", "/v2/sandboxes/ID/logs?direction=up", None, "direction"),
        ("POST", "/sandboxes/ID/timeout", {}, "timeout"),
        ("POST", "/v2/sandboxes/ID/connect", {"memoryMB": 4096}, "memoryMB"),
        ("POST", "/sandboxes/ID/timeout", {"timeout": 60, "grace": 5}, "grace"),
        ("POST", "/sandboxes/ID/refreshes", {"timeout": 60}, "timeout"),
        ("POST", f"{OWN}/teams", {"name": ""}, "name"),
        ("POST", f"{OWN}/teams", {"name": "a\nb"}, "control character"),
        ("POST", f"{OWN}/teams", {"name": "a" * 129}, "128"),
        ("POST", f"{OWN}/teams", {"name": "a", "quota": {"cpus": 1}}, "cpus"),
        ("POST", f"{OWN}/teams", {"name": "a", "quota": {"sandboxes": -1}}, "sandboxes"),
        ("POST", f"{OWN}/keys", {"name": "a", "role": "root"}, "role"),
        ("POST", f"{OWN}/keys", {"name": "a", "team": ""}, "team"),
        ("POST", f"{OWN}/keys", {"name": "a", "expiresInSeconds": 0}, "expiresInSeconds"),
        ("POST", f"{OWN}/keys", {"name": "a", "expires": 60}, "expires"),
        ("PUT", f"{OWN}/certificate", {"certificate": "a", "key": "b"}, "PEM"),
        ("PUT", f"{OWN}/certificate", {"certificate": "a" * 50_000, "key": "b"}, "40960"),
    ],
    ids=lambda value: value[:32] if isinstance(value, str) else "",
)
def test_a_malformed_request_names_its_field(rig, sandbox, method, path, body, word):
    status, reply = rig.request(method, path.replace("/ID/", f"/{sandbox.sandbox_id}/"), body)
    assert status == 400
    assert word in reply["message"]


def test_an_oversized_head_is_refused(rig, http):
    key = {"X-API-Key": rig.key}
    expect_refusal(http.get("/sandboxes?x=" + "x" * 20_000, headers=key), 414, "16")
    large = {f"X-{number}": "x" * 4000 for number in range(10)}
    expect_refusal(http.get("/sandboxes", headers=key | large), 431, "header")
    many = {f"X-{number}": "x" for number in range(200)}
    expect_refusal(http.get("/sandboxes", headers=key | many), 431, "header")
    assert http.get("/sandboxes", headers=key).status_code == 200


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x00\x01 not HTTP\r\n\r\n",
        b"POST /sandboxes HTTP/1.1\r\nHost: a\r\nContent-Length: -1\r\n\r\n",
        b"POST /sandboxes HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
    ids=["noise", "negative length", "two lengths"],
)
def test_what_is_not_http_gets_a_json_error(rig, request_bytes):
    with (
        socket.create_connection(("127.0.0.1", rig.port), PATIENCE_S) as raw,
        trust(rig).wrap_socket(raw, server_hostname="127.0.0.1") as tls,
    ):
        tls.sendall(request_bytes)
        reply = HTTPResponse(tls)
        reply.begin()
        assert reply.status == json.loads(reply.read())["code"] == 400


def test_an_unknown_route_or_method_is_named(rig, http):
    key = {"X-API-Key": rig.key}
    expect_refusal(http.get("/no/such/route", headers=key), 404, "/no/such/route")
    expect_refusal(http.put("/sandboxes", headers=key), 405, "PUT")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"mcp": {"some": {}}}, "mcp"),
        ({"iam": {"tokens": {"a": {"audience": "b", "token_type": "JWT-SVID"}}}}, "iam"),
        ({"network": {"https_ports": [8443]}}, "httpsPorts"),
        ({"network": {"expose_localhost_ports": False}}, "exposeLocalhostPorts"),
        ({"cpu_count": 8}, "cpuCount"),
        ({"memory_mb": 4096}, "memoryMB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_is_not_enforced_is_refused(options, word):
    with pytest.raises(SandboxException, match=word):
        Sandbox.create("base", **options)


def test_a_feature_that_is_not_built_is_refused(sandbox):
    with pytest.raises(Exception, match="(?i)501.*retention"):
        sandbox.set_paused_retention(3600)
    assert output(sandbox, "echo unharmed") == "unharmed\n"


def test_a_malformed_call_into_a_sandbox_is_refused(sandbox, http):
    def call(method: str, body: bytes) -> tuple[int, str]:
        headers = {**routed(sandbox), "Content-Type": "application/json"}
        reply = http.post(method, content=body, headers=headers)
        assert reply.json()["message"]
        return reply.status_code, reply.json()["code"]

    invalid = (400, "invalid_argument")
    assert call("/filesystem.Filesystem/Stat", b"{") == invalid
    assert call("/filesystem.Filesystem/Stat", b'{"path": 7}') == invalid
    assert call("/filesystem.Filesystem/Stat", b'{"path": "a\\u0000b"}') == invalid
    assert call("/filesystem.Filesystem/Stat", b'{"path": "%s"}' % (b"a/" * 5000)) == invalid
    assert call("/process.Process/SendSignal", b"{}") == invalid
    assert call("/process.Process/Levitate", b"{}") == (501, "unimplemented")


@pytest.mark.parametrize(
    "body",
    [b"", b"\0\0\0\0\x09{", b"\0\xff\xff\xff\xff{}", envelope({}), envelope({"process": []})],
    ids=["empty", "cut short", "huge", "no process", "wrong type"],
)
def test_a_malformed_stream_ends_in_an_error(sandbox, http, body):
    headers = {**routed(sandbox), "Content-Type": "application/connect+json"}
    ((flags, trailer),) = messages(
        http.post("/process.Process/Start", content=body, headers=headers)
    )
    assert flags == 2
    assert trailer["error"]["code"] in ("invalid_argument", "resource_exhausted")


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Content-Type": "multipart/form-data"}, b"x"),
        ({"Content-Type": "multipart/form-data; boundary=b"}, b"--b\r\nContent-Disposition: "),
        ({"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"}, b"not gzip"),
        (
            {"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"},
            gzip.compress(b"x" * 1000)[:-4],
        ),
    ],
    ids=["no boundary", "multipart cut short", "not gzip", "gzip cut short"],
)
def test_a_malformed_upload_is_refused(sandbox, folder, http, headers, body):
    reply = http.post(f"/files?path={folder}/x", content=body, headers=routed(sandbox) | headers)
    expect_refusal(reply, 400)


def test_guessing_signed_urls_is_slowed_but_does_not_lock_out_owners(sandbox, http):
    guess = "/files?path=/etc/passwd&signature=v1_" + "A" * 43
    statuses = (http.get(guess).status_code for _ in range(2000))
    assert next(status for status in statuses if status != 401) == 429
    assert sandbox.files.read("/etc/passwd").startswith("root:")
    signed = sandbox.download_url("/etc/passwd")
    wait_for(lambda: http.get(signed).status_code == 200, "the limit to lift", PATIENCE_S, 0.5)


@pytest.mark.soak
def test_one_address_cannot_take_every_connection(rig):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as held:
        for _ in range(2100):
            connection = HTTPConnection(rig.plain_url.removeprefix("http://"), timeout=PATIENCE_S)
            held.callback(connection.close)
            connection.request("GET", "/health")
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                break
    assert reply.status == 429
    assert b"2048" in body
    rig.wait_ready()


@pytest.mark.soak
@pytest.mark.parametrize("rest", ["", "Content-Length: 9\r\n\r\n{"], ids=["head", "body"])
def test_a_request_that_never_ends_is_timed_out(rig, rest):
    with (
        socket.create_connection(("127.0.0.1", rig.port), PATIENCE_S) as raw,
        trust(rig).wrap_socket(raw, server_hostname="127.0.0.1") as tls,
    ):
        tls.sendall(f"POST /sandboxes HTTP/1.1\r\nX-API-Key: {rig.key}\r\n{rest}".encode())
        reply = HTTPResponse(tls)
        reply.begin()
        assert reply.status == 408
        assert "30 seconds" in json.loads(reply.read())["message"]
