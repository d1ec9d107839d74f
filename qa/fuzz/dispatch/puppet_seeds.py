"""What `egress`, `importer`, `builder` and `fetcher` say, rightly and wrongly."""

from ipaddress import IPv4Address

from fuzz.script import Part, Seeds, enumerators, join, pack, step, texts, wait

PUPPETS = enumerators("../qa/fuzz/dispatch/puppets.h", "puppet_kind")
IMPORTER = enumerators("lib/importer_protocol.h", "importer_report_kind")
FETCHER = enumerators("lib/fetcher_protocol.h", "fetcher_op")
BUILDER = enumerators("lib/builder_protocol.h", "builder_op")
OURS, THEIRS = "o" * 20 + "2", "t" * 20 + "2"
ID, DIGEST, MANIFEST, THEIR_ID = (f"sha256:{digit * 64}" for digit in "1237")
IMAGE = "registry.test/image:1"
UNENDED, ESCAPE = "*", "\x1b[2J"
HOLD, JOB, CANCEL, NO_PROCESS = step("H"), step("J"), step("C"), step("N")


def strings(*items: str) -> bytes:
    return join(*(f"{item}\0" for item in items))


def raw(puppet: str, message: Part) -> bytes:
    return step("r", pack("B", PUPPETS[f"PUPPET_{puppet}"]), message)


def crash(puppet: str) -> bytes:
    return step("X", pack("B", PUPPETS[f"PUPPET_{puppet}"]))


def importer(kind: str, *rest: Part) -> bytes:
    return step("I", pack("B", IMPORTER[f"IMPORTER_{kind}"]), *rest)


def imported(*names: str, image_id: str = ID) -> bytes:
    return importer("DONE", pack("IQ", 1, 9), strings(image_id, DIGEST, MANIFEST, *names, ""), "c")


def progress(stage: int, work: int) -> bytes:
    return importer("PROGRESS", pack("IIIIQQQ", stage, 1, 1, 0, 0, 0, work))


def fetcher(op: str, text: str = "", *answer: Part, port: int = 443, error: str = "") -> bytes:
    head = pack("BHB", FETCHER[f"FETCHER_{op}"], port, 99)
    return step("F", head, strings(text, DIGEST, MANIFEST, error), *answer)


def addresses(*found: str) -> bytes:
    return step("L", pack("I", len(found)), *(pack("I", int(IPv4Address(a))) for a in found))


def builder(op: str, *tail: Part, name: str = "", user: str = "user", flags: int = 0) -> bytes:
    head = pack("BBB", BUILDER[f"BUILDER_{op}"], 9, flags)
    return step("B", head, strings(name, user, "step"), *tail)


def from_image(name: str, flags: int = 0) -> bytes:
    return builder("FROM_IMAGE", texts(name, "", ""), flags=flags)


def each_cached(name: str) -> list[bytes]:
    return [
        builder("FROM_TEMPLATE", texts(name)),
        builder("FROM_TREE", name=name),
        builder("BOOT", name=name),
        builder("OPEN_UPLOAD", texts(name)),
    ]


def record(peer: int, kind: int, *fields: str) -> bytes:
    return step("R", pack("BBBBHII", peer, kind, 1, 1, 443, 0xC6336401, 2), strings(*fields))


def synced(serial: int) -> bytes:
    return step("S", pack("BI", 1, serial))


def endpoints(token: str = "https://tokens.test/token") -> bytes:
    urls = texts("https://issuer.test/authorize", token, "https://issuer.test/keys", "")
    return join(b"\1", urls, b"\0\1")


def user(name: str, groups: bytes) -> bytes:
    return fetcher("ANSWER", "", texts("subject", name), b"\1", groups)


ARCHIVE, TREE, PULL = step("A\0"), step("A\1"), step("P", IMAGE)
FLATTENED = importer("DONE", pack("IQ", 0, 9), strings("", "", "", ""))
OPEN = addresses("198.51.100.1")
CLOSED = addresses("127.0.0.1", "169.254.0.1", "224.0.0.1", "192.0.2.1")
PULLED = [imported(), fetcher("FOUND", ID), fetcher("SENT")]
FROM_OURS, BOOT = builder("FROM_TEMPLATE", texts(OURS)), builder("BOOT")
FLATTEN, FLATTEN_END = builder("FLATTEN_BEGIN", name="tree"), builder("FLATTEN_END")
FINISH = [builder("BOOT_FINAL"), builder("FINISH", "description")]
DEMAND, ORDER = step("D"), step("W\1")
DISCOVER, SIGN_IN = step("D"), step("U")
OWN_ENTRY = join(
    *(b"\1", texts("label", "https://issuer.test", "client", "", "", "openid", "groups")),
    *(pack("II", 3600, 1), texts("everyone", THEIRS), b"\3"),
)
DISCOVERED = [fetcher("ANSWER", "", endpoints()), DISCOVER]

