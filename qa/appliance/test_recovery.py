"""Backups, the factory reset, and a machine with neither a TPM nor Secure Boot."""

import dataclasses
import re

import pytest
from e2b import Sandbox

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.installing import MARK, OTHER_KEY, PLAIN, READY, RECOVERY_KEY, audited, key_file
from appliance.releases import flip
from boot.support import blank_disk, state_of, status, trust_console
from functional.support import OWN, output, redoubt
from pointing import point_at
from rig import Disk, Rig, Terminal
from rig.support import run_tool

pytestmark = [pytest.mark.appliance, pytest.mark.soak]

SHOWN = r"The recovery key, shown only this once: ([\d-]{55})"


def install_by_hand(rig, site, machine):
    """With no configuration volume. Gives the recovery key."""
    bystander = machine.disks[1].path
    before = [state_of(disk.path) for disk in machine.disks]
    rig.start(dataclasses.replace(machine, medium="cd", iso=site.iso))
    rig.wait_console(READY)
    with Terminal(rig) as terminal:
        terminal.choose("install")
        terminal.expect('/dev/nvme0n1, 16 GiB, .*"SN-1": it is blank')
        terminal.answer('(?s)"SN-2": it holds vfat.*which disk.*: ', "/dev/sda")
        terminal.answer("(?s)This erases all that is on\n  /dev/sda.*type ERASE: ", "yes")
        terminal.expect("(?s)No disk was changed.*Press Enter for the menu")
        assert [state_of(disk.path) for disk in machine.disks] == before

        terminal.choose("settings")
        terminal.answer("\n> ", "interpreter = no\r\npool_size = many")  # pasted
        terminal.answer("(?s)many.*> ", "")
        terminal.expect('Not saved: .*line 2: pool_size: "many"')
        for line in ("pool_size = 1", ""):
            terminal.answer("\n> ", line)
        terminal.expect("(?s)Saved, for.*Press Enter for the menu")

        terminal.choose("install")
        terminal.answer("which disk.*: ", "nvme0n1")
        terminal.answer("(?s)on\n  /dev/nvme0n1.*There is no TPM.*type ERASE: ", "ERASE")
        key = terminal.expect(r"keep it safe: ([\d-]{55})")[1]
        terminal.answer("Press Enter to restart", "")
        terminal.expect("init: restarting")
    rig.cut_power()
    assert state_of(bystander) == before[1]
    return key


def test_a_backup_goes_onto_a_plain_machine_that_was_installed_by_hand(
    running, belongings, site, tmp_path, monkeypatch, request
):
    backup = tmp_path / "all.backup"
    busy = Sandbox.create(volume_mounts={"/v": "kept-volume"})
    busy.commands.run("while date >/v/clock; do :; done", background=True, timeout=0).disconnect()
    assert redoubt("backup", backup, timeout=1800).returncode == 0
    assert output(busy, "echo after >/v/later; cat /v/later") == "after\n"
    running.cut_power()
    assert not re.search(f"{MARK}|state.db|SQLite".encode(), backup.read_bytes())

    disks = (
        Disk(blank_disk(tmp_path / "nvme.img", 16 << 30), "SN-1", bus="nvme", sector_len=4096),
        Disk(blank_disk(tmp_path / "sata.img", 16 << 30), "SN-2", bus="sata"),
    )
    run_tool("mkfs.vfat", disks[1].path)
    machine, new = dataclasses.replace(PLAIN, data_disk_gib=0, disks=disks), Rig(tmp_path / "new")
    request.addfinalizer(lambda: run_tool("rm", "-r", tmp_path))
    request.addfinalizer(new.cut_power)
    new_key = install_by_hand(new, site, machine)
    new.start(machine)
    trust_console(new)
    new.wait_ready()
    assert new.wait_console(SHOWN)[1] == new_key
    assert status(new)["lacks"] == ["Secure Boot", "TPM", "disk encryption"]
    assert status(new)["poolSize"] == 1

    def restore(own, of_backup, file=backup):
        keys = [f"--recovery-key-file={key_file(tmp_path, own)}"]
        keys += [f"--backup-key-file={key_file(tmp_path, of_backup)}"]
        return redoubt("restore", "--yes", *keys, file, env=new.env(), timeout=1800)

    assert "not this machine's recovery key" in restore(RECOVERY_KEY, RECOVERY_KEY).stderr
    assert "under another recovery key" in restore(new_key, OTHER_KEY).stderr
    flip(backup, 3 << 20)
    assert "altered or damaged" in restore(new_key, RECOVERY_KEY).stderr
    flip(backup, 3 << 20)
    assert new.request("GET", "/snapshots") == (200, [])

    start, done = len(new.console()), restore(new_key, RECOVERY_KEY)
    assert done.returncode == 0, done.stderr
    new.wait_console("the backup is restored", start=start)
    run_tool("cp", running.ca_file, running.key_file, new.folder)
    new.wait_ready()
    point_at(new, monkeypatch)
    belongings.check(new)
    assert len(audited(new, "backup.restored")) == 1


def test_a_factory_reset_destroys_the_key(running, tmp_path):
    def header():
        with running.data_disk.open("rb") as disk:
            disk.seek(installing.DATA_OFFSET)
            return disk.read(16 << 20)

    def reset(key):
        return redoubt("reset", "--yes", "--recovery-key-file", key_file(tmp_path, key))

    old_key, old_ca = running.key, running.ca_file.read_text()
    assert "--yes" in redoubt("reset").stderr
    assert "not this machine's recovery key" in reset(OTHER_KEY).stderr
    with Terminal(running) as terminal:  # a reset that loses its supervisor goes no further
        steward = "pgrep -f '^/usr/bin/steward reset'"
        terminal.choose("rescue", RECOVERY_KEY)
        terminal.expect("(?s)This is a root shell.*# ")
        kill = "kill -9 $(pidof supervisor)"
        terminal.run(f"(until {steward}; do usleep 50000; done; {kill}) & true")
        assert reset(RECOVERY_KEY).returncode == 1
        terminal.run(f"while {steward}; do sleep 1; done")
    running.wait_ready()
    assert header().startswith(b"LUKS")

    assert reset(RECOVERY_KEY).returncode == 0
    running.wait_console("init: restarting")
    running.cut_power()
    assert not any(header())

    running.start(installing.PROTECTED)
    trust_console(running)
    assert running.wait_console(SHOWN)[1] != RECOVERY_KEY
    assert running.ca_file.read_text() != old_ca
    assert running.request("GET", f"{OWN}/whoami", key=old_key)[0] == 401
    assert running.request("GET", "/v2/sandboxes") == (200, [])
    assert status(running)["lacks"] == []


def test_a_repair_brings_back_a_ruined_system_with_its_data(copy, site, belongings, monkeypatch):
    with copy.data_disk.open("r+b") as disk:
        for offset in (installing.ESP_OFFSET, installing.SLOT_OFFSETS[0]):
            disk.seek(offset)
            disk.write(bytes(4 << 20))
    copy.start(dataclasses.replace(installing.PROTECTED, medium="cd", iso=site.iso))
    copy.wait_console(READY)
    with Terminal(copy) as terminal:
        terminal.choose("install")
        terminal.answer("(?s)it holds Redoubt.*which disk.*: ", "/dev/vda")
        terminal.answer("type REPAIR: ", "REPAIR")
        terminal.expect("Press Enter to restart")
    copy.cut_power()

    installing.boot(copy)

    point_at(copy, monkeypatch)
    belongings.check(copy)
