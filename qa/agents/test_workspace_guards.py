"""A guest that lies about its workspace, as root there can. A local stand-in plays it."""

import json
import stat
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agents.projects import own_home, paths, picture, workspace, write
from functional.support import redoubt

pytestmark = pytest.mark.agents

ERROR, DATA, END = 2, 3, 4
LIST, READ, MARK, ENTRY, STAMP, MARKED = 288, 289, 291, 304, 305, 307
FILE, DIRECTORY, LINK = stat.S_IFREG | 0o644, stat.S_IFDIR | 0o755, stat.S_IFLNK | 0o777


def frame(kind, payload=b""):
    return struct.pack("<IHH", len(payload), kind, 1) + payload


def text(value):
    return struct.pack("<I", len(value.encode())) + value.encode() + b"\0"


def stamp(mode, size=0):
    return struct.pack("<IQQQB", mode, size, 1, 1, 0)


def entry(name, mode=FILE, link=""):
    return frame(ENTRY, text(name) + stamp(mode) + text(link))


def content(data, size=None, mode=FILE):
    return frame(STAMP, stamp(mode, size or len(data))) + frame(DATA, data) + frame(END)


class Guest(BaseHTTPRequestHandler):
    """Answers each (request, path) from its server's script, and the rest as an empty guest."""

    def do_GET(self):
        if "Upgrade" not in self.headers:
            sandbox = json.dumps({"sandboxID": "box", "envdAccessToken": "token"})
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{sandbox}".encode())
            return
        self.wfile.write(b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n")
        usual = {
            MARK: frame(MARKED, text(self.server.mark)),
            LIST: frame(END),
            READ: frame(STAMP, stamp(0)) + frame(END),
        }
        while header := self.rfile.read(8):
            length, kind, _ = struct.unpack("<IHH", header)
            path = self.rfile.read(length)[4:].split(b"\0")[0].decode()
            if (reply := self.server.script.get((kind, path), usual[kind])) is None:
                return
            self.wfile.write(reply)


@pytest.fixture(scope="module", autouse=True)
def appliance():
    """These tests need none."""


@pytest.fixture
def guest(tmp_path, monkeypatch):
    own_home(tmp_path, monkeypatch)
    write(tmp_path, {"project/mine": "mine"})
    with ThreadingHTTPServer(("127.0.0.1", 0), Guest) as server:
        server.script, server.mark = {}, ""
        server.handle_error = lambda *_: None  # the CLI hangs up on a lie
        for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("E2B_API_KEY", "the-key")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def listing(*entries, of=""):
    return {(LIST, of): b"".join(entries) + frame(END)}


LIES = {
    **{
        f"name {name[:20]!r}": (listing(entry(name)), "lists the name")
        for name in ("..", ".", "", "../escaped", "/tmp/escaped", "a/b", "x" * 256)
    },
    "a link, then a directory": (
        listing(entry("d", LINK, "."), entry("d", DIRECTORY)),
        'lists "d" twice',
    ),
    "a NUL in a name": (listing(entry(".git\0x")), "malformed"),
    "no type": (listing(entry("f", 0)), "malformed"),
    "an empty link": (listing(entry("f", LINK)), "malformed"),
    "a huge frame": ({(LIST, ""): struct.pack("<IHH", 1 << 31, ENTRY, 1)}, "over the limit"),
    "an endless tree": (
        {
            (LIST, "/".join(["d" * 255] * n)): entry("d" * 255, DIRECTORY) + frame(END)
            for n in range(20)
        },
        "lists the name",
    ),
    **{
        name: (listing(entry("f")) | {(READ, "f"): reply}, cause)
        for name, reply, cause in (
            ("more than its size", content(b"four", size=2), "malformed"),
            ("a huge file", content(b"x", size=1 << 50), "over 8 GiB"),
            ("a file that becomes a link", content(b"/etc", mode=LINK), "malformed"),
            ("a cut stream", None, "was cut"),
            ("an error", frame(ERROR, struct.pack("<I", 2) + text("\033[2Jgone")), "gone"),
        )
    },
}


@pytest.mark.parametrize(("script", "cause"), LIES.values(), ids=LIES)
def test_a_lie_is_named_and_nothing_is_written(guest, tmp_path, script, cause):
    guest.script, before = script, picture(tmp_path / "project")
    done = redoubt("workspace", "pull", "--apply", "box", tmp_path / "project")
    assert done.returncode == 1
    assert cause in done.stderr
    assert done.stderr.removesuffix("\n").isprintable()
    assert picture(tmp_path / "project") == before
    assert sorted(each.name for each in tmp_path.iterdir()) == ["home", "project"]


@pytest.mark.parametrize("mark", ["../../x-1", "box-ffff", "-", "other-1"])
def test_a_forged_mark_gives_no_right_to_the_users_files(guest, tmp_path, mark):
    guest.mark, guest.script = mark, listing(entry("mine")) | {(READ, "mine"): content(b"theirs")}
    report = workspace("pull", "--apply", "box", tmp_path / "project")
    assert paths(report, "conflicts") == ["mine"]
    assert (tmp_path / "project/mine").read_text() == "mine"


def test_only_the_executable_bit_of_a_mode_is_taken(guest, tmp_path):
    mode = stat.S_IFREG | 0o6777
    guest.script = listing(entry("f", mode)) | {(READ, "f"): content(b"x", mode=mode)}
    workspace("pull", "--apply", "box", tmp_path / "project", umask=0o022)
    assert stat.S_IMODE((tmp_path / "project/f").stat().st_mode) == 0o755


def test_a_link_or_an_edit_made_after_the_review_is_a_conflict(guest, tmp_path):
    project = tmp_path / "project"
    guest.script = listing(entry("d", DIRECTORY), entry("f")) | listing(entry("x"), of="d")
    guest.script |= {(READ, "f"): content(b"theirs"), (READ, "d/x"): content(b"theirs")}
    assert paths(workspace("diff", "box", project)) == ["d/x", "f"]
    (tmp_path / "outside").mkdir()
    (project / "d").symlink_to("../outside")
    write(project, {"f": "mine"})
    report = workspace("pull", "--saved", "--apply", "box")
    assert (paths(report), paths(report, "conflicts")) == ([], ["d", "d/x", "f"])
    assert picture(tmp_path / "outside") == {}


def test_damaged_state_is_named_and_applies_nothing(guest, tmp_path):
    guest.script = listing(entry("f")) | {(READ, "f"): content(b"theirs")}
    workspace("diff", "box", tmp_path / "project")
    kept = tmp_path / "home/.local/state/redoubt/workspaces/box"
    for damaged in (*(kept / "content").iterdir(), kept / "state"):
        damaged.write_bytes(damaged.read_bytes()[:-3])
        assert "damaged" in redoubt("workspace", "pull", "--saved", "--apply", "box").stderr
        assert list(picture(tmp_path / "project")) == ["mine"]
