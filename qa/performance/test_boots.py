"""A boot that hangs costs only the row that it was on."""

import contextlib

import pytest

from performance import __main__ as bench
from performance import appliance, deadlock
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


@pytest.mark.parametrize(
    ("clock", "hanging_calls"), [("wall", {1}), ("counted", range(bench.COUNTED_BOOTS + 1))]
)
def test_any_other_hang_stops_the_benchmark(monkeypatch, clock, hanging_calls):
    with pytest.raises(TimeoutError):
        run(monkeypatch, clock, hanging_calls)


def test_only_one_place_with_interrupts_off_is_a_deadlock():
    spinning, idle = "RIP=ffff01 RFL=00000002 [---]", "RIP=ffff02 RFL=00000246 [---]"
    assert deadlock.is_stuck([spinning] * deadlock.LOOKS)
    assert not deadlock.is_stuck([spinning] * (deadlock.LOOKS - 1))
    assert not deadlock.is_stuck([idle] * deadlock.LOOKS)
    assert not deadlock.is_stuck([spinning] * deadlock.LOOKS + [spinning.replace("01", "03")])
