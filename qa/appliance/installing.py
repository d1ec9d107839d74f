"""Installed machines, and what is kept on them."""

import dataclasses
import json
import mmap
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from e2b import Sandbox, Secret, Template, Volume

from appliance.releases import Site, flip
from functional.support import OWN, PATIENCE_S, output, redoubt, redoubt_ok
from rig import Machine, Rig
from rig.machine import DATA_SERIAL, VARIABLES
from rig.support import run_tool
from templates.support import build

RECOVERY_KEY = "314159-265358-979323-846264-338327-950288-419716-939937"
OTHER_KEY = "271828-182845-904523-536028-747135-266249-775724-709369"
PROTECTED = Machine(firmware="secure", tpm=True, medium="none")
PLAIN = Machine(firmware="uefi", medium="none")
INSTALLING = {"data_disk": None, "install_disk": DATA_SERIAL}
READY = "is ready to run sandboxes"
MIB = 1 << 20
# Of the disk.
ESP_OFFSET, SLOT_OFFSETS, DATA_OFFSET = MIB, (259 * MIB, 2307 * MIB), 4355 * MIB
MARK = "a text that only the encrypted disk may hold"


def begin_install(
    rig: Rig,
    site: Site,
    machine: Machine = PROTECTED,
    settings: Mapping[str, str | None] | None = None,
    key: str = RECOVERY_KEY,
) -> None:
    rig.configure({**INSTALLING, **(settings or {})}, files={"recovery.key": key.encode()})
    rig.start(dataclasses.replace(machine, medium="usb", iso=site.iso))


def finish_install(rig: Rig) -> None:
    said = rig.wait_console("init: restarting|Redoubt has not started", 900)[0]
    assert "Redoubt is installed on" in rig.console(), said
    rig.cut_power()


def install(rig: Rig, *arguments: Any, **options: Any) -> None:
    """Unattended. It leaves the machine off."""
    begin_install(rig, *arguments, **options)
    finish_install(rig)


def boot(rig: Rig, machine: Machine = PROTECTED) -> None:
    rig.start(machine)
    rig.wait_ready()


def clone(original: Rig, copy: Rig) -> None:
    for name in ("data.img", VARIABLES, "ca.pem", "ca.key", "admin.key"):
        run_tool("cp", "--sparse=always", original.folder / name, copy.folder)
    shutil.copytree(original.tpm_state, copy.tpm_state)


def esp(rig: Rig) -> str:
    """As mtools names it."""
    return f"{rig.data_disk}@@{ESP_OFFSET}"


def key_file(folder: Path, key: str = RECOVERY_KEY) -> Path:
    path = folder / f"{key[:6]}.key"
    path.write_text(f"\ufeff{key}\r\n")
    return path


def last_update(rig: Rig) -> dict[str, Any] | None:
    return json.loads(redoubt_ok("update", "status", "--json", env=rig.env()))["last"]


def apply(rig: Rig, *words: str | Path) -> tuple[int, str]:
    """Gives the CLI's status and what it said, once the appliance is ready again."""
    done = redoubt("update", "apply", "--yes", *words, env=rig.env(), timeout=1800)
    rig.wait_ready(start=len(rig.console()))
    return done.returncode, done.stderr


def audited(rig: Rig, action: str) -> list[str]:
    status, reply = rig.request("GET", f"{OWN}/audit/actions?limit=1000")
    assert status == 200, reply
    return [record["detail"] for record in reply["records"] if record["action"] == action]


def start_witness(sandbox: Sandbox) -> None:
    """Leaves the mark in a file, and in the memory of a process."""
    sandbox.files.write("note", MARK)
    sandbox.commands.run("sleep 1d", envs={"MARK": MARK}, background=True, timeout=0).disconnect()


def has_memory(sandbox: Sandbox) -> bool:
    assert sandbox.files.read("note") == MARK
    return MARK in output(sandbox, "cat /proc/[0-9]*/environ 2>/dev/null; true")


def resume(sandbox_id: str) -> Sandbox:
    return Sandbox.connect(sandbox_id, request_timeout=PATIENCE_S)


class Belongings:
    """One of each thing that a user stores, on the appliance at which the SDK points."""

    def __init__(self, rig: Rig) -> None:
        build(Template().from_template("base").set_envs({"KEPT": MARK}), "kept-template")
        Volume.create("kept-volume").write_file("note", MARK)
        Secret.create("kept-secret", MARK)
        redoubt_ok("policy", "allow", "mirror.example.com", env=rig.env())
        assert rig.request("POST", f"{OWN}/keys", {"name": "kept", "role": "member"})[0] == 201
        sandbox = Sandbox.create(timeout=3600)
        start_witness(sandbox)
        sandbox.create_snapshot(name="kept-snapshot", request_timeout=PATIENCE_S)
        sandbox.pause(request_timeout=PATIENCE_S)
        self.paused, self._records = sandbox.sandbox_id, self._read_records(rig)

    @staticmethod
    def _read_records(rig: Rig) -> list[Any]:
        return [rig.request("GET", path) for path in (f"{OWN}/keys", f"{OWN}/policy", "/secrets")]

    def check_records(self, rig: Rig) -> None:
        assert self._read_records(rig) == self._records

    def check(self, rig: Rig) -> None:
        self.check_records(rig)
        assert has_memory(resume(self.paused))
        assert has_memory(Sandbox.create("kept-snapshot", request_timeout=PATIENCE_S))
        built = Sandbox.create(
            "kept-template", volume_mounts={"/v": "kept-volume"}, request_timeout=PATIENCE_S
        )
        assert output(built, 'echo "$KEPT"; cat /v/note') == f"{MARK}\n{MARK}"


def disk_holds(rig: Rig, wanted: bytes) -> bool:
    """Looks in all that has been written to the data partition."""
    with rig.data_disk.open("rb") as disk, mmap.mmap(disk.fileno(), 0, prot=mmap.PROT_READ) as view:
        end = DATA_OFFSET
        while end < len(view):  # the partition table's copy is at the very end
            start = os.lseek(disk.fileno(), end, os.SEEK_DATA)
            end = os.lseek(disk.fileno(), start, os.SEEK_HOLE)
            if view.find(wanted, start, end) >= 0:
                return True
    return False


def alter_kernel(rig: Rig, slot: str) -> None:
    kernel, stored = rig.folder / "kernel.efi", f"::redoubt/{slot}.efi"
    run_tool("mcopy", "-i", esp(rig), stored, kernel)
    flip(kernel, kernel.read_bytes().index(b"quiet panic=10") + len("quiet panic=1"))
    run_tool("mcopy", "-o", "-i", esp(rig), kernel, stored)