SEEDS: Seeds = {
    "flows": {
        "records": [DEMAND, synced(1), record(1, 4, "", "a.test", "GET", "/", "rule", "key")],
        "unended": [DEMAND, record(1, 2, *[UNENDED] * 6), record(1, 5, THEIRS, ESCAPE)],
        "of-others": [DEMAND, record(2, 3), record(3, 3), record(1, 6)],
        "in-order": [DEMAND, ORDER, ORDER, synced(2), synced(3), synced(3), wait(1), ORDER],
        "ahead": [DEMAND, ORDER, synced(3), wait(1), DEMAND, raw("EGRESS", "short")],
        "late": [DEMAND, ORDER, wait(21), NO_PROCESS, DEMAND, wait(1), wait(1), crash("EGRESS")],
        "idle": [DEMAND, synced(1), step("Q"), wait(61), HOLD, DEMAND],
    },
    "imports": {
        "archive": [progress(2, 1 << 21), imported(IMAGE, f"other@{DIGEST}"), ARCHIVE],
        "named": [imported("ignored"), step("A\0name"), imported(), ARCHIVE],
        "tree": [FLATTENED, TREE, imported(), TREE],
        "bad-names": [imported(UNENDED), ARCHIVE, imported(f"a@{ID}"), ARCHIVE],
        "escape-in-name": [imported(ESCAPE), ARCHIVE],
        "bad-digest": [imported(image_id=UNENDED), ARCHIVE, progress(4, 0), ARCHIVE],
        "bad-size": [step("Z\1"), imported(), ARCHIVE, raw("IMPORTER", "short"), ARCHIVE],
        "failed": [importer("FAILED", pack("I", 99), ESCAPE), ARCHIVE, NO_PROCESS, ARCHIVE],
        "silent": [ARCHIVE, HOLD, ARCHIVE, ARCHIVE, ARCHIVE, CANCEL],
        "pull": [PULL, fetcher("LOG", ESCAPE), fetcher("PROGRESS"), HOLD, *PULLED],
        "pull-again": [PULL, *PULLED[:2], step("Pregistry.test/same"), fetcher("FOUND", ID)],
        "pull-theirs": [PULL, fetcher("FOUND", THEIR_ID), PULL, fetcher("FOUND", UNENDED)],
        "dial": [PULL, OPEN, fetcher("DIAL", "registry.test"), fetcher("DIAL", "a.blobs.test")],
        "dial-closed": [PULL, CLOSED, fetcher("DIAL", "registry.test"), fetcher("DIAL", "b.test")],
        "dial-port": [PULL, OPEN, fetcher("DIAL", "registry.test", port=22), crash("FETCHER")],
        "pull-failed": [PULL, PULL, PULL, fetcher("FAILED", error=UNENDED), CANCEL],
    },
    "errands": {
        "whole": [
            *(from_image(IMAGE), *PULLED[:2], BOOT, builder("SAVE_STEP", name="one")),
            *(builder("LOG", texts("line")), FLATTENED, FLATTEN, FLATTEN_END, *FINISH),
        ],
        "pull-failed": [from_image(IMAGE), fetcher("LOG", "line"), fetcher("FAILED", error="no")],
        "ours": [*each_cached(OURS), *FINISH],
        "theirs": [*each_cached(THEIRS), from_image("registry.test/theirs", flags=2)],
        "forced": [from_image(IMAGE), *PULLED[:2], from_image(IMAGE), from_image(IMAGE, 1), CANCEL],
        "too-early": [BOOT, builder("SAVE_STEP"), FLATTEN_END, builder("FLATTEN_BEGIN"), FINISH[1]],
        "not-final": [FROM_OURS, BOOT, builder("BOOT_FINAL", user="a\nb=c"), FINISH[1]],
        "flattening": [FROM_OURS, HOLD, FLATTEN, BOOT, FLATTEN_END, CANCEL, JOB],
        "broken": [FROM_OURS, step("V"), BOOT, BOOT, step("V"), builder("FAIL", texts("why"))],
        "cancelled": [FROM_OURS, HOLD, BOOT, CANCEL, JOB],
        "unended": [builder("FROM_TREE", name=UNENDED, user=UNENDED), builder("OP_COUNT")],
        "short": [raw("BUILDER", "short")],
    },
    "provider": {
        "member": [OPEN, fetcher("DIAL", "issuer.test"), *DISCOVERED, user("a", b"\1"), SIGN_IN],
        "stranger": [*DISCOVERED, user(ESCAPE, b"\0"), SIGN_IN, *DISCOVERED],
        "more-groups": [*DISCOVERED, user("a", b"\1\1"), SIGN_IN],
        "own-entry": [fetcher("ANSWER", "", endpoints(), OWN_ENTRY), DISCOVER],
        "plain-http": [fetcher("ANSWER", "", endpoints("http://tokens.test")), DISCOVER],
        "other-host": [OPEN, fetcher("DIAL", "tokens.test"), fetcher("DIAL", UNENDED), DISCOVER],
        "its-host": [*DISCOVERED, CLOSED, *[fetcher("DIAL", "tokens.test")] * 9, SIGN_IN],
        "failed": [fetcher("FAILED", error=UNENDED), DISCOVER, raw("FETCHER", "short"), DISCOVER],
        "changed": [*DISCOVERED, HOLD, SIGN_IN, DISCOVER, DISCOVER, wait(1), SIGN_IN, JOB],
    },
}
