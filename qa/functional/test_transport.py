"""TLS, the operator's certificate, plain HTTP, and streams that share an HTTP/2 connection."""

import os
import re
import socket
import ssl
from http.client import HTTPConnection

import h2.connection
import h2.events
import pytest

from functional import host
from functional.support import (
    PATIENCE_S,
    envelope,
    http_client,
    output,
    redoubt,
    redoubt_ok,
    routed,
    self_signed,
    trust,
)
from rig import wait_for

pytestmark = pytest.mark.sdk


def connect(rig, context: ssl.SSLContext, *protocols: str) -> ssl.SSLSocket:
    if protocols:
        context.set_alpn_protocols(protocols)
    raw = socket.create_connection(("127.0.0.1", rig.port), PATIENCE_S)
    return context.wrap_socket(raw, server_hostname="127.0.0.1")


def test_http2_is_chosen_when_the_client_offers_it(rig):
    for offered, chosen in ((["http/1.1", "h2"], "h2"), (["http/1.1"], "http/1.1"), ([], None)):
        with connect(rig, trust(rig), *offered) as tls:
            assert tls.selected_alpn_protocol() == chosen


def test_tls_1_2_needs_forward_secrecy_and_an_aead(rig):
    def offering(ciphers: str) -> ssl.SSLContext:
        context = trust(rig)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(ciphers)
        return context

    connect(rig, offering("ECDHE+AESGCM")).close()
    with pytest.raises(ssl.SSLError, match="HANDSHAKE_FAILURE"):
        connect(rig, offering("ECDHE+AES:!AESGCM:!AESCCM"))


def test_plain_http_on_the_tls_port_is_told_so(rig):
    connection = HTTPConnection("127.0.0.1", rig.port, timeout=PATIENCE_S)
    connection.request("GET", "/health")
    with connection.getresponse() as reply:
        assert (reply.status, b"HTTPS" in reply.read()) == (400, True)


def test_pipelined_requests_are_answered_in_order_whatever_their_bodies(rig, sandbox):
    head = f" HTTP/1.1\r\nHost: 127.0.0.1\r\nX-API-Key: {rig.key}\r\n"
    chunked = "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"
    requests = [
        f"DELETE /sandboxes/gone{head}{chunked}",
        f"POST /v2/sandboxes/{sandbox.sandbox_id}/connect{head}{chunked}",
        f"HEAD /health{head}\r\n",
        f"PUT /health{head}Connection: close\r\n\r\n",
    ]
    with connect(rig, trust(rig)) as tls, tls.makefile("rb") as stream:
        tls.sendall("".join(requests).encode())
        replies = stream.read()
    assert re.findall(rb"HTTP/1.1 (\d+)", replies) == [b"404", b"200", b"200", b"405"]
    assert b"ready" not in replies


def test_the_sdk_works_over_plain_http_where_that_is_configured(rig, new_sandbox):
    made = new_sandbox(api_url=rig.plain_url, sandbox_url=rig.plain_url)
    made.files.write("note", "plain")
    assert output(made, "cat note") == "plain"


def test_a_stalled_stream_does_not_hold_up_its_connection(rig, sandbox):
    """The client never widens the first stream's window, though it does the connection's."""
    peer = h2.connection.H2Connection()
    peer.initiate_connection()
    peer.increment_flow_control_window(1 << 30)

    def start(stream: int, *argv: str) -> None:
        target = {":method": "POST", ":scheme": "https", ":authority": "127.0.0.1"}
        target |= {":path": "/process.Process/Start", "content-type": "application/connect+json"}
        peer.send_headers(stream, list((target | routed(sandbox)).items()))
        request = {"process": {"cmd": argv[0], "args": argv[1:]}, "stdin": False}
        peer.send_data(stream, envelope(request), end_stream=True)

    def receive(stream: int, enough) -> None:
        while not enough(received[stream]):
            tls.sendall(peer.data_to_send())
            for event in peer.receive_data(tls.recv(1 << 16) or pytest.fail("the server hung up")):
                if isinstance(event, h2.events.DataReceived):
                    received[event.stream_id] += event.data

    received = {1: b"", 3: b""}
    with connect(rig, trust(rig), "h2") as tls:
        start(1, "head", "-c", "4M", "/dev/zero")
        receive(1, lambda data: len(data) == 65535)
        start(3, "sh", "-c", "exit 7")
        receive(3, lambda data: data.endswith(envelope({}, 2)))
    assert b"exit status 7" in received[3]


def test_the_operators_certificate_is_served_without_a_restart(rig, sandbox, tmp_path):
    def is_served(context: ssl.SSLContext) -> bool:
        try:
            connect(rig, context).close()
        except ssl.SSLCertVerificationError:
            return False
        return True

    certificate, key = self_signed(tmp_path, "IP:127.0.0.1")
    theirs = ssl.create_default_context(cafile=certificate)
    workers = host.pids(rig, "api")
    handle = sandbox.commands.run("cat", stdin=True, background=True, timeout=PATIENCE_S)
    trusting = os.environ | {"SSL_CERT_FILE": str(certificate)}
    redoubt_ok("certificate", "set", certificate, key)
    try:
        wait_for(lambda: is_served(theirs), "the new certificate", PATIENCE_S)
        assert "not trusted" in redoubt("ls").stderr
        # The next supervisor can only have it from the data disk.
        rig.shell(f"kill -9 {host.pids(rig, 'supervisor').pop()}")
        wait_for(lambda: redoubt("ls", env=trusting).returncode == 0, "a supervisor", PATIENCE_S)
        assert is_served(theirs)
    finally:
        redoubt_ok("certificate", "reset", env=trusting)
    wait_for(lambda: is_served(trust(rig)), "the appliance's certificate", PATIENCE_S)
    assert host.pids(rig, "api") == workers
    handle.send_stdin("unbroken")
    handle.close_stdin()
    assert handle.wait().stdout == "unbroken"


def test_a_certificate_with_the_wrong_key_changes_nothing(rig, tmp_path):
    certificate, _ = self_signed(tmp_path, "IP:127.0.0.1")
    _, other_key = self_signed(tmp_path, "IP:127.0.0.1")
    refused = redoubt("certificate", "set", certificate, other_key)
    assert refused.returncode == 1
    assert "key" in refused.stderr
    with http_client(rig) as http:
        assert http.get("/ca.pem").text == rig.ca_file.read_text()
