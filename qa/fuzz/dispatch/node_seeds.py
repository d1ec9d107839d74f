"""What other nodes say, and what `cluster` says of etcd and S3."""

from fuzz.script import Part, Seeds, enumerators, join, pack, step, texts, wait
from fuzz.supervisor.seeds import OPS

REPLIES = enumerators("lib/control_protocol.h", "control_reply_kind")
ERRORS = enumerators("lib/error.h", "error_kind")
KINDS = enumerators("supervisor/node/entry.h", "kind")
IDS = [letter * 8 for letter in "abc"]
OURS = "o" * 20 + "2"
TEAM = "1" * 36
NAMES_NODE, BY_SIGN_IN = 1, 2
WHOLE, ENDS = 1, 2
INTEGER, TEXT, BLOB = "\1", "\3", "\4"


def ask(op: str, *body: Part, flags: int = 0) -> bytes:
    return step("Q", pack("BB", OPS[f"OP_{op}"], flags), *body)


def greet(node: int, flaw: int = 0, request_len: int = 0, reply_len: int = 0) -> bytes:
    return step("G", pack("BBHH", node, flaw, request_len, reply_len))


def reply(node: int, kind: str, body: Part = "", *tail: Part) -> bytes:
    head = pack("BBBH", node, REPLIES[f"CONTROL_{kind}"], 0, len(body))
    return step("A", head, body, *tail)


def error(kind: str) -> bytes:
    return join(pack("I", ERRORS[f"ERR_{kind}"]), "\x1b[2J")


def figures(node: int) -> bytes:
    numbers = pack("11I", 1, 2, 3, 0, 0, 0, 0, 8, 4, 8192, 4096)
    return join(texts(IDS[node]), numbers, bytes(128), texts("problem"))


def members(*learners: int) -> bytes:
    each = (
        join(pack("Q", i), texts(f"https://192.0.2.{i + 1}:2380"), pack("B", is_learner))
        for i, is_learner in enumerate(learners)
    )
    return step("M", *each)


def parcel(place: str, name: str = "disk") -> bytes:
    head = join(texts(place, "manifest", "", "node"), bytes(8 + 4 * PROCESSOR_WORDS))
    return join(head, texts(name, "digest", "kin", "0001-used"), pack("IQB", 1, 1, 0))


def put(
    kind: str, revision: int, name: str, *body: Part, files: bytes = b"", flaw: int = 0
) -> bytes:
    head = join(pack("BBB", KINDS[f"KIND_{kind}"], revision, flaw), name, "\0")
    return step("E", head, pack("H", len(files)), files, *body)


def row(kind: str, name: str, cells: dict[str, str], files: bytes = b"") -> bytes:
    head = join(pack("BB", KINDS[f"KIND_{kind}"], 5), name, "\0", pack("H", len(files)), files)
    return step("R", head, *(f"{column}\0{value}\0" for column, value in cells.items()))


def delete(kind: str, revision: int, name: str) -> bytes:
    return step("D", pack("BB", KINDS[f"KIND_{kind}"], revision), name)


def news(revision: int, flags: int = ENDS) -> bytes:
    return step("N", pack("BBB", flags, revision, revision))


def numbers(columns: str) -> dict[str, str]:
    return dict.fromkeys(columns.split(), INTEGER)


def words(**cells: str) -> dict[str, str]:
    return {column: TEXT + value for column, value in cells.items()}


def team(team_id: str, name: str) -> bytes:
    limits = "max_sandboxes max_vcpus max_memory_mib max_disk_mib max_lifetime_s"
    cells = words(id=team_id, name=name) | numbers(f"created_ms {limits} pause_on_shutdown")
    return row("TEAMS", name, cells)


def build(build_id: str, place: str) -> bytes:
    cells = words(id=build_id, team=OURS, template="t", name="n") | {"description": BLOB}
    cells |= numbers("created_ms vcpus memory_mib disk_mib stored_mib")
    return row("BUILDS", build_id, cells, parcel(place))


def sandbox(name: str, saved: str) -> bytes:
    record = join(pack("I", 1), texts(name, *[""] * 5), bytes(14 * 8), texts(OURS, ""), bytes(8))
    record = join(record, texts(saved), bytes(16), bytes(4 * PARTS))
    length = pack("I", len(record) + 9)  # a text is one byte longer than it is written here
    berth = join(texts("other", OURS), pack("BQQ", 1, 1, 0), length, record)
    return put("SANDBOX", 5, name, berth, files=parcel("/data/saved/saved"))


