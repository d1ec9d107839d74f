"""One boot with no configuration: by UEFI, from a CD, beside a blank disk that nobody named.

The rig that the other suites share boots from a CD by BIOS.
"""

import pytest
from e2b import Sandbox

from boot.support import (
    ADDRESS,
    KEY,
    NO_ANSWER,
    assert_stops_cleanly,
    blank_disk,
    get,
    state_of,
    status,
    trust_console,
)
from pointing import point_at
from rig import Disk, Machine
from rig.machine import DATA_SERIAL

pytestmark = pytest.mark.boot


@pytest.fixture(scope="module")
def bystander(tmp_path_factory):
    disk = blank_disk(tmp_path_factory.mktemp("disks") / "blank.img")
    return disk, state_of(disk)


@pytest.fixture(scope="module")
def live(module_rig, bystander):
    disks = (Disk(bystander[0], DATA_SERIAL),)
    module_rig.start(Machine(firmware="uefi", medium="cd", data_disk_gib=0, disks=disks))
    trust_console(module_rig)
    module_rig.wait_ready()
    return module_rig


def test_it_runs_from_memory_and_says_so(live):
    assert "there is no data disk: running from memory" in live.console()
    assert status(live)["persistent"] is False


def test_the_console_lists_the_disks_that_could_be_named(live):
    assert f'found /dev/vda: 8192 MiB, serial number "{DATA_SERIAL}"' in live.console()


def test_the_console_shows_the_address_and_the_key_once(live):
    assert f"The API is at https://{ADDRESS}\n" in live.console()
    assert KEY.findall(live.console()) == [live.key]
    assert live.request("GET", "/redoubt/v1/whoami")[1]["role"] == "administrator"


def test_there_is_no_plain_http(live):
    with pytest.raises(NO_ANSWER) as refused:
        get(f"{live.plain_url}/health")
    assert not hasattr(refused.value, "status")


def test_there_is_no_rescue_shell(live):
    assert status(live)["rescueShell"] is False
    with pytest.raises(TimeoutError, match="no rescue shell answers"):
        live.shell("true", timeout=2)


def test_a_sandbox_runs_and_the_power_button_ends_it_all(live, bystander, monkeypatch):
    point_at(live, monkeypatch)
    assert Sandbox.create().commands.run("echo $((6 * 7))").stdout.split() == ["42"]

    assert_stops_cleanly(live)
    disk, before = bystander
    assert state_of(disk) == before
