"""`make fuzz` and `make fuzz-coverage`."""

import argparse
import re
import sys

from fuzz import coverage
from fuzz.targets import BUILD, TARGETS, Target, describe_failure

HANG_S = 60


def fuzz(target: Target, seconds: int) -> bool:
    seeds = BUILD / "seeds" / target.name
    target.write_seeds(seeds)
    target.corpus.mkdir(parents=True, exist_ok=True)
    result = target.run(f"-max_total_time={seconds}", f"-timeout={HANG_S}", target.corpus, seeds)
    done = re.search(r"^Done (\d+ runs in \d+) second", result.stdout, re.MULTILINE)
    if result.returncode or not done:
        print(describe_failure(result.stdout), f"  FAILED  {target.name}", sep="\n", flush=True)
        return False
    print(f"  OK      {target.name} ({done[1]} s)", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="fuzz the targets, one after another")
    run.add_argument("--seconds", type=int, required=True, help="in all, shared equally")
    run.add_argument("targets", nargs="+", choices=TARGETS)
    commands.add_parser("coverage", help="print the lines that the seeds and the corpus reach")
    args = parser.parse_args()

    if args.command == "coverage":
        return coverage.report()
    each_s = max(1, -(-args.seconds // len(args.targets)))
    return [fuzz(TARGETS[name], each_s) for name in args.targets].count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
