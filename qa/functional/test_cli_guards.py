"""The CLI when its settings are wrong or its server misbehaves. The server is a local stand-in."""

import json
import ssl
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from functional.support import redoubt, self_signed

pytestmark = pytest.mark.sdk

SANDBOX = {"sandboxID": "box", "envdAccessToken": "token"}


class Scripted(BaseHTTPRequestHandler):
    """Answers each target with the next of its replies: JSON, or bytes that are the whole reply."""

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append((self.path, self.headers))
        reply = self.server.replies[self.path].pop(0)
        if not isinstance(reply, bytes):
            reply = ok(json.dumps(reply))
        self.wfile.write(reply)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


def ok(body: str, *headers: str, missing: int = 0) -> bytes:
    head = ["HTTP/1.0 200 OK", f"Content-Length: {len(body) + missing}", *headers]
    return "\r\n".join([*head, "", body]).encode()


@pytest.fixture(scope="module", autouse=True)
def appliance() -> None:
    """These tests need none."""


@pytest.fixture
def server(tmp_path_factory) -> Iterator[ThreadingHTTPServer]:
    certificate, key = self_signed(tmp_path_factory.mktemp("tls"), "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.heard, server.replies = [], {"/sandboxes/box": [SANDBOX]}
        server.env = {
            "E2B_API_URL": f"https://127.0.0.1:{server.server_port}",
            "E2B_API_KEY": "the-key",
            "SSL_CERT_FILE": str(certificate),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_help_needs_no_settings_and_a_mistake_shows_the_usage():
    assert "port-forward" in redoubt("--help", env={}).stdout
    assert "--expires" in redoubt("key", "create", "--help", env={}).stdout
    assert "--tty" in redoubt("help", "run", "true", env={}).stdout
    assert "key revoke" in redoubt("help", "key", env={}).stdout
    for arguments, status in (
        ([], 2),
        (["lsx"], 2),
        (["team"], 2),
        (["ls", "-x"], 2),
        (["run"], 125),
    ):
        done = redoubt(*arguments, env={})
        assert (done.returncode, done.stdout) == (status, "")
        assert "usage: redoubt" in done.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("E2B_API_URL", ""),
        ("E2B_API_URL", "127.0.0.1"),
        ("E2B_SANDBOX_URL", "https://127.0.0.1:port"),
        ("E2B_API_KEY", ""),
        ("E2B_API_KEY", "the-key\r"),
        ("SSL_CERT_FILE", "/no/such/file"),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_is_sent(server, name, value):
    done = redoubt("ls", env=server.env | {name: value})
    assert done.returncode == 1
    assert name in done.stderr
    assert server.heard == []


def test_the_key_goes_only_to_a_server_with_a_trusted_certificate_for_its_name(server, tmp_path):
    other_ca, _ = self_signed(tmp_path, "IP:127.0.0.1")
    for change in (
        {"SSL_CERT_FILE": ""},
        {"SSL_CERT_FILE": str(other_ca)},
        {"E2B_API_URL": f"https://localhost:{server.server_port}"},
    ):
        done = redoubt("ls", env=server.env | change)
        assert done.returncode == 1
        assert "certificate is not trusted" in done.stderr
    assert server.heard == []


def test_a_redirect_is_not_followed(server):
    moved = b"HTTP/1.0 307 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n"
    server.replies["/v2/sandboxes"] = [moved]
    assert "307" in redoubt("ls", env=server.env).stderr
    assert len(server.heard) == 1


def test_every_page_of_a_list_is_read(server):
    server.replies["/v2/sandboxes"] = [ok('[{"sandboxID": "one"}]', "x-next-token: a+b=")]
    server.replies["/v2/sandboxes?nextToken=a%2Bb%3D"] = [[{"sandboxID": "two"}]]
    assert redoubt("ls", "-q", env=server.env).stdout == "one\ntwo\n"


def test_a_guests_words_cannot_drive_the_terminal(server):
    words = "\x1b]0;title\x07\x9b2J\r\nforged"
    refusal = json.dumps({"message": words})
    server.replies["/v2/sandboxes/box/logs"] = [
        *[{"logs": [{"timestamp": words, "level": words, "message": words}]}] * 2,
        ok(refusal).replace(b"200", b"500"),
    ]
    for options in ([], ["--json"], []):
        done = redoubt("logs", "box", *options, env=server.env)
        printed = (done.stdout + done.stderr).removesuffix("\n")
        assert "forged" in printed
        assert printed.isprintable()


@pytest.mark.parametrize("name", ["../outside", "..", "sub/../../outside", ""])
def test_a_listed_name_cannot_lead_outside_the_destination(server, tmp_path, name):
    server.replies["/filesystem.Filesystem/Stat"] = [{"entry": {"type": "FILE_TYPE_DIRECTORY"}}]
    server.replies["/filesystem.Filesystem/ListDir"] = [{"entries": [{"name": name}]}]
    done = redoubt("cp", "-r", "box:tree", tmp_path / "copy", env=server.env)
    assert done.returncode == 1
    assert "lists the name" in done.stderr
    assert list(tmp_path.rglob("*")) == [tmp_path / "copy"]


def test_a_broken_download_leaves_the_old_file_and_the_key_stays_out_of_it(server, tmp_path):
    server.replies["/filesystem.Filesystem/Stat"] = [{"entry": {"type": "FILE_TYPE_FILE"}}]
    server.replies["/files?path=file"] = [ok("part", missing=100)]
    (tmp_path / "file").write_text("old")
    assert redoubt("cp", "box:file", tmp_path, env=server.env).returncode == 1
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]
    assert [headers["X-API-Key"] for _, headers in server.heard] == ["the-key", None, None]
