"""Clients that have no key, and that stop at each point at which a client can."""

import contextlib
import socket
import ssl
import struct
from collections.abc import Callable

from functional.support import PATIENCE_S, trust
from rig import Rig

HEALTH = b"GET /health HTTP/1.1\r\nHost: rig\r\n\r\n"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
HEADERS, SETTINGS = 1, 4
END_STREAM, END_HEADERS = 1, 4
INITIAL_WINDOW_SIZE = 4
# :method GET, :scheme https, :authority rig, then the name of :path
FIELDS = b"\x82\x87\x01\x03rig\x04"


def connect(rig: Rig) -> socket.socket:
    return socket.create_connection(("127.0.0.1", rig.port), PATIENCE_S)


def secure(rig: Rig, protocol: str = "http/1.1", raw: socket.socket | None = None) -> ssl.SSLSocket:
    context = trust(rig)
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(raw or connect(rig), server_hostname="127.0.0.1")


def having_sent(client: socket.socket, content: bytes) -> socket.socket:
    client.sendall(content)
    return client


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def with_no_window(path: bytes) -> bytes:
    """An HTTP/2 request that allows its reply no body."""
    settings = frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, 0))
    fields = FIELDS + bytes([len(path)]) + path
    return PREFACE + settings + frame(HEADERS, END_STREAM | END_HEADERS, 1, fields)


def is_closed(client: socket.socket) -> bool:
    """Reads all that has come."""
    client.setblocking(False)
    with contextlib.suppress(BlockingIOError, ssl.SSLWantReadError):
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            while client.recv(1 << 16):
                pass
        return True
    return False


STALLED: dict[str, Callable[[Rig], socket.socket]] = {
    "silent": connect,
    "in the handshake": lambda rig: having_sent(connect(rig), b"\x16\x03\x01\x02\x00\x01"),
    "before a request": secure,
    "in a head": lambda rig: having_sent(secure(rig), HEALTH[:-2]),
    "before HTTP/2's preface": lambda rig: secure(rig, "h2"),
    "with no window": lambda rig: having_sent(secure(rig, "h2"), with_no_window(b"/sandboxes")),
}
