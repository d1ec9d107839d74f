"""Listeners in the lab, served by threads of the tests' own process."""

import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Any

from rig.lab import Lab


def in_background(work: Callable[..., Any], *arguments: Any) -> None:
    """A peer that goes away, or a listener that is closed, only ends the thread."""

    def quietly() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


class Services:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._sockets: list[socket.socket] = []

    def close(self) -> None:
        for sock in self._sockets:
            with sock, contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def tcp(self, address: str, port: int, serve: Callable[[socket.socket], None]) -> None:
        listener = self.lab.bind(address, port)
        listener.listen(1024)
        self._sockets.append(listener)

        def serve_one(client: socket.socket) -> None:
            with client:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                serve(client)

        def accept() -> None:
            while True:
                in_background(serve_one, listener.accept()[0])

        in_background(accept)

    def udp(self, address: str, port: int, answer: Callable[[bytes, str], bytes]) -> None:
        """`answer` gets a datagram and its sender's address."""
        sock = self.lab.bind(address, port, socket.SOCK_DGRAM)
        self._sockets.append(sock)

        def serve() -> None:
            while (received := sock.recvfrom(1 << 16))[1]:
                sock.sendto(answer(received[0], received[1][0]), received[1])

        in_background(serve)
