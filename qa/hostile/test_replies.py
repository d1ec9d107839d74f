"""A guest that takes guest-init's sockets, and says to the host what guest-init never would."""

import struct

import httpx
import pytest
from e2b import Sandbox

from functional import host
from functional.support import http_client, messages, routed, start_stream
from hostile.support import Rogue, expect_ended, log_of

pytestmark = pytest.mark.hostile

OK, ERROR, DATA, END, STARTED, STDOUT, EXITED = 1, 2, 3, 4, 48, 50, 53
OPENED, ENTRY, DIAL, METRICS, LOGS, LOG = 80, 81, 96, 97, 98, 113
UNAUTHENTICATED = 4
FOLDER = "/dev/shm/replies"


def frame(kind: int, payload: bytes = b"", length: int | None = None, version: int = 1) -> bytes:
    return struct.pack("<IHH", len(payload) if length is None else length, kind, version) + payload


def text(value: bytes) -> bytes:
    return struct.pack("<I", len(value)) + value + b"\0"


def reply(once: bytes, repeated: bytes = b"", repeats: int = 0) -> bytes:
    """A file for rogue/impostor.c."""
    return struct.pack("<II", repeats, len(once)) + once + repeated


def entry(path: bytes) -> bytes:
    facts = struct.pack("<IQQ", 0o100644, 0, 0)
    return frame(ENTRY, text(path) + facts + text(b"root") * 2 + b"\0" + text(b"") + bytes(4))


def impersonate(guest: Sandbox, replies: dict[str | int, bytes]) -> Rogue:
    """A reply is for the call that has `lie-NAME` in it, or for any other of that type."""
    guest.files.write_files([{"path": f"{FOLDER}/{n}", "data": r} for n, r in replies.items()])
    rogue = Rogue(guest, f"calls {FOLDER}")
    assert rogue.line() == "listening"
    return rogue


def expect_asked(rogue: Rogue, name: str | int) -> None:
    while rogue.line() != str(name):
        pass


# What answers a Stat, and the status and the words that its caller must get.
STATS = {
    "sound": (entry(b"/made-up"), 200, "/made-up"),
    "version": (frame(ENTRY, version=9), 500, "version 9"),
    "length": (frame(ENTRY, length=2**32 - 1), 500, "over the limit"),
    "type": (frame(STARTED, bytes(4)), 500, "unexpected or malformed"),
    "text": (frame(ENTRY, b"\xff" * 64), 500, "unexpected or malformed"),
    "nul": (entry(b"/a\0b"), 500, "unexpected or malformed"),
    "error": (frame(ERROR, b"\1"), 500, "malformed error"),
    "kind": (frame(ERROR, struct.pack("<I", 2**31) + text(b"\xff odd")), 500, " odd"),
    "short": (entry(b"/made-up")[:-1], 503, "before the call was complete"),
    "silence": (b"", 503, "before the call was complete"),
}
STARTED_7 = frame(STARTED, struct.pack("<I", 7))
STARTS = {
    "no-exit": STARTED_7 + frame(STDOUT, b"half"),
    "no-start": frame(EXITED, b"\0\0"),
    "bad-exit": STARTED_7 + frame(EXITED, b"\0"),
}
FORGED_LOG = frame(LOG, struct.pack("<QB", 2**64 - 1, 1) + text(b"sandbox.ended: forged"))
PIECE = frame(DATA, b"x" * 65536)
OTHERS = {
    "longer": frame(OPENED, struct.pack("<QQ", 70000, 0)) + PIECE * 2 + frame(END),
    "shorter": frame(OPENED, struct.pack("<QQ", 70000, 0)) + PIECE + frame(END),
    METRICS: frame(ERROR, struct.pack("<I", UNAUTHENTICATED) + text(b"your key is wrong")),
    LOGS: FORGED_LOG + frame(OK),
    DIAL: frame(OK) + b"\0\xff this is not HTTP\r\n\r\n",
}


def test_false_replies_fail_only_their_own_calls(rig, guest, offenders):
    replies = {name: sent for name, (sent, *_) in STATS.items()} | STARTS | OTHERS
    rogue = impersonate(guest, {name: reply(sent) for name, sent in replies.items()})
    with http_client(rig) as http:
        for name, (_, status, words) in STATS.items():
            request = {"path": f"/lie-{name}"}
            got = http.post("/filesystem.Filesystem/Stat", json=request, headers=routed(guest))
            assert (got.status_code, words in got.text) == (status, True), (name, got.text)
            expect_asked(rogue, name)

        for name in STARTS:
            with start_stream(http, guest, f"lie-{name}") as stream:
                *events, (_, last) = messages(stream)
            assert "error" in last, name
            assert not any("end" in event["event"] for _, event in events), name
            expect_asked(rogue, name)

        # A file's false size neither spills into the next reply nor passes a part for the whole.
        got = http.get("/files?path=/lie-longer", headers=routed(guest))
        assert got.content == b"x" * 70000
        with pytest.raises(httpx.RemoteProtocolError, match="without sending complete"):
            http.get("/files?path=/lie-shorter", headers=routed(guest))
        expect_asked(rogue, "shorter")

        assert http.get("/", headers=routed(guest, 8000)).status_code == 502
        expect_asked(rogue, DIAL)

    status, body = rig.request("GET", f"/sandboxes/{guest.sandbox_id}/metrics", key=offenders.key)
    assert status == 503
    assert body["message"] == "the guest gave no metrics: your key is wrong"

    sources = {line["message"]: line["fields"]["source"] for line in log_of(rig, guest)}
    assert sources["sandbox.ended: forged"] == "guest"
    assert any("log is incomplete" in message for message in sources)


@pytest.mark.soak
def test_endless_replies_take_little_of_the_gateway(rig, guest, bystanders):
    entries = entry(b"/" + b"n" * 1000) * 64
    replies = {"list": reply(b"", entries, 1000), LOGS: reply(b"", FORGED_LOG * 1000, 1000)}
    rogue = impersonate(guest, replies)
    before_mib = host.memory_mib(rig, "api")
    assert any("over the limit" in line["message"] for line in log_of(rig, guest))

    path, request = "/filesystem.Filesystem/ListDir", {"path": "/lie-list"}
    with (
        http_client(rig) as http,
        http.stream("POST", path, json=request, headers=routed(guest)) as listing,
    ):
        expect_asked(rogue, "list")
        pieces = listing.iter_bytes(1 << 20)
        for _ in range(32):
            next(pieces)
        bystanders.expect_answers()
        assert host.memory_mib(rig, "api") < before_mib + 8


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(frame(OK), id="unasked"),
        pytest.param(frame(OK, version=9), id="version", marks=pytest.mark.soak),
        pytest.param(frame(DATA, length=2**32 - 1), id="length", marks=pytest.mark.soak),
    ],
)
def test_a_false_control_frame_ends_its_sandbox_with_the_cause(rig, guest, sent):
    guest.files.write(f"{FOLDER}/control", reply(sent))
    rogue = Rogue(guest, f"control {FOLDER}/control")
    assert rogue.line() == "ready"
    rogue.tell_last("")
    expect_ended(rig, guest, "the guest broke the protocol on its control stream")
