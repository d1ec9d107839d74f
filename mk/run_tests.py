"""Runs unit test programs, then pytest if asked, and ends with one count of them all."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

UNIT_TIMEOUT_S = 600
# The SDKs' streams have no deadline of their own, and wait for ever on a machine that has gone.
TEST_TIMEOUT_S = 900


def settle(count: Counter[str], succeeded: bool) -> Counter[str]:
    """A run that crashed, leaked or tested nothing has failed, whatever it reported."""
    if not count["failed"] and not (succeeded and count["passed"]):
        count["failed"] = 1
    return count


def run_unit(program: str) -> Counter[str]:
    result = subprocess.run(
        ["timeout", "--verbose", "--kill-after=10", str(UNIT_TIMEOUT_S), program],
        env=os.environ | {"CMOCKA_MESSAGE_OUTPUT": "STDOUT", "UBSAN_OPTIONS": "print_stacktrace=1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    started = len(re.findall(r"\[ RUN +\]", result.stdout))
    passed = len(re.findall(r"\[ +OK \]", result.stdout))
    skipped = sum(map(int, re.findall(r"\[ +SKIPPED \].* (\d+) test\(s\)", result.stdout)))
    count = Counter(passed=passed, skipped=skipped, failed=started - passed - skipped)
    settle(count, result.returncode == 0)
    if count["failed"]:
        print(result.stdout)
    print(f"  {'FAILED' if count['failed'] else 'OK':7} {program} ({started} tests)", flush=True)
    return count


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def run_pytest(markers: str, timeout_s: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        options = ["-c", "qa/pytest.ini", "-m", markers, f"--junit-xml={report}"]
        options.append(f"--timeout={timeout_s}")
        status = subprocess.call([sys.executable, "-m", "pytest", *options, "qa"])
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    return settle(Counter(map(outcome, cases)), status == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markers", help="run the tests under qa/ that this expression selects")
    parser.add_argument(
        "--timeout", type=int, default=TEST_TIMEOUT_S, help="seconds for each of those tests"
    )
    parser.add_argument("programs", metavar="PROGRAM", nargs="*", help="a cmocka test program")
    args = parser.parse_args()

    total = sum(map(run_unit, args.programs), Counter[str]())
    if args.markers:
        total += run_pytest(args.markers, args.timeout)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
