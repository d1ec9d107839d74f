"""Fixtures. Each module has an appliance of its own, since these tests maltreat it."""

import os
from collections.abc import Iterator

import pytest

from appliance.alone import appliance  # noqa: F401
from pointing import point_at
from rig import Machine, Rig
from rig.appliance import TESTING_SETTINGS


@pytest.fixture(scope="module")
def machine() -> Machine:
    return Machine()


@pytest.fixture(scope="module")
def rig(module_rig: Rig, machine: Machine) -> Iterator[Rig]:
    module_rig.configure(TESTING_SETTINGS)
    module_rig.start(machine)
    module_rig.wait_ready()
    with pytest.MonkeyPatch.context() as patch:
        point_at(module_rig, patch)
        yield module_rig


def rounds(variable: str, usual: int) -> int:
    """How many to run, which the environment may change."""
    return int(os.environ.get(variable, usual))
