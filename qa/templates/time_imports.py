"""Times imports of ten times more files each, into the appliance that `make up` started."""

import os
import statistics
import sys
import time

from functional.support import OWN
from rig import Rig
from rig.support import ROOT
from templates.images import assemble, file, layer, oci_archive, upload

COUNTS = (1_000, 10_000, 100_000)
SAMPLES = 3
NAME = "measured-import"


def archive_of(count: int) -> bytes:
    """Half of the files are in one directory, and the rest in directories of 20."""
    paths = (f"wide/{n}" if n % 2 else f"tree/{n // 40}/{n}" for n in range(count))
    return oci_archive(assemble(layer(*(file(path, path * 20) for path in paths))))


def time_import(rig: Rig, archive: bytes) -> float:
    started = time.monotonic()
    status, reply = upload(rig, rig.key, archive, NAME)
    seconds = time.monotonic() - started
    if status != 201:
        sys.exit(f"the import failed: {reply}")
    rig.request("DELETE", f"{OWN}/images/{NAME}")
    return seconds


def main() -> None:
    rig, last = Rig(os.environ.get("REDOUBT_RIG") or ROOT / "build/rig"), 0.0
    for count in COUNTS:
        archive = archive_of(count)
        median = statistics.median(time_import(rig, archive) for _ in range(SAMPLES))
        ratio = f", {median / last:.1f} times the last" if last else ""
        print(f"{count} files: {median:.2f} s{ratio}", flush=True)
        last = median


if __name__ == "__main__":
    main()
