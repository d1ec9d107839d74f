"""A best-of-N search: prepare a sandbox once, and try each candidate in a fork of it.

Here the candidates are ways to compress a log, and the smallest that restores it exactly wins. In
an agent they would be a model's patches, and the score a test suite's. A fork has the files and the
running processes of its source, and what a candidate does to them stays in that fork.
"""

from concurrent.futures import ThreadPoolExecutor

from e2b import CommandExitException, Sandbox

PREPARE = "seq -f 'GET /items/%g 200' 5000 >log && sha256sum log >log.sha256"
CANDIDATES = {
    "gzip": ("gzip -9 <log >packed", "gunzip <packed >log"),
    "xz": ("xz -1 <log >packed", "unxz <packed >log"),
    "cheat": ("rm log && touch packed", "touch log"),
}
TIMEOUT_S = 300


def score(fork: Sandbox | Exception, name: str) -> int | None:
    """Gives the packed size, or None if the candidate fails."""
    if isinstance(fork, Exception):
        raise fork
    pack, unpack = CANDIDATES[name]
    trial = f"{pack} && rm -f log && {unpack} && sha256sum --quiet -c log.sha256 && wc -c <packed"
    with fork:
        try:
            return int(fork.commands.run(trial, timeout=TIMEOUT_S).stdout)
        except CommandExitException:
            return None


def main() -> None:
    with Sandbox.create(timeout=TIMEOUT_S) as prepared, ThreadPoolExecutor() as pool:
        prepared.commands.run(PREPARE, timeout=TIMEOUT_S)
        forks = prepared.fork(count=len(CANDIDATES))
        scores = dict(zip(CANDIDATES, pool.map(score, forks, CANDIDATES), strict=True))
        for name, size in scores.items():
            print(f"{name}: {'failed' if size is None else f'{size} bytes'}")
        _, best = min((size, name) for name, size in scores.items() if size is not None)
        print(f"Best: {best}")
        print(
            f"The source is untouched: {prepared.commands.run('sha256sum -c log.sha256').stdout}",
            end="",
        )


if __name__ == "__main__":
    main()
