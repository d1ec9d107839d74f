"""A brief run of each target from its seeds, which tries the same inputs every time."""

import pytest

from fuzz.targets import TARGETS, describe_failure

pytestmark = pytest.mark.hostile

MUTATIONS = 1000
FEWER = {"news": 200}  # each of its inputs opens a database many times
# Comparisons' operands include addresses, and leaks are looked for once, at the exit.
REPEATABLE = ["-seed=1", "-use_cmp=0", "-reload=0", "-detect_leaks=0", "-timeout=0"]


@pytest.mark.parametrize("name", TARGETS)
def test_a_brief_run_finds_nothing(name, tmp_path):
    target = TARGETS[name]
    seeds = target.write_seeds(tmp_path / "seeds")
    runs = len(seeds) + FEWER.get(name, MUTATIONS)
    # A list, since a folder's order depends on the file system.
    listed = ",".join(map(str, seeds))
    result = target.run(*REPEATABLE, f"-runs={runs}", f"-seed_inputs={listed}")
    assert result.returncode == 0, describe_failure(result.stdout)
    assert f"seed corpus: files: {len(seeds)} " in result.stdout
    assert f"Done {runs} runs" in result.stdout
