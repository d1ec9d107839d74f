"""What the host asks of guest-init."""

import stat

from fuzz.script import Part, Seeds, join, pack, send, step, text_list, texts, wait

CALL, CONTROL, END = step("C"), step("K"), send("END")
STDIN, PTY = 1, 2
FIRST, TAGGED = pack("I", 100) + texts(""), pack("I", 0) + texts("t")
NO_STAMP = pack("IQQQB", 0, 0, 0, 0, 0)


def call(name: str, *payload: Part) -> list[bytes]:
    return [send(name, *payload), CALL]


def on_path(name: str, path: str, *payload: Part) -> bytes:
    return send(name, texts("user", path), *payload)


def start(flags: int, timeout_ms: int = 0) -> list[bytes]:
    how = join(texts("user:staff", "~/..", "t"), pack("BHHQ", flags, 80, 24, timeout_ms))
    return call("START", how, text_list("/bin/bash", "-l", "-c", "ls"), text_list("PATH=/bin"))


def item(path: str, kind: int, link: str = "") -> bytes:
    return send("ITEM", texts(path), pack("Iq", kind | 0o755, 1), texts(link))


WRITE = [on_path("WRITE", "a/b", text_list("k=v")), send("DATA", "data"), END, CALL]
SETTINGS = join(pack("Q", 1), texts("user", "/home"), text_list("A=b"), texts("a certificate"))
DEFAULTS = join(texts("/"), text_list("A=b"), texts(""), text_list("sh"), texts("/"))

SEEDS: Seeds = {
    "guest_init": {
        "control": [
            *(send("RENEW", pack("Q", 1), bytes(32), texts("id")), send("CONFIGURE", SETTINGS)),
            *(send("FREEZE", b"\1"), send("THAW"), send("QUIESCE"), END, CONTROL, wait(4)),
            *call("VARIABLES"),
        ],
        "mounts": [send("CONFIGURE", SETTINGS, text_list("id", "v", "/v")), CONTROL],
        "command": [
            *(*start(STDIN), send("INPUT", FIRST), send("STDIN", "in"), END, CALL),
            *(step("O", "out"), *call("ATTACH", TAGGED), *call("PROCESSES")),
            *(*call("CLOSE_STDIN", FIRST), step("E\0\1"), *call("ATTACH", FIRST), *call("LOGS")),
        ],
        "terminal": [
            *(*start(PTY, 1000), *call("RESIZE", FIRST, pack("HH", 1, 1))),
            *(*call("SIGNAL", TAGGED, b"\2"), wait(2), step("E\x09")),
        ],
        "files": [
            *(
                *WRITE,
                on_path("READ", "~/a/b", pack("qQ", -3, 2)),
                CALL,
                on_path("STAT", "a"),
                CALL,
            ),
            *(on_path("MOVE", "a/b", texts("/c/d")), CALL, on_path("MAKE_DIR", "/c/e"), CALL),
            *(on_path("LIST_DIR", "/", pack("I", 3)), CALL, on_path("REMOVE", "/c"), CALL),
        ],
        "place": [
            *(on_path("PLACE", "/p"), item("/p/d", stat.S_IFDIR), item("/p/d/f", stat.S_IFREG)),
            *(send("DATA", "data"), item("/p/l", stat.S_IFLNK, "d"), END, CALL),
        ],
        "workspace": [
            on_path("WORKSPACE", "/w"),
            send("WORKSPACE_PUT", texts("a/b"), NO_STAMP, pack("IQ", 0o100644, 1), texts("")),
            *(send("DATA", "data"), END, send("WORKSPACE_LIST", texts("a"))),
            *(send("WORKSPACE_READ", texts("a/b")), send("WORKSPACE_MARK", texts("m", "v")), CALL),
        ],
        "nothing-follows": [on_path("WORKSPACE", "/w"), CALL, on_path("PLACE", "/p"), CALL],
        "template": [
            *(on_path("ADD_USER", "/home/new", texts("new")), CALL, *call("TRUST", texts("a CA"))),
            *(*call("DEFAULTS", DEFAULTS), step("O", "ready"), *call("START_STATUS")),
        ],
        "questions": [
            *call("METRICS"),
            *call("FIND_PORT", pack("H", 80)),
            *call("WATCHER_POLL", texts("w")),
        ],
    }
}
