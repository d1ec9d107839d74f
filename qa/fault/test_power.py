"""The power goes while everything is being changed.

The emulator is killed, so all that the appliance had not sent to its disk is lost. What it had sent
is kept: a disk that loses its own cache is not simulated.
"""

import random
import time

import pytest

from fault.conftest import rounds
from fault.ledger import Ledger
from functional.support import redoubt_ok

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

LONGEST_S = 12


@pytest.fixture(scope="module")
def ledger(rig):
    made = Ledger(rig)
    yield made
    print(f"{made.changes()} changes were acknowledged")


@pytest.mark.parametrize("seed", range(rounds("POWER_CUTS", 50)))
def test_a_power_cut_loses_nothing_acknowledged(rig, ledger, seed, tmp_path):
    with ledger.busy():
        time.sleep(random.Random(seed).uniform(0, LONGEST_S))
        rig.cut_power()
    rig.start()
    rig.wait_ready()

    ledger.check()
    redoubt_ok("audit", "export", tmp_path / "actions.log")
    redoubt_ok("audit", "verify", tmp_path / "actions.log")
