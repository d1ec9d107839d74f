"""The arithmetic of the benchmarks, and the choice of rows."""

import pytest

from performance import report
from performance.rows import Row, choose
from rig import RigError

ROW = Row("start", "ms", {})


def result(subject, clock, *values):
    return report.summarize(ROW, subject, clock, [{"value": value} for value in values])


def test_a_summary_has_the_median_of_every_figure():
    samples = [{"value": 9, "exits": 1}, {"value": 1, "exits": 5}, {"value": 2, "exits": 7}]
    assert report.summarize(ROW, "crun", "wall", samples) == {
        **{"row": "start", "subject": "crun", "clock": "wall", "unit": "ms"},
        **{"median": 2, "p99": 9, "samples": 3, "exits": 5},
    }


@pytest.mark.parametrize(("count", "p99"), [(1, 1), (30, 30), (100, 99), (200, 198)])
def test_the_99th_percentile_is_by_nearest_rank(count, p99):
    assert result("host", "wall", *range(count, 0, -1))["p99"] == p99


def test_a_ratio_never_mixes_clocks_or_divides_by_nothing():
    results = [
        result("redoubt", "counted", 10),
        result("crun", "counted", 40),
        result("crun", "wall", 400),
        result("host", "counted", 0),
    ]
    report.add_ratios(results)
    assert [each.get("redoubt_ratio") for each in results] == [None, 0.25, None, None]
    line = report.table(results).splitlines()[2]
    assert line.split() == ["start", "counted", "crun", "40.00", "ms", "40.00", "1", "0.250"]


@pytest.mark.parametrize(("text", "names"), [("", "abc"), ("c,a", "ac"), (" b  b, ", "b")])
def test_names_are_chosen_in_their_own_order(text, names):
    assert choose("ROWS", text, tuple("abc")) == tuple(names)


def test_an_unknown_name_is_refused_with_the_known_ones():
    with pytest.raises(RigError, match="ROWS has 'd', which is none of: a, b"):
        choose("ROWS", "a,d", tuple("ab"))
