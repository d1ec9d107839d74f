"""The commands behind `make up` and `make down`, and the developer's `swap`."""

import os
import subprocess
import sys

import pytest

from rig import RigError
from rig.__main__ import machine_from
from rig.machine import can_nest
from rig.support import ROOT

pytestmark = pytest.mark.boot


@pytest.mark.parametrize("text", ["2048", "2048M", "2G", "2g", " 2 GiB ", "2GB"])
def test_memory_may_be_written_in_several_ways(text):
    assert machine_from({"MEM": text}).memory_mib == 2048


@pytest.mark.parametrize(
    ("name", "text"), [("MEM", "4"), ("MEM", "1.5G"), ("CPUS", "0"), ("CPUS", "x"), ("NET", "on")]
)
def test_a_bad_variable_is_named(name, text):
    with pytest.raises(RigError, match=f"{name}={text} is"):
        machine_from({name: text})


def test_the_network_is_closed_unless_it_is_opened():
    assert not machine_from({"NET": ""}).open_network
    assert machine_from({"NET": "open"}).open_network


def test_an_emulated_machine_is_interrupted_even_with_no_traffic(rig):
    script = "count() { awk '$1 == \"1:\" { print $2 }' /proc/interrupts; }; count; sleep 2; count"
    before, after = map(int, rig.shell(script).split())
    assert (after > before) == (not can_nest())


@pytest.mark.soak
def test_up_swap_and_down(private_rig):
    rig = private_rig
    variables = {"PYTHONPATH": str(ROOT / "qa"), "REDOUBT_RIG": str(rig.folder), "NET": "closed"}

    def run(*arguments):
        command = [sys.executable, "-m", "rig", *arguments]
        return subprocess.check_output(command, env=os.environ | variables, text=True)

    run("up", "--testing")
    assert f"export E2B_API_KEY={rig.key}\n" in (rig.folder / "env").read_text()
    assert "already running" in run("up", "--testing")

    running = "stat -Lc %i /proc/$(pidof api)/exe /proc/$(pidof supervisor)/exe"
    before = set(run("shell", running).split())
    run("swap", "api", "supervisor", "vmm", "guest-init")
    rig.wait_ready()
    assert len(before | set(run("shell", running).split())) == 4
    assert rig.request("POST", "/sandboxes", {"templateID": "base"})[0] == 201
    assert "Read-only" in run("shell", "touch /usr/bin/new 2>&1 || true")

    run("down")
    assert not rig.is_up()
    assert "powering off" in rig.console()
    assert rig.data_disk.exists()
