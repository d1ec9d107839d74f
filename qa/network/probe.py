"""Runs in a sandbox, as root, and uses its network as the tests ask: one JSON call a request.

A call that fails gives {"error": NAME}. Staying up spares each call Python's start, and keeps
connections open between calls.
"""

import contextlib
import errno
import http.client
import json
import os
import socket
import ssl
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PORT = 8765
PATIENCE_S = 60
KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
IP_RECVERR = 11

held: dict[str, socket.socket] = {}
heard: list[str] = []


def dial(protocol: str, address: str, port: int, source: list[Any] | None = None) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, KINDS[protocol])
    sock.settimeout(PATIENCE_S)
    if source:
        sock.bind(tuple(source))
    sock.connect((address, port))
    return sock


def converse(sock: socket.socket, size: int) -> bool:
    sent, received = os.urandom(size), b""
    sock.sendall(sent)
    while len(received) < size and (more := sock.recv(1 << 16)):
        received += more
    return received == sent


class Calls:
    @staticmethod
    def echo(protocol: str, address: str, port: int, size: int = 16) -> bool:
        with dial(protocol, address, port) as sock:
            return converse(sock, size)

    @staticmethod
    def hold(name: str, *destination: Any) -> bool:
        held[name] = dial(*destination)
        return converse(held[name], 16)

    @staticmethod
    def reuse(name: str) -> bool:
        return converse(held[name], 16)

    @staticmethod
    def release() -> None:
        while held:
            held.popitem()[1].close()

    @staticmethod
    def send(address: str, port: int, text: str, source: list[Any]) -> None:
        with dial("udp", address, port, source) as sock:
            sock.send(text.encode())

    @staticmethod
    def ping(address: str) -> bool:
        with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as sock:
            sock.settimeout(PATIENCE_S)
            sock.setsockopt(socket.IPPROTO_IP, IP_RECVERR, 1)
            sock.connect((address, 0))
            sock.send(struct.pack(">BBHHH", 8, 0, 0xFFFF - 0x0800 - 0x1234 - 1, 0x1234, 1))
            kind, _, _, identifier = struct.unpack_from(">BBHH", sock.recv(1024), 20)
            return bool(kind == 0 and identifier == 0x1234)

    @staticmethod
    def dns(protocol: str, server: str | None, query: str) -> str:
        """The query and the reply are in hex. No server means the one in resolv.conf."""
        with open("/etc/resolv.conf") as file:
            server = server or next(line.split()[1] for line in file if "nameserver" in line)
        message = bytes.fromhex(query)
        with dial(protocol, server, 53) as sock, sock.makefile("rb") as stream:
            if protocol == "udp":
                sock.send(message)
                return sock.recv(1 << 16).hex()
            sock.sendall(len(message).to_bytes(2) + message)
            return stream.read(int.from_bytes(stream.read(2))).hex()

    @staticmethod
    def request(name: str, scheme: str, options: dict[str, Any]) -> Any:
        """Options: address (in place of a lookup), method, path, headers, and held (a name for a
        connection that stays open). Certificates are not checked, as a hostile guest would not."""
        sock = held.get(options.get("held", ""))
        if not sock:
            sock = dial("tcp", options.get("address", name), 443 if scheme == "https" else 80)
            if scheme == "https":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
                sock = context.wrap_socket(sock, server_hostname=name)
        held[options.get("held", "last")] = sock
        connection = http.client.HTTPConnection(name)
        connection.sock = sock
        headers = {"Host": name, **options.get("headers", {})}
        connection.request(options.get("method", "GET"), options.get("path", "/"), None, headers)
        reply = connection.getresponse()
        body = reply.read().decode(errors="replace")
        if "held" not in options:
            held.pop("last").close()
        return [reply.status, body]

    @staticmethod
    def listen(protocol: str, port: int) -> None:
        """Echoes what arrives, and remembers it."""
        sock = held[f"{protocol}/{port}"] = socket.socket(type=KINDS[protocol])
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(("", port))
        if protocol == "tcp":
            sock.listen()

        def serve() -> None:
            with contextlib.suppress(OSError):
                while True:
                    link = sock.accept()[0] if protocol == "tcp" else sock
                    data, peer = link.recvfrom(1024)
                    heard.append(data.decode())
                    link.sendto(data, peer) if peer else link.send(data)

        threading.Thread(target=serve, daemon=True).start()

    @staticmethod
    def heard() -> list[str]:
        return heard


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        name, *arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            result = getattr(Calls, name)(*arguments)
        except (OSError, http.client.HTTPException) as error:
            plain = type(error).__module__ == "builtins"
            code = errno.errorcode.get(getattr(error, "errno", 0)) if plain else None
            result = {"error": code or type(error).__name__}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    if not os.fork():
        server.serve_forever()
