"""Each host program is killed at random moments, while everything is being changed."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from e2b import Sandbox, Volume

from fault.conftest import rounds
from fault.ledger import HOUR_S, KINDS, Ledger, PulledImage
from functional import host
from functional.support import PATIENCE_S, attempt, listed_ids, output, redoubt, redoubt_ok
from rig import Machine, wait_for
from templates.registries import Registries

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

KILLS = rounds("KILLS", 5)


@pytest.fixture(scope="module")
def machine():
    return Machine(lab=True)


@pytest.fixture(scope="module")
def ledger(rig, tmp_path_factory):
    with contextlib.ExitStack() as held:
        registries = Registries(rig.lab, tmp_path_factory.mktemp("reg"), held)
        yield Ledger(rig, [*KINDS, partial(PulledImage, registries=registries)])


@pytest.fixture
def witnesses(ledger):
    """Two sandboxes, each with a process of its own and a volume."""
    options = {"api_key": ledger.client.key, "timeout": HOUR_S, "request_timeout": PATIENCE_S}
    made = [Sandbox.create(volume_mounts={"/v": "kept"}, **options) for _ in range(2)]
    for sandbox in made:
        sandbox.commands.run("exec sleep 1d", background=True, timeout=0).disconnect()
    yield made
    for sandbox in made:
        sandbox.kill()


def check_unharmed(witness):
    witness = witness.connect(request_timeout=PATIENCE_S)
    assert output(witness, "pgrep -cx sleep; wc -l </v/value") == "1\n20000\n"


def check_nothing_lost(ledger, witnesses):
    assert not ledger.client.lost()
    for witness in witnesses:
        check_unharmed(witness)
    ledger.check(spare=[witness.sandbox_id for witness in witnesses])
    ledger.advance()


@pytest.mark.parametrize(
    "program", ["supervisor", "api", "egress", "volume", "builder", "importer", "fetcher", "bundle"]
)
def test_no_running_sandbox_is_lost_with(program, rig, ledger, witnesses):
    moments = random.Random(program)
    before = ledger.changes()
    with ledger.busy():
        for _ in range(KILLS):
            if program == "egress":
                attempt(witnesses[0], "getent hosts starts-the-resolver.test")
            time.sleep(moments.uniform(0, 4))
            kill = f"pid=$(pidof {program}) && kill -9 $pid && echo killed; true"
            wait_for(lambda kill=kill: rig.shell(kill), f"a {program} to kill", PATIENCE_S)
            rig.wait_ready()

    assert ledger.changes() > before
    check_nothing_lost(ledger, witnesses)


def test_no_running_sandbox_is_lost_with_every_steward(rig, ledger, witnesses, tmp_path):
    """Those of the consoles, and that of a backup, which must not pass for whole."""
    moments = random.Random("steward")
    before, cut = ledger.changes(), 0
    with ledger.busy(), ThreadPoolExecutor(1) as pool:
        for _ in range(KILLS):
            backup = pool.submit(redoubt, "backup", tmp_path / "cut")
            wait_for(lambda: host.stewards(rig, "backup"), "a backup", PATIENCE_S)
            time.sleep(moments.uniform(0, 4))
            rig.shell("kill -9 $(pidof steward)")
            if backup.result().returncode == 0:
                (tmp_path / "cut").unlink()
            else:
                assert not list(tmp_path.iterdir())
                cut += 1

    assert cut and ledger.changes() > before
    assert "backup" not in rig.shell("ls /data").split()
    wait_for(lambda: host.pids(rig, "steward"), "the consoles", PATIENCE_S)
    check_nothing_lost(ledger, witnesses)
    redoubt_ok("backup", tmp_path / "whole")


def test_a_killed_vmm_takes_only_its_own_sandbox(rig, ledger, witnesses):
    moments = random.Random("vmm")
    doomed, survivor = witnesses
    spared = host.vmm_pid(rig, survivor.sandbox_id)
    with ledger.busy():
        rig.shell(f"kill -9 {host.vmm_pid(rig, doomed.sandbox_id)}")
        for _ in range(4 * KILLS):  # pooled, starting, building or being saved
            time.sleep(moments.uniform(0, 1))
            if others := sorted(host.pids(rig, "vmm") - {spared}):
                rig.shell(f"kill -9 {moments.choice(others)} || true")

    assert doomed.sandbox_id not in listed_ids(ledger.client.key)
    check_unharmed(survivor)
    assert Volume.list(api_key=ledger.client.key)
    ledger.check(spare=[survivor.sandbox_id])
    ledger.advance()
