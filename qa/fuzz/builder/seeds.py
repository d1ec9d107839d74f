"""A guest's files as FRAME_TREE gives them, and what a build's steps read."""

import stat

from fuzz.script import Seeds, bulk, pack, send, step, text_list, texts

NONE = pack("I", 0)
ATTRIBUTE = pack("I", 1) + texts("user.a") + pack("I", 1) + b"v"


def node(path: str, kind: int, link: str = "", size: int = 0, rest: bytes = NONE * 2) -> bytes:
    numbers = pack("IIIqIQII", kind | 0o755, 1000, 1000, 1700000000, 5, size, 1, 3)
    return send("NODE", texts(path), numbers, texts(link), rest)


def member(name: str, kind: int, link: str = "") -> bytes:
    return step("M", pack("I", kind | 0o755), f"{name}\0{link}\0data")


UPLOAD = [
    member("d", stat.S_IFDIR),
    member("d/e/a", stat.S_IFREG),
    member("d/hard", stat.S_IFREG, "d/e/a"),
    member("d/soft", stat.S_IFLNK, "../a"),
]
ENTRY = send("ENTRY", texts("/a"), pack("I", stat.S_IFREG))
CURL = 'curl -s -o /dev/null -w "%{http_code}" http://localhost:80/a | grep -q "200"'
CONFIG = texts("user", "") + text_list("A=b") + text_list("sh") + NONE + text_list("80/tcp")

SEEDS: Seeds = {
    "flatten": {
        "tree": [
            node("/", stat.S_IFDIR),
            node("/a", stat.S_IFREG, size=9000, rest=ATTRIBUTE + pack("IQQ", 1, 4096, 4)),
            send("DATA", "data"),
            node("/hole", stat.S_IFREG, size=9000),
            node("/hard", stat.S_IFREG, "/a"),
            node("/soft", stat.S_IFLNK, "a"),
            node("/null", stat.S_IFCHR),
            send("END"),
        ],
        "only-slashes": [node(path, stat.S_IFDIR) for path in ("//", "/.", "/././")],
        "refused": [send("ERROR", pack("I", 1), texts("no"))],
    },
    "steps": {
        "arguments": [step("E", "$HOME/../${EMPTY:-${PATH}}/./\\$a${B+c}")],
        "words": [step("W", "a 'b c' \"d\" e\\ f")],
        "directory": [send("OK"), *UPLOAD, step("C", "d\0/app/\0")],
        "wildcard": [send("OK"), *UPLOAD, step("C", "d/**/*\0app\x00644")],
        "one-file": [ENTRY, member("a", stat.S_IFREG), step("C", "a\0b\0")],
        "url": [send("OK"), step("L", "HTTP/1.1 200 OK\r\n\r\n"), step("P", CURL)],
        "file": [ENTRY, step("P", "[ -f a ]")],
        "others": [send("OK"), step("P", "pgrep a > /dev/null"), step("P", "ss -tuln | grep :80")],
        "output": [step("O", bulk(5, "é")), step("O", bulk(3, "one\rtwo\n"))],
        "description": [step("D", pack("I", 1), CONFIG, texts("start", "ready", "from"))],
    },
}
