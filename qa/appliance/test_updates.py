"""Updates that work, and updates that must be taken back."""

import dataclasses
import json
import re
import subprocess

import pytest
from e2b import Sandbox

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.installing import MARK, PROTECTED, apply, audited, last_update
from appliance.releases import manifest_of
from boot.support import blank_disk, state_of
from functional.support import CLI, OWN, PATIENCE_S, output, redoubt, redoubt_ok
from rig import Rig, wait_for
from rig.support import ROOT, run_tool

pytestmark = [pytest.mark.appliance, pytest.mark.soak]


def plug_in(rig: Rig, bundle):
    stick = blank_disk(rig.folder / "stick.img", 1 << 30)
    run_tool("mkfs.vfat", stick)
    run_tool("mcopy", "-i", stick, bundle, "::redoubt.update")
    rig.qemu.command("blockdev-add", driver="file", filename=str(stick), **{"node-name": "stick"})
    rig.qemu.command("device_add", driver="usb-storage", drive="stick")


def order(rig: Rig, bundle, **options):
    staged = json.loads(redoubt_ok("update", "check", "--json", bundle))
    return {"id": staged["id"], **options}


def write_and_power_off(rig: Rig, request):
    start = len(rig.console())
    assert rig.request("POST", f"{OWN}/update/apply", request, timeout=900)[0] == 204
    rig.wait_console("init: restarting", start=start)
    rig.cut_power()


def test_saved_state_outlasts_another_kernel_and_base_from_a_stick(running, site, belongings):
    bundle = site.update("9.1.0", site.system("other", "other-kernel"), **site.other_base("new"))
    kernel = manifest_of(bundle)["kernel"]
    assert kernel != manifest_of(ROOT / "build/redoubt.update")["kernel"]
    assert "no disk has redoubt.update" in redoubt("update", "check", "--media").stderr
    plug_in(running, bundle)
    Sandbox.create()

    report = redoubt_ok("update", "check", "--media")
    assert f"{kernel}, which is another" in report
    assert "1 will be ENDED" in report
    assert "not known until the new kernel has booted" in report
    assert "the built-in ones are new" in report
    assert "1 paused sandboxes and 1 snapshots" in report
    assert last_update(running) is None
    code, said = apply(running)

    assert code == 0, said
    command = f"{CLI} support - | tar -xzO support/release.txt"
    assert f"Linux version {kernel}" in subprocess.check_output(command, shell=True, text=True)
    assert output(Sandbox.create(request_timeout=PATIENCE_S), "readlink /motd") == "new\n"
    belongings.check(running)

    older = site.update("9.0.0")
    refused = running.request("POST", f"{OWN}/update/apply", order(running, older))
    assert (refused[0], "a downgrade was not allowed" in refused[1]["message"]) == (409, True)
    assert running.request("POST", f"{OWN}/update/apply", {"id": "0" * 64})[0] == 409
    assert apply(running, "--allow-downgrade")[0] == 0
    assert (last_update(running)["from"], last_update(running)["to"]) == ("9.1.0", "9.0.0")
    assert installing.has_memory(Sandbox.create("kept-snapshot", request_timeout=PATIENCE_S))


def test_a_system_that_cannot_boot_or_ruins_the_database_is_taken_back(running, site, belongings):
    panics = site.system("panics", scripts={"init": "exit 1"})
    ruins = site.system("ruins", scripts={"usr/bin/supervisor": "echo >/data/state.db; exit 1"})
    for bundle, cause in (
        (site.update("9.2.0", panics), "did not boot as far as the data disk"),
        (site.update("9.3.0", ruins), "its supervisor kept failing"),
    ):
        code, said = apply(running, bundle)

        assert (code, cause in said) == (1, True), said
        assert cause in audited(running, "update.failed")[-1]
        assert re.search(f"the update to .* failed, and .* is back: .*{cause}", running.console())
    belongings.check(running)


def test_a_kernel_that_the_firmware_refuses_is_taken_back(running, site):
    write_and_power_off(running, order(running, site.update("9.0.0")))
    installing.alter_kernel(running, "b")

    installing.boot(running)

    assert re.search(r'starting Boot\w+ "Redoubt, second try"', running.console())
    assert "did not boot as far as the data disk" in last_update(running)["cause"]


def test_a_power_cut_halfway_leaves_the_old_system(running, site, belongings):
    request = order(running, site.update("9.0.0"))
    _, blocks = state_of(running.data_disk)
    with pytest.raises(TimeoutError):
        running.request("POST", f"{OWN}/update/apply", request, timeout=1)
    wait_for(lambda: state_of(running.data_disk)[1] > blocks + (32 << 11), "writes", 300, 0.01)
    running.cut_power()

    installing.boot(running)

    assert last_update(running)["cause"] == "the machine stopped while it was being written"
    belongings.check(running)


def test_memory_is_lost_only_with_leave(running, site, belongings):
    """A processor that has lost a feature stands for a kernel that no longer offers it."""
    poorer = dataclasses.replace(PROTECTED, hidden_features=("bmi2",))

    def update_onto_poorer(**options):
        write_and_power_off(running, order(running, site.update("9.0.0"), **options))
        running.start(poorer)

    update_onto_poorer()
    running.wait_console("(?s)giving up on this update.*init: restarting", 900)
    running.cut_power()
    installing.boot(running)
    assert "cannot run the memory of 2 paused sandboxes" in last_update(running)["cause"]
    assert installing.has_memory(Sandbox.create("kept-snapshot", request_timeout=PATIENCE_S))

    update_onto_poorer(allowMemoryLoss=True)
    running.wait_ready()
    assert last_update(running)["state"] == "applied"
    belongings.check_records(running)
    path = f"/sandboxes/{belongings.paused}/connect"
    assert running.request("POST", path, {"timeout": 600})[0] == 409
    redoubt_ok("resume", "--disk-only", belongings.paused)
    assert not installing.has_memory(installing.resume(belongings.paused))

    wait_for(
        lambda: sum("kept-template" in each for each in audited(running, "template.built")) == 2,
        "the template to be warmed again",
        600,
        2,
    )
    built = Sandbox.create("kept-template", request_timeout=PATIENCE_S)
    assert output(built, 'echo "$KEPT"') == f"{MARK}\n"
