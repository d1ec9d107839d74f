"""Requests from api, and reports from a vmm and from bundle."""

from fuzz.script import Part, Seeds, enumerators, join, pack, step, text_list, texts

OPS = enumerators("lib/control_protocol.h", "control_op")
VMM = enumerators("lib/vmm_protocol.h", "vmm_report_kind")
BUNDLE = enumerators("lib/bundle_protocol.h", "bundle_report_kind")
NONE = pack("I", 0)
ONE = pack("I", 1)


def ask(op: str, *tail: Part) -> bytes:
    return step("Q", pack("B", OPS[f"OP_{op}"]), *tail)


def rule(name: str, network: int, prefix: int, methods: str = "", path: str = "") -> bytes:
    numbers = pack("BIBBHH", prefix > 0, network, prefix, 0, 0, 0)
    return join(ONE, texts(name), numbers, texts(methods, path), b"\0")


def policy(allow: bytes, mappings: bytes, bindings: bytes, headers: bytes, grants: bytes) -> bytes:
    proxy = join(b"\2", texts("proxy.test"), pack("H", 1080), texts("u", "p"), b"\1", texts("", ""))
    limits = join(pack("QI", 1 << 20, 64), texts(""), pack("HHB", 0, 0, 0))
    rules = allow + rule("", 0xC6336400, 24)
    resolvers = pack("II", 1, 0x08080808)
    return join(b"\1", rules, resolvers, proxy, limits, mappings, bindings, headers, grants)


def vmm(flags: int, kind: str, text: Part = "") -> bytes:
    return step("V", pack("BIII", flags, VMM[f"VMM_{kind}"], 0, 99), text)


def bundle(kind: str, file: int = 0, offset: int = 0, data: str = "") -> bytes:
    return step("P", pack("IIIQ", BUNDLE[f"BUNDLE_{kind}"], file, len(data), offset), data)


BINDING, HEADER = ONE + texts("*", "a.test", "X-Key"), ONE + texts("a.test", "X-Key", "value")
MAPPING, GRANT = pack("IBHH", 1, 1, 2000, 80), text_list("${e2b.secrets.key}")
CEILING = policy(rule("*.a.test", 0x0A000000, 8, "GET,HEAD", "/a"), NONE, BINDING, NONE, NONE)
REQUEST = policy(rule("a.test", 0, 0), MAPPING, NONE, HEADER, GRANT)
REGISTRY = join(b"\1", texts("a.test", "u", "p", ""), text_list("b.test/c"), text_list("*.d.test"))
SYSLOG = join(b"\1", texts("a.test"), pack("H", 6514), texts("", "", ""))
MACHINE_AT = 129 + 3 + 164


def invitation(seeds: str, *of_etcd: str) -> list[bytes]:
    of_s3 = ("https://s3.test:9000", "bucket", "region", "id", "secret", "")
    rest = (text_list(*of_s3, *of_etcd), pack("III", 30, 300, 3600), "k" * 64)
    return [
        *(step("P", pack("I", 1)), step("C"), step("P", pack("I", 1), texts("cluster"))),
        *(step("C"), step("P", texts("base", "interpreter", seeds, ""), *rest)),
    ]


SEEDS: Seeds = {
    "invitation": {
        "own-etcd": invitation("https://192.0.2.1:2379,https://192.0.2.2:2379", "", "", "", ""),
        "sites-etcd": invitation("", "https://etcd.test:2379", "ca", "certificate", "key"),
    },
    "control": {
        "ceiling": [ask("POLICY_SET", CEILING)],
        "request": [ask("NETWORK_SET", REQUEST)],
        "variables": [ask("SANDBOX_CREATE", text_list("A=b", "C=${e2b.secrets.key}"))],
        "registry": [ask("REGISTRY_SET", REGISTRY, pack("BBI", 1, 0, 30))],
        "syslog": [ask("SYSLOG_SET", SYSLOG)],
        "descriptor": [step("D\0"), step("R", "short")],
        "unread": [step("W", b"\xff\0"), ask("WHOAMI")],
        "abandoned": [step("W", pack("BB", 255, OPS["OP_AUDIT_NOTE"])), step("X")],
    },
    "reports": {
        "vmm": [vmm(1, "DONE"), vmm(1, "FAILED", "\x1b[2J"), vmm(5, "ENDED"), vmm(3, "WOKE")],
        "short": [vmm(0, "DONE")],
        "import": [bundle("PIECE", 0, 4096, "disk"), bundle("PIECE", 3, 0, "page"), bundle("DONE")],
        "failed": [bundle("FAILED", data="\x1b[2J")],
        "digest": [step("S", pack("H", 132), "x"), bundle("DONE")],
        "disk": [step("S", pack("HI", MACHINE_AT + 8, 9)), bundle("DONE")],
        "outside": [bundle("PIECE", 0, 8 << 20, "disk")],
        "vcpus": [step("S", pack("HI", MACHINE_AT, 33)), bundle("DONE")],
        "memory": [step("S", pack("HI", MACHINE_AT + 4, 1)), bundle("DONE")],
        "image": [step("S", pack("HQ", MACHINE_AT + 32, 64 << 20)), bundle("DONE")],
    },
}
