"""A boot that hangs costs only the row that it was on."""

import contextlib

import pytest

from performance import __main__ as bench
from performance import appliance
from performance.rows import ROWS


def run(monkeypatch, clock, hanging_calls):
    calls = []

    def measure(rig, row, subject, count):
        calls.append(row)
        if len(calls) in hanging_calls:
            raise TimeoutError
        return [{"value": 1}]

    monkeypatch.setattr(appliance, "booted", lambda *_: contextlib.nullcontext())
    monkeypatch.setattr(appliance, "measure", measure)
    results = list(bench.run_on(clock, [(row, "redoubt") for row in ROWS[:2]]))
    return calls, [result["row"] for result in results]


def test_the_counted_clock_goes_on_from_the_row_that_hung(monkeypatch):
    assert run(monkeypatch, "counted", {2}) == (["start", "exec", "exec"], ["start", "exec"])


@pytest.mark.parametrize(("clock", "hanging_calls"), [("wall", {1}), ("counted", {1, 2, 3, 4})])
def test_any_other_hang_stops_the_benchmark(monkeypatch, clock, hanging_calls):
    with pytest.raises(TimeoutError):
        run(monkeypatch, clock, hanging_calls)
