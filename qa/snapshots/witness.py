"""Runs in a sandbox: a Python prompt over HTTP, whose variables show what its memory has kept."""

import socket
from typing import Any

PORT = 8000


def evaluate(source: str, variables: dict[str, Any]) -> object:
    """Runs the lines, and gives the value of the last."""
    statements, _, expression = source.rpartition("\n")
    exec(statements, variables)
    return eval(expression, variables)


def answer(connection: socket.socket, variables: dict[str, Any]) -> None:
    with connection, connection.makefile("rb") as request:
        length = 0
        while line := request.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        source = request.read(length).decode()
        try:
            status, body = 200, repr(evaluate(source, variables)).encode()
        except Exception as error:
            status, body = 500, repr(error).encode()
        connection.sendall(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n" % (status, len(body)))
        connection.sendall(body)


def main() -> None:
    variables: dict[str, Any] = {}
    exec("import os, time, zlib", variables)
    listener = socket.create_server(("127.0.0.1", PORT))
    print("listening", flush=True)
    while True:
        try:
            answer(listener.accept()[0], variables)
        except OSError:
            continue  # a restore resets the connections that were open


if __name__ == "__main__":
    main()
