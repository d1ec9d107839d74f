"""The examples that need only the base template."""

import re
import subprocess
import sys

import pytest

from functional.support import PATIENCE_S, listed_ids
from rig.support import ROOT

pytestmark = pytest.mark.agents


def test_best_of_n_picks_the_smallest_that_passes_and_leaves_no_sandbox(owner):
    program = [sys.executable, ROOT / "clients/examples/best_of_n.py"]
    said = subprocess.check_output(program, text=True, timeout=2 * PATIENCE_S)
    sizes = {name: int(size) for name, size in re.findall(r"(\w+): (\d+) bytes", said)}
    assert 0 < sizes["xz"] < sizes["gzip"]
    assert said.endswith("cheat: failed\nBest: xz\nThe source is untouched: log: OK\n")
    assert listed_ids(owner.key) == []
