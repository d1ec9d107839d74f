"""Measures Redoubt and its peers, and writes build/bench.json.

ROWS, SUBJECTS and CLOCKS each pick some by name. REDOUBT_ISO boots another image.
"""

import itertools
import json
import os
import sys
from collections.abc import Iterator

from performance import appliance, report
from performance.peers import PEERS
from performance.rows import CLOCKS, ROWS, SUBJECTS, TEMPLATES, Row, Setup, choose
from rig import RigError
from rig.machine import can_nest
from rig.support import ROOT

RESULTS = ROOT / "build/bench.json"
COUNTED_BOOTS = 10


def chosen(variable: str, known: tuple[str, ...]) -> tuple[str, ...]:
    return choose(variable, os.environ.get(variable, ""), known)


def run_boot(clock: str, jobs: list[tuple[Row, str]]) -> Iterator[report.Result]:
    """Takes each job off the list once it is done."""
    print(f"Booting an appliance on the {clock} clock.", flush=True)
    setup = Setup()
    with appliance.booted(clock, jobs[0][0].template) as rig:
        while jobs:
            row, subject = jobs[0]
            if row.setup != setup:
                appliance.change_setup(rig, setup := row.setup)
            print(f"  {row.name}, {subject}: ", end="", flush=True)
            samples = appliance.measure(rig, row.name, subject, row.counts[subject])
            result = report.summarize(row, subject, clock, samples)
            result["emulated"] = clock == "counted" or not can_nest()
            if subject in PEERS and (version := PEERS[subject].version()):
                result["version"] = version
            print(f"{result['median']:.2f} {row.unit}", flush=True)
            del jobs[0]
            yield result


def run_on(clock: str, jobs: list[tuple[Row, str]]) -> Iterator[report.Result]:
    """A guest sometimes hangs on the counted clock; the rest then go on in a new boot."""
    for boots_left in reversed(range(COUNTED_BOOTS if clock == "counted" else 1)):
        try:
            yield from run_boot(clock, jobs)
            return
        except TimeoutError:
            print("no result in time", flush=True)
            if not boots_left:
                raise


def run() -> list[report.Result]:
    rows = chosen("ROWS", tuple(row.name for row in ROWS))
    subjects, clocks = chosen("SUBJECTS", SUBJECTS), chosen("CLOCKS", CLOCKS)
    jobs = [(row, s) for row in ROWS for s in row.counts if row.name in rows and s in subjects]
    RESULTS.unlink(missing_ok=True)
    results: list[report.Result] = []
    for template, clock in itertools.product(TEMPLATES, clocks):
        if in_boot := [(r, s) for r, s in jobs if r.template == template and clock in r.clocks]:
            results += run_on(clock, in_boot)
    if not results:
        raise RigError("none of those rows is measured for those subjects on those clocks")
    return results


def main() -> int:
    try:
        results = run()
    except (RigError, TimeoutError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    report.add_ratios(results)
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    print(f"\n{report.table(results)}\n")
    if not can_nest():
        print("This machine cannot nest KVM, so the wall times are those of an emulated CPU.")
    print(f"The results are in {RESULTS}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
