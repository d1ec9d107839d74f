"""What someone with the machine, or only its disk, can and cannot do."""

import dataclasses
import shutil
import subprocess

import pytest

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.installing import OTHER_KEY, PROTECTED, READY, RECOVERY_KEY, audited
from appliance.releases import flip, manifest_of, read_part
from boot.support import status
from pointing import point_at
from rig import Terminal
from rig.appliance import default_iso
from rig.machine import VARIABLES
from rig.support import find_tool, run_tool

pytestmark = [pytest.mark.appliance, pytest.mark.soak]

ASKED = "Type the recovery key"


def test_an_altered_kernel_does_not_boot_and_without_secure_boot_gets_no_key(copy):
    installing.alter_kernel(copy, "a")
    copy.start(PROTECTED)
    copy.wait_console(r"(?i)a\.efi.*(access denied|security violation)")
    assert "is starting" not in copy.console()

    copy.cut_power()
    (copy.folder / VARIABLES).unlink()
    copy.start(dataclasses.replace(PROTECTED, firmware="uefi"))
    copy.wait_console(f"(?s)Secure Boot or the system has changed.*Secure Boot is off.*{ASKED}")


def test_a_kernel_that_is_signed_but_not_installed_gets_no_key(copy, site):
    bundle = site.update("9.4.0", site.system("sibling", scripts={"usr/bin/extra": "true"}))
    parts, kernel = (
        {name: read_part(bundle, name) for name in ("boot", "root")},
        copy.folder / "a.efi",
    )
    kernel.write_bytes(parts["boot"])
    run_tool("mcopy", "-o", "-i", installing.esp(copy), kernel, "::redoubt/a.efi")
    with copy.data_disk.open("r+b") as disk:
        disk.seek(installing.SLOT_OFFSETS[0])
        disk.write(parts["root"])
    copy.start(PROTECTED)
    copy.wait_console(f"(?s)Secure Boot or the system has changed.*Secure Boot is on.*{ASKED}")


def test_an_altered_block_of_the_root_is_not_read(copy):
    flip(copy.data_disk, installing.SLOT_OFFSETS[0] + 2000)
    copy.start(PROTECTED)
    copy.wait_console("(?s)verity: .* data block 0 is corrupted.*Kernel panic")
    assert "is starting" not in copy.console()


def test_a_release_by_another_key_does_not_boot(copy):
    copy.data_disk.unlink()
    copy.start(dataclasses.replace(PROTECTED, medium="cd", iso=default_iso()))
    copy.wait_console("(?i)failed to load Boot.*DVD-ROM.*access denied")


def test_the_installer_gets_no_key_and_does_not_install_again(copy, site):
    copy.configure({**installing.INSTALLING, "install_disk_erase": "yes"})
    copy.start(dataclasses.replace(PROTECTED, medium="cd", iso=site.iso))
    copy.wait_console("Redoubt is installed on /dev/vda already")
    copy.cut_power()

    copy.configure({"data_disk_erase": "yes"})
    copy.start(dataclasses.replace(PROTECTED, medium="cd", iso=site.iso))
    copy.wait_console("refusing to format /dev/vda: Redoubt is installed on it")
    copy.cut_power()

    copy.configure({"data_disk": None, "rescue_shell": "ttyS1"})
    copy.start(dataclasses.replace(PROTECTED, medium="cd", iso=site.iso))
    copy.wait_console("(?s)running from memory.*The API is at")
    sealed_to = manifest_of(site.iso.with_name("redoubt.update"))["measurement"]
    measured = copy.shell("cat /sys/class/tpm/tpm0/pcr-sha256/11").strip().lower()
    assert measured not in (sealed_to, "0" * 64)
    assert "dm-" not in copy.shell("ls /sys/block")


def test_under_another_tpm_it_takes_the_recovery_key_once(copy, belongings, monkeypatch):
    shutil.rmtree(copy.tpm_state)
    copy.start(PROTECTED)
    with Terminal(copy, 0) as terminal:
        terminal.answer(f"(?s)it is another one or was cleared.*{ASKED}", OTHER_KEY)
        terminal.answer(f"(?s)not this disk's recovery key.*{ASKED}", RECOVERY_KEY[1:])
        terminal.answer(f"(?s)that has 47.*{ASKED}", RECOVERY_KEY)
        terminal.expect(READY)
    assert RECOVERY_KEY not in copy.console()
    copy.stop()

    installing.boot(copy)

    assert ASKED not in copy.console()
    assert status(copy)["lacks"] == []
    assert len(audited(copy, "disk.recovered")) == 1
    point_at(copy, monkeypatch)
    belongings.check(copy)


def test_stock_cryptsetup_takes_the_recovery_key(copy):
    header = copy.folder / "header.img"
    with copy.data_disk.open("rb") as disk:
        disk.seek(installing.DATA_OFFSET)
        header.write_bytes(disk.read(32 << 20))
    command = [find_tool("cryptsetup"), "open", "--test-passphrase", "--disable-locks", header]
    for key, code in ((RECOVERY_KEY, 0), (OTHER_KEY, 2)):
        assert subprocess.run(command, input=f"{key}\n", text=True, check=False).returncode == code
