"""The insides of backups, settings, and recovery keys."""

from fuzz.script import Seeds, pack, step

FOLDER, FILE, PIECE, MARK, LINK, END = range(1, 7)


def record(kind: int, content: str = "", number: int = 0) -> bytes:
    return step("R", pack("BQ", kind, number), content)


def settings(*lines: str, ending: str = "\n") -> list[bytes]:
    return [step("C", ending.join(lines))]


SPARSE = [record(FOLDER, "a"), record(FILE, "a/b", 1 << 20), record(PIECE, "data", 8192)]

SEEDS: Seeds = {
    "archive": {
        "whole": [*SPARSE, record(LINK, "c\na/b"), record(END)],
        "marked": [record(FILE, "image"), record(MARK), record(END)],
        "up": [record(FOLDER, "a"), record(FILE, "a/../../out")],
        "absolute": [record(FILE, "/out")],
        "link-out": [record(LINK, "in\n../bystander")],
        "beyond-its-end": [*SPARSE, record(PIECE, "data", (1 << 20) - 1)],
        "twice": [*SPARSE, *SPARSE],
        "huge": [step("b", pack("IIQ", PIECE, 1 << 30, 0))],
    },
    "settings": {
        "network": settings(
            *("interface = eth0, 02:00:00:00:00:01", "bond = lacp", "vlan = 7"),
            *("address = 192.0.2.10/24", "gateway = 192.0.2.1", "dns = 192.0.2.53"),
            *("egress_interface = eth2", "egress_vlan = 8", "ntp = time.test"),
        ),
        "service": settings(
            *("names = a.test, 192.0.2.10", "domain = b.test", "https_port = 443", "http_port = 0"),
            *("pool_size = 2", "audit_size_mib = 16", "smt = no", "interpreter = auto"),
        ),
        "as-saved": settings(
            *("\ufeff# a comment", 'DATA_DISK\u00a0= "serial"', "data_disk_erase = yes"),
            *("install_disk = /dev/vda", "rescue_shell = ttyS1"),
            ending="\r\n",
        ),
        "key": [step("K", "-".join(["123456"] * 8))],
    },
}
