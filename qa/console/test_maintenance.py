"""An installed machine is backed up, updated and restored from a browser."""

import pytest
from e2b import Volume
from playwright.sync_api import expect

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.conftest import site  # noqa: F401
from pointing import point_at

pytestmark = [pytest.mark.console, pytest.mark.soak]


@pytest.fixture
def rig(private_rig, site, monkeypatch):  # noqa: F811
    installing.install(private_rig, site, installing.PLAIN)
    installing.boot(private_rig, installing.PLAIN)
    point_at(private_rig, monkeypatch)
    return private_rig


def sign_in_after_restart(console, rig, since):
    """The page shows that the appliance has gone, and finds by itself that it is back."""
    expect(console.page.get_by_text("The connection to the appliance is lost")).to_be_visible()
    rig.wait_console(installing.READY, 900, start=since)
    expect(console.field("API key")).to_be_visible()
    rig.wait_ready(start=since)
    console.sign_in(rig.key, "system")


def test_a_backup_an_update_and_a_restore(new_console, rig, site, tmp_path):  # noqa: F811
    console = new_console().sign_in(rig.key, "system")
    Volume.create("before")
    backup = tmp_path / "backup"
    backup.write_bytes(console.download(console.page.get_by_role("link", name="Download a backup")))
    Volume.create("after")

    console.button("Upload a bundle").click()
    console.fill({"Bundle": site.iso})
    console.button("Upload").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("not an update of Redoubt")
    console.answer("Upload", {"Bundle": site.update("9.0.0")})
    expect(console.field("Updates")).to_contain_text("Checked, and ready9.0.0")
    console.photograph("update")
    since = len(rig.console())
    console.button("Apply").click()
    console.answer("Apply")
    sign_in_after_restart(console, rig, since)
    expect(console.field("Updates")).to_contain_text("to 9.0.0 was applied")

    console.button("Restore").click()
    console.fill({"Backup": backup, "This appliance's recovery key": installing.OTHER_KEY})
    console.button("Restore", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("recovery key")
    since = len(rig.console())
    pasted = f" {installing.RECOVERY_KEY.replace('-', chr(0x2013))}\u00a0"
    console.answer("Restore", {"This appliance's recovery key": pasted})
    sign_in_after_restart(console, rig, since)
    assert [volume.name for volume in Volume.list()] == ["before"]
