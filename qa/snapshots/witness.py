"""Runs in a sandbox: a Python prompt over HTTP, whose variables show what its memory has kept.

It imports next to nothing, since under emulation `socket` alone takes a second.
"""

import _socket

PORT = 8000


def evaluate(source: str, variables: dict) -> object:
    """Runs the lines, and gives the value of the last."""
    statements, _, expression = source.rpartition("\n")
    exec(statements, variables)
    return eval(expression, variables)


def answer(connection: int, variables: dict) -> None:
    with open(connection, "rb") as request, open(connection, "wb", closefd=False) as reply:
        length = 0
        while line := request.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        source = request.read(length).decode()
        try:
            status, body = 200, repr(evaluate(source, variables)).encode()
        except Exception as error:
            status, body = 500, repr(error).encode()
        reply.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))


def main() -> None:
    variables: dict = {}
    exec("import posix as os, time, zlib", variables)
    listener = _socket.socket()
    listener.bind(("127.0.0.1", PORT))
    listener.listen()
    print("listening", flush=True)
    while True:
        try:
            answer(listener._accept()[0], variables)
        except OSError:
            continue  # a restore resets the connections that were open


if __name__ == "__main__":
    main()
