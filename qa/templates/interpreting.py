"""An appliance that offers the code interpreter. A test module imports `rig` and `appliance`.

Warming the interpreter takes an emulated CPU for minutes, and its pool stays afterwards. The other
suites count processes and memory, so their appliance has it turned off.
"""

import os
from collections.abc import Iterator
from typing import Any

import pytest
from e2b_code_interpreter import Execution, Sandbox

from functional.support import PATIENCE_S
from pointing import point_at
from rig import Machine, Rig
from rig.appliance import INTERPRETER, TESTING_SETTINGS, WITH_INTERPRETER
from rig.support import wait_for

WARMING_PATIENCE_S = 1200
PORT = 49999


def build_status(rig: Rig) -> str | None:
    status, listed = rig.request("GET", "/templates")
    assert status == 200, listed
    return next((each["buildStatus"] for each in listed if INTERPRETER in each["aliases"]), None)


@pytest.fixture(scope="module")
def rig(module_rig: Rig) -> Iterator[Rig]:
    """The appliance of REDOUBT_RIG serves, if it has the interpreter."""
    folder = os.environ.get("REDOUBT_RIG")
    if folder and build_status(Rig(folder)):
        chosen = Rig(folder)
    else:
        chosen = module_rig
        chosen.configure({**TESTING_SETTINGS, **WITH_INTERPRETER})
        chosen.start(Machine())
        chosen.wait_ready()
    with pytest.MonkeyPatch.context() as patch:
        point_at(chosen, patch)
        yield chosen


@pytest.fixture(scope="module", autouse=True)
def appliance(rig: Rig) -> None:
    """In place of the shared one."""


def await_warming(rig: Rig) -> None:
    wait_for(lambda: build_status(rig) != "building", "the interpreter", WARMING_PATIENCE_S, 5)
    assert build_status(rig) == "ready", rig.console()[-3000:]


def run(sandbox: Sandbox, code: str, language: str | None = None, **options: Any) -> Execution:
    return sandbox.run_code(code, language=language, **{"timeout": PATIENCE_S, **options})


def succeed(sandbox: Sandbox, code: str, language: str | None = None, **options: Any) -> Execution:
    execution = run(sandbox, code, language, **options)
    assert execution.error is None, execution.error
    return execution


def shown(sandbox: Sandbox, code: str, language: str | None = None, **options: Any) -> str:
    """The text of a cell's value, or else what it printed."""
    execution = succeed(sandbox, code, language, **options)
    return execution.text or "".join(execution.logs.stdout).strip()
