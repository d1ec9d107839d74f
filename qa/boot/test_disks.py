"""Which disks the appliance formats, and which it refuses."""

import pytest

from boot.support import (
    GIB,
    assert_stops_cleanly,
    blank_disk,
    refusal,
    state_of,
    status,
    wait_api,
    xfs_label,
)
from rig import Disk, Machine
from rig.appliance import DEFAULT_SETTINGS
from rig.support import run_tool

pytestmark = [pytest.mark.boot, pytest.mark.soak]


@pytest.fixture
def used_disk(private_rig):
    disk = blank_disk(private_rig.data_disk)
    run_tool("mkfs.vfat", "-n", "PHOTOS", disk)
    return disk


def test_a_named_disk_that_holds_data_is_left_alone(private_rig, used_disk):
    before = state_of(used_disk)
    private_rig.configure()
    private_rig.start()
    said = refusal(private_rig)
    assert "refusing to format /dev/vda: data_disk_erase is not set" in said
    assert "it holds vfat" in said
    assert "running from memory" not in said
    assert_stops_cleanly(private_rig)
    assert state_of(used_disk) == before


def test_a_named_disk_that_holds_data_is_erased_on_request(private_rig, used_disk):
    private_rig.configure({"data_disk_erase": "yes"})
    private_rig.start()
    private_rig.wait_console("the data disk is set up")
    assert xfs_label(used_disk) == "REDOUBT_DATA"


@pytest.mark.parametrize(
    ("bus", "name"), [("nvme", "SN-42"), ("sata", "SN-42"), ("usb", "/dev/sda")]
)
def test_a_disk_is_found_on_each_bus(private_rig, bus, name):
    named = blank_disk(private_rig.folder / "named.img")
    other = blank_disk(private_rig.data_disk)
    before = state_of(other)
    private_rig.configure({"data_disk": name})
    private_rig.start(Machine(disks=(Disk(named, "SN-42", bus=bus),)))
    private_rig.wait_console("the data disk is set up")
    assert xfs_label(named) == "REDOUBT_DATA"
    assert state_of(other) == before


@pytest.mark.parametrize(
    ("settings", "files", "cause"),
    [
        ({"data_disk": "absent"}, {}, 'no disk has the serial number or path "absent"'),
        ({"data_disk": "/dev/sda", "data_disk_erase": "yes"}, {}, "it is the boot medium"),
        ({"data_disk": "/dev/vdb", "data_disk_erase": "yes"}, {}, "holds the configuration volume"),
        ({"colour": "red"}, {}, f'line {len(DEFAULT_SETTINGS) + 1}: there is no setting "colour"'),
        ({"rescue_shell": "ttyS9"}, {}, "this machine has no terminal ttyS9"),
        ({}, {"redoubt.conf": None}, "it has no file named redoubt.conf"),
        ({}, {"admin.key": b"hunter2\n"}, "admin.key must hold only e2b_"),
        ({}, {"ca.key": None}, "ca.pem is there, but ca.key is not"),
    ],
    ids=["absent", "medium", "volume", "setting", "terminal", "no-file", "key", "half-a-ca"],
)
def test_a_mistake_is_named_before_anything_is_formatted(private_rig, settings, files, cause):
    before = state_of(blank_disk(private_rig.data_disk))
    private_rig.configure(settings, files=files)
    private_rig.start(Machine(medium="usb"))
    assert cause in refusal(private_rig)
    assert state_of(private_rig.data_disk) == before


def test_a_disk_that_is_too_small_is_refused(private_rig):
    blank_disk(private_rig.data_disk, GIB // 2)
    private_rig.configure()
    private_rig.start()
    assert "refusing to format /dev/vda: it is smaller than" in refusal(private_rig)


def test_a_first_boot_that_loses_power_again_and_again_still_ends_well(private_rig):
    private_rig.configure()
    for moment in ("formatting", "unpacking image", "The CA is at"):
        private_rig.start()
        private_rig.wait_console(moment)
        private_rig.cut_power()
    private_rig.start()
    wait_api(private_rig)
    private_rig.wait_ready()
    assert status(private_rig)["persistent"] is True
    assert private_rig.request("POST", "/sandboxes", {"templateID": "base"})[0] == 201
