"""Disks to offer the appliance, and ways to read what it did."""

import hashlib
import http.client
import json
import re
import ssl
import urllib.request
from pathlib import Path

from rig import Rig, wait_for

GIB = 1 << 30
KEY = re.compile(r"e2b_[0-9a-f]{40}")
SHOWN_KEY = rf"The administrator's key, shown only this once: ({KEY.pattern})"
ADDRESS = "10.0.2.15"  # the first that QEMU's DHCP server gives
NO_ANSWER = (OSError, http.client.HTTPException)


def blank_disk(path: Path, size: int = 8 * GIB) -> Path:
    with path.open("wb") as disk:
        disk.truncate(size)
    return path


def state_of(disk: Path) -> tuple[int, int]:
    """Changes with any write, and needs no pass over a large sparse file."""
    status = disk.stat()
    return status.st_mtime_ns, status.st_blocks


def xfs_label(disk: Path) -> str | None:
    with disk.open("rb") as file:
        superblock = file.read(120)
    return superblock[108:].rstrip(b"\0").decode() if superblock[:4] == b"XFSB" else None


def fingerprint(pem: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()


def shown_fingerprint(rig: Rig) -> str:
    return rig.wait_console(r"Its SHA-256 fingerprint is (\S+)")[1].replace(":", "").lower()


def get(url: str, context: ssl.SSLContext | None = None, key: str = "") -> str:
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    with direct.open(urllib.request.Request(url, headers={"X-API-Key": key}), timeout=60) as reply:
        return reply.read().decode()


def wait_api(rig: Rig) -> str:
    """Waits until the API answers, ready or not. Gives its CA, which nothing has vouched for."""
    unverified = ssl.create_default_context()
    unverified.check_hostname = False
    unverified.verify_mode = ssl.CERT_NONE

    def fetch() -> str | None:
        rig.qemu.check_running()
        try:
            return get(f"{rig.url}/ca.pem", unverified)
        except NO_ANSWER:
            return None

    rig.wait_console("The API is at")
    return wait_for(fetch, "the API to answer", 300, 0.5)


def trust_console(rig: Rig) -> None:
    """Does what an operator does at a first boot: checks the CA, and copies down the key."""
    ca = wait_api(rig)
    assert fingerprint(ca) == shown_fingerprint(rig)
    rig.ca_file.write_text(ca)
    rig.key_file.write_text(rig.wait_console(SHOWN_KEY)[1])


def status(rig: Rig) -> dict:
    code, reply = rig.request("GET", "/redoubt/v1/status")
    assert code == 200, json.dumps(reply)
    return reply


def refusal(rig: Rig) -> str:
    """Waits for a boot to give up, and gives the console."""
    rig.wait_console("Redoubt has not started|The CA is at")
    assert "The CA is at" not in rig.console()
    return rig.console()


def assert_stops_cleanly(rig: Rig) -> None:
    start = len(rig.console())
    rig.stop()
    said = rig.console()[start:]
    assert re.search(r"(?s)shutting down.*powering off", said)
    assert not re.search("did not|still busy|unmount|starting it again", said)
