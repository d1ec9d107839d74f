"""A guest's files as FRAME_TREE gives them, and a step's arguments."""

import stat

from fuzz.script import Seeds, pack, send, step, texts

NONE = pack("I", 0)
ATTRIBUTE = pack("I", 1) + texts("user.a") + pack("I", 1) + b"v"


def node(path: str, kind: int, link: str = "", size: int = 0, rest: bytes = NONE * 2) -> bytes:
    numbers = pack("IIIqIQII", kind | 0o755, 1000, 1000, 1700000000, 5, size, 1, 3)
    return send("NODE", texts(path), numbers, texts(link), rest)


SEEDS: Seeds = {
    "build": {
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
        "refused": [send("ERROR", pack("I", 1), texts("no"))],
        "arguments": [step("E", "$HOME/../${EMPTY:-${PATH}}/./\\$a${B+c}")],
    }
}
