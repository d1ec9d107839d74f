"""Each request, by each kind of caller and about each team's things; and some with their tails."""

from fuzz.dispatch import node_seeds, puppet_seeds
from fuzz.script import Part, Seeds, pack, step, text_list, texts
from fuzz.supervisor.seeds import CEILING, OPS, REGISTRY, REQUEST, SYSLOG

OURS, THEIRS = "o" * 20 + "2", "t" * 20 + "2"
NOBODY, READ_ONLY, MEMBER, ADMINISTRATOR = range(4)
WITH_STREAM = 128
AFTER_ID, AFTER_NAME = 24, 132


def put(offset: int, *parts: Part) -> bytes:
    return step("S", pack("H", offset), *parts)


def ask(op: str, *tail: Part, name: str = OURS, role: int = ADMINISTRATOR) -> list[bytes]:
    return [put(0, name), step("Q", pack("BB", OPS[f"OP_{op}"], role), *tail)]


def by_everyone(op: str) -> list[bytes]:
    return [
        *ask(op, role=NOBODY),
        *ask(op, role=READ_ONLY),
        *ask(op, name=THEIRS, role=MEMBER),
        *ask(op, role=ADMINISTRATOR | WITH_STREAM),
    ]


def numbers(offset: int, *values: int) -> bytes:
    return put(offset, pack("I" * len(values), *values))


SECRET = (texts("value"), text_list("k=v"), texts("X-Key"), text_list("a.test"))
PROVIDER = (b"\1", texts("label", "https://a.test", "client", "secret", "", "openid", "groups"))
MOUNTS = (pack("I", 2), texts(OURS, "/mnt"))

SEEDS: Seeds = {
    "handlers": {
        **{name.lower(): by_everyone(name[3:]) for name in OPS if name.startswith("OP_")},
        "create": [
            numbers(AFTER_NAME, 60),
            *ask("SANDBOX_CREATE", text_list("k=v"), text_list("A=b"), *MOUNTS),
            *ask("SANDBOX_CREATE", text_list(), text_list(), text_list(), REQUEST),
        ],
        "list": [numbers(0, 10, 3 << 8), *ask("SANDBOX_LIST", text_list(), name="")],
        "fork": [numbers(AFTER_ID, 0, 2, 60), *ask("SANDBOX_FORK"), step("X"), step("J")],
        "in-turn": [*ask("SANDBOX_CONNECT"), *ask("SANDBOX_KILL"), *ask("CHECKPOINT_LIST")],
        "open": [put(AFTER_ID, "token-of-our-things"), *ask("SANDBOX_OPEN", role=NOBODY)],
        "network": ask("NETWORK_SET", REQUEST),
        "ceiling": ask("POLICY_SET", CEILING),
        "secrets": [*ask("SECRET_CREATE", *SECRET, name="new"), *ask("SECRET_UPDATE", *SECRET)],
        "volume": [numbers(196, 8), *ask("VOLUME_CREATE", name="new")],
        "build": [
            *ask("BUILD_CREATE", text_list("tag"), name="new"),
            *(step("B"), *ask("BUILD_START", "{}", name="new")),
            *(step("B"), *ask("BUILD_STATUS", name="new")),
            *(put(129, "hash"), *ask("UPLOAD_BEGIN", name="new")),
            *ask("TEMPLATE_DELETE", name="new"),
        ],
        "registry": ask("REGISTRY_SET", REGISTRY, pack("BBI", 1, 0, 30)),
        "syslog": ask("SYSLOG_SET", SYSLOG),
        "provider": ask("PROVIDER_SET", *PROVIDER, pack("II", 60, 1), texts("g", OURS), b"\2"),
        "certificate": ask("CERTIFICATE_SET", texts("chain", "key")),
        "sign-in": ask("SIGN_IN", texts("192.0.2.1")),
        "note": [numbers(0, 1), put(4, OURS), *ask("AUDIT_NOTE", texts("detail"), name="", role=0)],
    },
    **puppet_seeds.SEEDS,
    **node_seeds.SEEDS,
}
