"""Adds a release's fixture to clusters/: what a bare node stores as it founds a cluster."""

import contextlib
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from cluster.faults import await_shared
from cluster.nodes import BareNode, cgroups_mounted, unpack_system
from cluster.site import Site
from cluster.support import give_past, query
from rig.support import run_tool, wait_for

CLUSTERS = Path(__file__).parent / "clusters"
NUMBER = 2  # the first has the CA that this machine's rigs share


def collect(site: Site, node: BareNode, data: Path) -> None:
    give_past(node)
    node.boot()
    node.await_answer()
    node.found()
    await_shared(node, node)
    wait_for(lambda: query(node, "SELECT 1 FROM mirror WHERE kind = 'volume'"), "its volume")
    objects = site.objects(node.status()["cluster"]["id"])
    node.cut_power()
    for path in objects:
        copy = data / f"objects{path}"
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(site.s3("GET", path))
    shutil.copy(node.data / "secrets.key", data)
    with contextlib.closing(sqlite3.connect(node.data / "state.db", isolation_level=None)) as state:
        state.execute("DELETE FROM appliance WHERE name LIKE 'ca_%'")
        state.execute("VACUUM INTO ?", (str(data / "state.db"),))


def main(version: str) -> None:
    folder = CLUSTERS / version
    if folder.exists():
        sys.exit(f"{folder} exists, and a release's fixtures never change")
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        site, data = (
            stack.enter_context(contextlib.closing(Site(Path(scratch)))),
            Path(scratch, "d"),
        )
        site.start_s3()
        cgroups = stack.enter_context(cgroups_mounted(site.folder / "cgroups"))
        collect(site, BareNode(site, NUMBER, unpack_system(site.folder / "system"), cgroups), data)
        folder.mkdir(parents=True)
        anonymous = ("--owner=0", "--group=0", "--numeric-owner")
        run_tool("tar", "-cf", folder / "data.tar.zst", "--zstd", *anonymous, "-C", data, ".")


if __name__ == "__main__":
    main(sys.argv[1])
