"""Adds a release's entries.tar.zst to clusters/: more keys of etcd, made by the node beside it."""

import shutil
import sys
import tempfile
from pathlib import Path

from formats.archives import CLUSTERS, WRITERS, pack, require_new
from rig.support import run_tool


def main(version: str) -> None:
    archive = CLUSTERS / version / "entries.tar.zst"
    require_new(archive)
    with tempfile.TemporaryDirectory() as scratch:
        data, added = Path(scratch, "data"), Path(scratch, "added")
        data.mkdir()
        run_tool("tar", "-xf", archive.with_name("data.tar.zst"), "-C", data, "--exclude=objects")
        (data / "objects").mkdir()
        run_tool(WRITERS / "write_entries", data)
        for name in ("etcd", "objects", "given"):
            shutil.copytree(data / name, added / name)
        pack(added, archive)


if __name__ == "__main__":
    main(sys.argv[1])
