"""What a guest's kernel and api ask of a volume."""

import stat

from fuzz.script import Part, Seeds, bulk, frame, pack, step, texts, wait

# As in linux/fuse.h.
LOOKUP, GETATTR, SETATTR, READLINK, SYMLINK, MKNOD, MKDIR, UNLINK, RMDIR = (
    1,
    3,
    4,
    5,
    6,
    8,
    9,
    10,
    11,
)
RENAME, LINK, OPEN, READ, WRITE, STATFS, RELEASE, FSYNC = 12, 13, 14, 15, 16, 17, 18, 20
INIT, OPENDIR, READDIR, CREATE, RENAME2 = 26, 27, 28, 35, 45

ROOT, FIRST = 1, 65538  # a server skips the ids that a power cut might have taken back
UNSET = 2**32 - 1


def fuse(opcode: int, node: int, *parts: Part, serial: int = 0) -> bytes:
    return step("U", pack("BBIB", 0, opcode, node, serial), *parts)


def create(name: str, parent: int = ROOT) -> bytes:
    return fuse(CREATE, parent, pack("4I", 2, 0o644, 0, 0), name, "\0")


def make_dir(name: str, parent: int = ROOT, serial: int = 0) -> bytes:
    return fuse(MKDIR, parent, pack("II", 0o2755, 0), name, "\0", serial=serial)


def transfer(opcode: int, node: int, offset: int, size: int, data: str = "") -> bytes:
    return fuse(opcode, node, pack("QQIIQII", node, offset, size, 0, 0, 0, 0), data)


def set_attributes(node: int, size: int) -> bytes:
    return fuse(SETATTR, node, pack("II6Q8I", 0x3F, 0, 0, size, 0, 1, 2, 3, *[7] * 8))


def api(name: str, *payload: Part) -> bytes:
    return step("F\2", frame(name, *payload))


def call(name: str, path: str, force: int = UNSET) -> list[bytes]:
    options = pack("5I", 7, 7, 0o750, force, 3)
    return [step("C\2"), api(f"VOLUME_{name}", texts(path), options)]


def upload(path: str) -> list[bytes]:
    return [*call("WRITE", path), api("DATA", "data"), api("END")]


FILE = [create("a"), transfer(WRITE, FIRST, 65534, 4, "data")]
TREE = [make_dir("d"), make_dir("e", FIRST), create("f", FIRST + 1)]

SEEDS: Seeds = {
    "volume": {
        "mount": [step("F\0", frame("HOLDS", pack("Q", 9))), fuse(INIT, 0, pack("II", 7, 38))],
        "file": [
            *(*FILE, transfer(READ, FIRST, 65000, 4096), set_attributes(FIRST, 65535)),
            *(fuse(GETATTR, FIRST), fuse(FSYNC, FIRST), fuse(STATFS, ROOT)),
        ],
        "orphan": [
            *(*FILE, fuse(OPEN, FIRST, pack("I", 0)), fuse(UNLINK, ROOT, "a\0"), wait(3)),
            *(fuse(RELEASE, FIRST, pack("Q", FIRST)), step("C\0"), step("O"), wait(3)),
        ],
        "links": [
            *(*FILE, fuse(LINK, ROOT, pack("Q", FIRST), "b\0"), fuse(SYMLINK, ROOT, "c\0/./a\0")),
            *(fuse(READLINK, FIRST + 1), *call("READ", "c"), *call("STAT", "c")),
            fuse(MKNOD, ROOT, pack("4I", stat.S_IFIFO, 0, 0, 0), "p\0"),
        ],
        "renames": [
            *(*TREE, create("a"), fuse(RENAME, ROOT, pack("Q", FIRST + 1), "a\0f\0")),
            fuse(RENAME2, FIRST, pack("QII", ROOT, 1, 0), "e\0g\0"),
            fuse(RENAME2, ROOT, pack("QII", ROOT, 2, 0), "d\0g\0"),
            fuse(RENAME, ROOT, pack("Q", FIRST + 1), "d\0loop\0"),
        ],
        "listing": [
            *(*TREE, fuse(OPENDIR, FIRST), transfer(READDIR, FIRST, 0, 4096)),
            *(fuse(LOOKUP, ROOT, "d\0"), fuse(RMDIR, ROOT, "d\0"), *call("LIST", "/")),
        ],
        "repeated": [make_dir("d", serial=9)] * 2,
        "content": [
            *(*call("MAKE_DIR", "a/b", 1), *upload("a/./c"), *upload("a/c")),
            *(*call("UPDATE", "a/c"), *call("REMOVE", "a"), wait(3), wait(3)),
        ],
        "full": [*call("WRITE", "a"), *[step("D\2", bulk(128))] * 9],
    }
}
