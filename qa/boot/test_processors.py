"""An appliance with two processors, on which `base` has two as well."""

import pytest
from e2b import Sandbox

from pointing import point_at
from rig import Machine

pytestmark = [pytest.mark.boot, pytest.mark.soak]


def test_both_of_a_restored_guests_processors_run(private_rig, monkeypatch):
    private_rig.configure({"pool_size": "1"})
    private_rig.start(Machine(cpus=2))
    private_rig.wait_ready()
    point_at(private_rig, monkeypatch)
    script = "for cpu in 0 1; do taskset -c $cpu sh -c 'sleep 0.1; ps -o psr= -p $$'; done"
    with Sandbox.create() as sandbox:
        assert sandbox.get_info().cpu_count == 2
        assert sandbox.commands.run(script, timeout=180).stdout.split() == ["0", "1"]
