"""Snapshots and forks through the SDKs that the other tests here do not use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from functional.support import OLDEST_SDK, PATIENCE_S, listed_ids
from rig.support import find_tool
from snapshots.support import snapshot_ids

pytestmark = pytest.mark.snapshots

HERE = Path(__file__).parent


def take_tour(owner, command: list, **variables: str) -> None:
    subprocess.run(command, env=os.environ | variables, timeout=2 * PATIENCE_S, check=True)
    assert (listed_ids(owner.key), snapshot_ids()) == ([], [])


@pytest.mark.parametrize("package", ["e2b", pytest.param("e2b-old", marks=pytest.mark.soak)])
def test_javascript(owner, package):
    take_tour(owner, [find_tool("node"), HERE / "tour.mjs", package])


@pytest.mark.soak
def test_the_oldest_python(owner):
    assert (OLDEST_SDK / "e2b").is_dir()
    take_tour(owner, [sys.executable, HERE / "tour.py"], PYTHONPATH=str(OLDEST_SDK))
