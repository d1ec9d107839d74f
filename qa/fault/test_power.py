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
REST_S = 5  # with less, the quick changes leave an emulated CPU no time to finish the slow ones


@pytest.fixture(scope="module")
def ledger(rig):
    made = Ledger(rig)
    yield made
    print("acknowledged:", {type(each).__name__: each.changes for each in made.accounts})


@pytest.mark.parametrize("seed", range(rounds("POWER_CUTS", 50)))
def test_a_power_cut_loses_nothing_acknowledged(rig, ledger, seed, tmp_path):
    """Each cut follows a change to one account, in turn: half of them by less than a second."""
    with ledger.busy(REST_S):
        ledger.accounts[seed % len(ledger.accounts)].await_change()
        time.sleep(LONGEST_S * random.Random(seed).random() ** 4)
        rig.cut_power()
    rig.start()
    rig.wait_ready()

    ledger.check()
    redoubt_ok("audit", "export", tmp_path / "actions.log")
    redoubt_ok("audit", "verify", tmp_path / "actions.log")
