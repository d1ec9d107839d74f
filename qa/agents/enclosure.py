"""A network namespace with only loopback, in which a real agent reaches what a test lets in."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path
from typing import Self

from network.service import in_background
from rig.support import find_tool

# It answers each byte with a socket of its namespace, and ends with the test.
KEEPER = """
import socket
with socket.socket(fileno=0) as test:
    while test.recv(1):
        with socket.socket() as made:
            socket.send_fds(test, [b"."], [made.fileno()])
"""


def copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
    finally:
        sink.shutdown(socket.SHUT_RDWR)


class Enclosure:
    def __init__(self) -> None:
        self._ours, theirs = socket.socketpair()
        self._listeners: dict[int, socket.socket] = {}
        with theirs:
            self._keeper = subprocess.Popen(
                [
                    *(find_tool("unshare"), "--user", "--map-root-user", "--net", "sh", "-ec"),
                    *('"$0" link set lo up; exec "$@"', find_tool("ip")),
                    *(sys.executable, "-c", KEEPER),
                ],
                stdin=theirs,
            )
        self.new_socket().close()  # the namespace exists once the keeper answers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for port in list(self._listeners):
            self.shut_out(port)
        self._ours.close()
        self._keeper.wait()

    def new_socket(self) -> socket.socket:
        self._ours.sendall(b".")
        return socket.socket(fileno=socket.recv_fds(self._ours, 1, 1)[1][0])

    def bind(self, port: int = 0) -> socket.socket:
        made = self.new_socket()
        made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        made.bind(("127.0.0.1", port))
        return made

    def command(self, *words: str | Path) -> list[str | Path]:
        """The command that runs these words inside."""
        enter = [find_tool("nsenter"), "--user", "--net", "--preserve-credentials"]
        return [*enter, f"--target={self._keeper.pid}", *words]

    def let_in(self, port: int) -> None:
        """Makes a port of this machine's loopback appear inside."""
        listener = self._listeners[port] = self.bind(port)
        listener.listen()

        def relay(inner: socket.socket) -> None:
            with inner, socket.create_connection(("127.0.0.1", port)) as outer:
                for end in inner, outer:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_background(copy, inner, outer)
                copy(outer, inner)

        def accept() -> None:
            while True:
                in_background(relay, listener.accept()[0])

        in_background(accept)

    def shut_out(self, port: int) -> None:
        with self._listeners.pop(port) as listener, contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
