"""DNS, hellos and HTTP, for the team of rules.h."""

import base64
import struct

from fuzz.script import Part, Seeds, join, pack, step, wait

A, TXT, AAAA = 1, 16, 28
PLACEHOLDER = "${e2b.secrets.key}"


def counted(body: bytes) -> bytes:
    return struct.pack(">H", len(body)) + body


def message(name: str, kind: int, flags: int = 0x0100, *records: bytes) -> bytes:
    labels = join(*(chr(len(label)) + label for label in name.split(".")), b"\0")
    head = (
        struct.pack(">6H", 7, flags, 1, len(records), 0, 0) + labels + struct.pack(">HH", kind, 1)
    )
    answers = (struct.pack(">HHHI", 0xC00C, kind, 1, 60) + counted(data) for data in records)
    return join(head, *answers)


def lookup(name: str, kind: int, *records: bytes) -> list[bytes]:
    return [step("Q", message(name, kind)), step("R", message(name, kind, 0x8180, *records))]


def server_name(name: str) -> bytes:
    return counted(b"\0" + counted(name.encode()))


def opened(host: int, is_tls: bool = True) -> bytes:
    return step("O", pack("BB", host, is_tls))


def request(line: str, host: str, *headers: str, body: str = "") -> bytes:
    return step("g", "\r\n".join((f"{line} HTTP/1.1", f"Host: {host}", *headers, "", body)))


def reply(status: str, *headers: str, body: str = "") -> bytes:
    return step("s", "\r\n".join((f"HTTP/1.1 {status}", *headers, "", body)))


def proxy(kind: int, *answers: Part) -> list[bytes]:
    return [step("U", pack("B", kind), *answers)]


OK = reply("200 OK", "Content-Length: 2", body="ok")
CHUNKED, CHUNKS = "Transfer-Encoding: chunked", "2;a=b\r\nok\r\n0\r\nSum: 1\r\n\r\n"
UPGRADE = ("Connection: Upgrade", "Upgrade: websocket")
BASIC = base64.b64encode(f"user:{PLACEHOLDER}".encode()).decode()

ASKED = message("mirror.test", A)
ANSWER = message("mirror.test", A, 0x8180, bytes([198, 51, 100, 1]))
TRUNCATED = step("R\0", message("mirror.test", A, 0x8380))

SEEDS: Seeds = {
    "resolver": {
        "remembered": [step("Q", ASKED), step("R\0", ANSWER), step("Q", ASKED)],
        "wrong-id": [step("Q", ASKED), step("R\1", ANSWER), wait(2), step("R\1", ANSWER)],
        "failed": [step("Q", ASKED), step("R\0", message("mirror.test", A, 0x8182))],
        "over-tcp": [step("Q", ASKED), TRUNCATED, step("S\0", ANSWER)],
        "cut-off": [step("Q", ASKED), TRUNCATED, step("s", counted(ANSWER)[:9]), step("X")],
        "connection": [step("g", counted(ASKED) * 2, b"\0"), step("R\0", ANSWER), step("G")],
        "refused": [step("Q", message("other.test", A)), step("g", counted(b"")), wait(31)],
    },
    "dns": {
        "addresses": lookup("A.open.test", A, bytes([8, 8, 8, 8]), bytes([10, 0, 0, 1])),
        "closed": lookup("mirror.test", A, bytes([127, 0, 0, 1])),
        "text": lookup("mirror.test", TXT, b"\2hi"),
        "long": lookup("mirror.test", TXT, *[b"\xff" + b"a" * 255] * 2),
        "refused": [step("Q", message("other.test", A)), step("Q", message("mirror.test", AAAA))],
        "unanswered": [step("S", counted(message("mirror.test", A))), step("N")],
    },
    "hello": {
        "named": [step("N", server_name("Mirror.test.")), step("b", "more")],
        "extensions": [
            step("H", b"\0\x2b", counted(b"\2\3\4"), b"\0\0", counted(server_name("a")))
        ],
        "begun": [step("b", b"\x16\3\1\0\x40\1")],
        "http": [step("b", "GET / HTTP/1.1\r\nHo"), step("b", "st: a.test:8080\r\n\r\n")],
    },
    "exchange": {
        "mirror": [
            *(opened(0), request("GET /simple/a?b", "mirror.test:443"), OK),
            *(request("HEAD /simple", "MIRROR.test."), reply("200 OK", "Content-Length: 9")),
            request("GET /simple/%2e%2e/a", "mirror.test"),
        ],
        "overridden": [
            opened(0),
            request("GET /simple", "mirror.test", "X-Original-URL: /simple", "X_Http_Method: PUT"),
        ],
        "chunked": [
            *(opened(1, False), request("POST /", "a.open.test", CHUNKED, body=CHUNKS)),
            *(reply("100 Continue"), reply("200 OK", CHUNKED, body=CHUNKS), step("G")),
        ],
        "secrets": [
            *(opened(1), request("GET /", "a.open.test", f"Authorization: Basic {BASIC}"), OK),
            *(request("GET /", "a.open.test", f"Cookie: a=b; c={PLACEHOLDER}"), OK),
            request("GET /", "a.open.test", f"Authorization: Bearer {PLACEHOLDER}"),
        ],
        "ruled": [
            *(opened(2), request("GET /", "ruled.open.test", "Connection: close")),
            *(reply("302 Found", "Location: /?dummy-value-~", body="until the end"), step("S")),
        ],
        "websocket": [
            opened(1),
            request("GET /", "a.open.test", *UPGRADE),
            reply("101 ", *UPGRADE),
        ],
        "trace": [opened(2), request("TRACE /", "ruled.open.test")],
        "connect": proxy(7, "HTTP/1.1 200 OK\r\n\r\n") + proxy(1, "HTTP/1.1 407 No\r\n\r\n"),
        "socks": proxy(6, b"\5\2\1\0\5\0\0\3\1a\0\1") + proxy(0, b"\5\0\5\4"),
    },
}
