"""Runs in a sandbox, as the far end of the port tests. Prints the port that it listens on."""

import base64
import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
released = threading.Semaphore(0)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body: bytes, status: int = 200, kind: str = "text/html") -> None:
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Set-Cookie": "a=1"}
        self.head(status, headers)
        self.wfile.write(body)

    def events(self) -> None:
        """Sends its second event only once /release has been asked for."""
        self.head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        self.wfile.write(b"data: first\n\n")
        released.acquire()
        self.wfile.write(b"data: second\n\n")

    def websocket(self) -> None:
        """Answers one short text message with the same in capitals."""
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        accept = base64.b64encode(digest.digest()).decode()
        upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Accept": accept}
        self.head(101, upgrade)
        length, mask = self.rfile.read(2)[1] & 0x7F, self.rfile.read(4)
        text = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(length)))
        self.wfile.write(bytes([0x81, length]) + text.upper())
        self.close_connection = True

    def do_GET(self) -> None:
        if self.path == "/events":
            self.events()
        elif self.path == "/socket":
            self.websocket()
        elif self.path == "/release":
            released.release()
            self.reply(b"")
        elif self.path == "/cut":
            self.head(200, {"Transfer-Encoding": "chunked"})
            self.wfile.write(b"4\r\npart\r\n")
            self.close_connection = True
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.reply(json.dumps({"path": self.path, "headers": headers}).encode())

    def do_HEAD(self) -> None:
        self.head(200, {"Content-Length": "5"})

    def read_chunks(self) -> bytes:
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_POST(self) -> None:
        length = self.headers["Content-Length"]
        self.reply(self.rfile.read(int(length)) if length else self.read_chunks(), 201)


def main() -> None:
    with ThreadingHTTPServer((sys.argv[1], 0), Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
