"""Gathers Debian's sources of the ISO's GPL and LGPL parts into a folder, at the versions shipped.

A package counts if its notice names either licence anywhere, which errs towards more.
"""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from image import contents
from image.contents import Source
from mk import debian

COPYLEFT = re.compile(r"GPL|General\s+Public\s+License")


def gather(folder: Path, source: Source) -> bool:
    spec = f"src:{source.name}"
    locked = [file for file in debian.read_lock() if file.spec == spec]
    for files in (locked, *debian.listed_versions(spec)):
        if files and files[0].version == source.version and all(map(debian.download, files)):
            for file in files:
                shutil.copy(file.local, folder)
            return True
    return False


def main(folder: Path) -> None:
    packages = [each for each in contents.packages() if COPYLEFT.search(each.notice)]
    wanted = sorted({source for package in packages for source in package.sources})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(partial(gather, folder), wanted)
    missing = [" ".join(source) for source, ok in zip(wanted, found, strict=True) if not ok]
    print(f"{folder} has {len(wanted) - len(missing)} of {len(wanted)} source packages")
    if missing:
        sys.exit("The mirror does not serve these; snapshot.debian.org may:\n" + "\n".join(missing))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
