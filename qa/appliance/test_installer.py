"""What the unattended installer refuses, and an installation that is cut short."""

import dataclasses

import pytest

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.installing import INSTALLING, PLAIN
from boot.support import GIB, blank_disk, refusal, state_of, status
from rig import Disk, Machine
from rig.support import run_tool

pytestmark = [pytest.mark.appliance, pytest.mark.soak]


@pytest.mark.parametrize(
    ("firmware", "settings", "cause"),
    [
        ("bios", {}, "an installed system needs UEFI"),
        ("uefi", {}, "install_disk_erase is not set and it is not blank: it holds vfat"),
        ("bios", {"rescue_shell": "ttyS1"}, "takes no rescue_shell"),
        ("bios", {"management_interface": "eth7"}, "this machine has no interface eth7"),
    ],
    ids=["bios", "used", "shell", "interface"],
)
def test_a_mistake_is_named_before_a_disk_is_touched(private_rig, firmware, settings, cause):
    run_tool("mkfs.vfat", blank_disk(private_rig.data_disk, 16 * GIB))
    before = state_of(private_rig.data_disk)
    private_rig.configure({**INSTALLING, **settings})
    private_rig.start(Machine(firmware=firmware))
    assert cause in refusal(private_rig)
    assert state_of(private_rig.data_disk) == before


def test_one_that_loses_power_starts_over_and_can_have_a_second_disk(private_rig, site):
    data = blank_disk(private_rig.folder / "second.img")
    machine = dataclasses.replace(PLAIN, data_disk_gib=5, disks=(Disk(data, "SN-7", bus="sata"),))
    private_rig.configure({**INSTALLING, "data_disk": "SN-7"})
    private_rig.start(dataclasses.replace(machine, medium="cd", iso=site.iso))
    private_rig.wait_console("copying Redoubt")
    private_rig.cut_power()

    installing.install(private_rig, site, machine, {"data_disk": "SN-7"})
    installing.boot(private_rig, machine)

    assert 7 << 10 < status(private_rig)["diskTotalMB"] < 8 << 10
    assert installing.apply(private_rig, site.update("9.0.0"))[0] == 0