PROCESSOR_WORDS, PARTS = 14, 4
USAGE = join(texts(TEAM), pack("4Q", 1, 2, 3, 4))
LIST = ask("SANDBOX_LIST", pack("IBB", 2, 0, 3))
GREETINGS = [greet(1), greet(2)]
ELSEWHERE = ask("SANDBOX_GET", "bbbbsandbox")
LEAD = step("L\0")
FOUNDED = [put("CHARTER", 1, ""), put("NODE", 2, "mark", texts("node")), news(2, WHOLE | ENDS)]
ERAS = [put("ERA", 3, "0"), put("ERA", 4, "1")]
TAG = row("TAGS", "t a", words(template="t", tag="a", build="b") | numbers("created_ms"))
SHORT_BERTH = join(texts("other", OURS), pack("BQQI", 1, 1, 0, 999))
LOW, HIGH = "a" * 21, "b" * 21

SEEDS: Seeds = {
    "peers": {
        "list": [
            *(LIST, *GREETINGS, reply(1, "ITEM", LOW), reply(2, "ITEM", HIGH)),
            *(reply(2, "ITEM", LOW), reply(1, "DONE", b"\1"), reply(2, "DONE")),
        ],
        "list-failed": [LIST, *GREETINGS, reply(1, "FAILED", error("CONFLICT")), step("X\2")],
        "events": [ask("SANDBOX_EVENTS", OURS), *GREETINGS, reply(1, "ITEM"), reply(1, "DONE")],
        "builds": [ask("BUILD_LIST"), *GREETINGS, reply(1, "ITEM"), reply(1, "DONE"), wait(11)],
        "signed": [ask("SANDBOX_OPEN_SIGNED"), *GREETINGS, reply(1, "DONE", "b" * 22)],
        "forwarded": [ELSEWHERE, greet(1), reply(1, "ITEM"), reply(1, "DONE", "", "tail")],
        "moved": [ELSEWHERE, greet(1), *[reply(1, "ELSEWHERE", error("CONFLICT"))] * 2],
        "settled": [ask("SECRET_DELETE", "name"), greet(1), reply(1, "DONE", "", "tail")],
        "strangers": [LIST, greet(1, 2), greet(2, 3), wait(2), LIST, step("r\1", bytes(244))],
        "other-release": [LIST, greet(1, 0, 8, 32), greet(2, 0, 9000, 9000), reply(1, "DONE")],
        "vouched": [ask("WHOAMI", flags=BY_SIGN_IN), greet(1), step("S\1\2")],
        "not-vouched": [ask("WHOAMI", flags=BY_SIGN_IN), greet(1), reply(1, "DONE", "", "x" * 64)],
        "named": [
            ask("STATUS", flags=NAMES_NODE),
            greet(1),
            reply(1, "GREETING", error("INVALID")),
        ],
        "census": [
            *(step("C"), greet(1), reply(1, "DONE", "", pack("I", 1), figures(2), b"\1", USAGE)),
            *(ask("SANDBOX_CREATE", OURS), greet(2), reply(2, "ELSEWHERE", error("EXHAUSTED"))),
        ],
        "reported": [LEAD, *[step("P", pack("B", OPS["OP_PEER_REPORT"]), figures(1), USAGE)] * 2],
        "members": [LEAD, members(0), members(0, 1), members(0, 0, 0, 0), step("M", "short")],
    },
    "news": {
        "rows": [*FOUNDED, team("new", "new"), build("b", "/data/templates/teams/b"), TAG, news(5)],
        "deleted": [*FOUNDED, team("new", OURS), news(5), delete("TEAMS", 6, OURS), news(6)],
        "paths": [*FOUNDED, team("../up", "up"), build("b", "/data/saved/../../b"), news(5)],
        "sandbox": [*FOUNDED, sandbox("one", "saved"), sandbox("two", "../up"), news(5)],
        "short-record": [*FOUNDED, put("SANDBOX", 3, "a", SHORT_BERTH), news(3)],
        "forged": [*FOUNDED, put("LIVE", 3, "a", flaw=1), put("LIVE", 3, "b", flaw=2), news(3)],
        "in-parts": [*FOUNDED, put("VAULT", 3, "a", "k" * 32), news(3, 0), *ERAS, news(4)],
        "whole-again": [*FOUNDED, *ERAS, news(4), *FOUNDED[:2], news(6, WHOLE | ENDS)],
        "went-back": [*FOUNDED, news(1), news(3, WHOLE | ENDS)],
        "removed": [*FOUNDED, delete("NODE", 3, "mark"), news(3)],
        "error": [step("W", pack("IB", 244, 1), error("INVALID").ljust(244, b"x"))],
        "pieces": [step("O", pack("QI", 9, 1), "x"), step("O", pack("QI", 65536, 1), "x"), b"F\2"],
        "sweep": [
            *(*FOUNDED, *ERAS, sandbox("one", "saved"), news(5)),
            *(step("O", texts("0001-used/0", "0001-spare/0")), step("O"), step("O"), step("S")),
        ],
    },
}
