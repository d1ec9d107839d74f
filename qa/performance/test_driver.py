"""The driver and every peer work inside the appliance. No speed is asserted."""

import pytest

from performance import appliance, peers
from performance.rows import ROWS, Setup
from rig import ShellError
from rig.appliance import INTERPRETER

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def bench():
    with appliance.booted("wall") as rig:
        yield rig


@pytest.mark.parametrize(
    ("row", "subject"),
    [(r.name, s) for r in ROWS for s in r.counts if r.setup == Setup() and r.template == "base"],
)
def test_a_row_gives_its_samples(bench, row, subject):
    samples = appliance.measure(bench, row, subject, 2)
    if row.endswith("_memory"):
        assert [sample["sandboxes"] for sample in samples] == [2]
    elif "request_ms" in samples[0]:
        assert [sample["value"] > sample["request_ms"] for sample in samples] == [True, True]
    else:
        counter = "exits" if subject in ("redoubt", "qemu") else "faults"
        assert [sample[counter] > 0 for sample in samples] == [True, True]


def test_the_interpreters_rows_give_their_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(appliance, "RIGS", tmp_path)
    with appliance.booted("wall", INTERPRETER) as rig:
        for subject in ("redoubt", "crun"):
            (cell,) = appliance.measure(rig, "cell", subject, 1)
            (memory,) = appliance.measure(rig, "idle_memory_interpreter", subject, 2)
            assert (cell["faults"] > 0, memory["sandboxes"]) == (True, 2)


def test_a_command_that_fails_gives_no_sample(bench, monkeypatch):
    failing = ["/bin/sh", "-c", "echo ok; exit 3"]
    monkeypatch.setattr(appliance, "COMMAND", failing)
    broken = peers.Peer(None, {"start": ["/agent/agent", "chroot", *failing]})
    monkeypatch.setitem(peers.PEERS, "host", broken)
    for subject, cause in (("redoubt", "status was 3"), ("host", "exit 768")):
        with pytest.raises(ShellError, match=cause):
            appliance.measure(bench, "start", subject, 1)
