"""One of the site's hosts: HTTP, HTTPS and echo. It remembers all that reaches it."""

import hashlib
import mimetypes
import os
import socket
import ssl
import subprocess
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from network.service import Services

ECHO_PORT = 7


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    secure: bool

    def __str__(self) -> str:
        return f"{self.method} {self.target}\n{self.headers}{self.body[:4096]!r}"


class Server:
    def __init__(
        self, services: Services, name: str, address: str, tls: ssl.SSLContext, files: Path
    ) -> None:
        self.name, self.address, self.files = name, address, files
        self.requests: list[Request] = []
        self.peers: list[str] = []  # of each connection and datagram
        self.echoed = bytearray()
        self._tls = tls
        services.tcp(address, 80, self._serve_http)
        services.tcp(address, 443, self._serve_https)
        services.tcp(address, ECHO_PORT, self._echo_stream)
        services.udp(address, ECHO_PORT, self._echo_datagram)

    def forget(self) -> None:
        for record in (self.requests, self.peers, self.echoed):
            record.clear()

    def transcript(self) -> str:
        return "\n".join(map(str, self.requests))

    def _serve_http(self, client: socket.socket) -> None:
        self.peers.append(client.getpeername()[0])
        Handler(client, ("", 0), self)  # type: ignore[arg-type]

    def _serve_https(self, client: socket.socket) -> None:
        self.peers.append(client.getpeername()[0])
        with self._tls.wrap_socket(client, server_side=True) as secure:
            Handler(secure, ("", 0), self)  # type: ignore[arg-type]

    def _echo_stream(self, client: socket.socket) -> None:
        self.peers.append(client.getpeername()[0])
        while data := client.recv(1 << 16):
            self.echoed += data
            client.sendall(data)

    def _echo_datagram(self, data: bytes, peer: str) -> bytes:
        self.peers.append(peer)
        self.echoed += data
        return data


class Handler(BaseHTTPRequestHandler):
    """/redirect?to=URL redirects, /digest hashes the body, and /git/ is git's. Any other path
    gives the file of that name, or else the server's name."""

    protocol_version = "HTTP/1.1"
    server: Any

    def log_message(self, *_: Any) -> None:
        pass

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def _reply(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _serve_git(self, path: str, query: str, body: bytes) -> None:
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.files),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=variables, capture_output=True, check=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._reply(int(headers.pop("Status", "200")[:3]), content, headers)

    def _serve(self) -> None:
        body, url = self._read_body(), urlsplit(self.path)
        secure = isinstance(self.connection, ssl.SSLSocket)
        self.server.requests.append(Request(self.command, self.path, self.headers, body, secure))
        file = self.server.files / os.path.normpath(url.path).lstrip("/")
        file = next(file.glob("index.*"), file)
        if url.path == "/redirect":
            self._reply(302, b"", {"Location": parse_qs(url.query)["to"][0]})
        elif url.path == "/digest":
            self._reply(200, hashlib.sha256(body).hexdigest().encode())
        elif url.path.startswith("/git/"):
            self._serve_git(url.path, url.query, body)
        elif file.is_file():
            kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
            self._reply(200, file.read_bytes(), {"Content-Type": kind})
        else:
            self._reply(200, self.server.name.encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = _serve
