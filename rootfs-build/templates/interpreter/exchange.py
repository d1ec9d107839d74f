"""One HTTP request and its reply. The gateway opens a connection for each."""

import contextlib
import json
import select
import socket
import time
from http import HTTPStatus
from typing import Any

import h11

from .cell import TICK_S
from .refusal import Refusal
from .values import plain
from .wire import Json

BODY_MAX = 64 << 20
READ_SIZE = 32 << 10


def encode(value: object) -> bytes:
    """Only ASCII, since clients split lines at U+2028 too; and no NaN, which is not JSON."""
    try:
        return json.dumps(value, allow_nan=False).encode()
    except ValueError:
        return json.dumps(plain(value)).encode()


class Exchange:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.http = h11.Connection(h11.SERVER)
        self.has_left = False
        self.is_streaming = False
        self.written_s = time.monotonic()

    def next_event(self) -> object:
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                if self.http.they_are_waiting_for_100_continue:
                    self.write(h11.InformationalResponse(status_code=100, headers=[]))
                self.http.receive_data(self.socket.recv(READ_SIZE))
        except h11.RemoteProtocolError as error:
            raise Refusal(400, f"the request is not valid HTTP: {error}") from error
        return event

    def read(self) -> tuple[str, str, bytes]:
        """Gives the method, the path and the body."""
        request, body = self.next_event(), bytearray()
        if not isinstance(request, h11.Request):
            raise ConnectionAbortedError
        while isinstance(part := self.next_event(), h11.Data):
            body += part.data
            if len(body) > BODY_MAX:
                raise Refusal(413, f"the body is larger than {BODY_MAX >> 20} MiB")
        return request.method.decode(), request.target.decode().partition("?")[0], bytes(body)

    def write(self, *events: Any) -> None:
        self.written_s = time.monotonic()
        if not self.has_left:
            try:
                self.socket.sendall(b"".join(self.http.send(event) for event in events))
            except (OSError, h11.LocalProtocolError):
                self.has_left = True

    @staticmethod
    def head(status: int, content_type: str, *more: tuple[str, str]) -> object:
        headers = [("Content-Type", content_type), ("Connection", "close"), *more]
        return h11.Response(status_code=status, reason=HTTPStatus(status).phrase, headers=headers)

    def reply(self, status: int, content_type: str, body: bytes) -> None:
        head = self.head(status, content_type, ("Content-Length", str(len(body))))
        self.write(head, *([h11.Data(data=body)] if body else []), h11.EndOfMessage())

    def reply_json(self, value: object) -> None:
        self.reply(200, "application/json", encode(value))

    def reply_text(self, status: int, text: str) -> None:
        self.reply(status, "text/plain; charset=utf-8", text.encode(errors="replace"))

    def begin_stream(self) -> None:
        self.is_streaming = True
        self.write(self.head(200, "application/x-ndjson"))

    def send(self, event: Json) -> None:
        self.write(h11.Data(data=encode(event) + b"\n"))

    def keep_alive(self) -> None:
        if self.is_streaming and time.monotonic() - self.written_s >= TICK_S - 0.5:
            self.send({"type": "keepalive"})

    def end_stream(self) -> None:
        self.write(h11.Data(data=b'{"type": "end_of_execution"}\n'), h11.EndOfMessage())

    def fileno(self) -> int:
        return self.socket.fileno()

    def is_gone(self) -> bool:
        """Whatever follows the request is thrown away."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        if not self.has_left and poller.poll(0):
            self.has_left = True
            with contextlib.suppress(OSError):
                self.has_left = not self.socket.recv(READ_SIZE)
        return self.has_left
