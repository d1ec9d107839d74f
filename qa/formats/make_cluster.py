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
from formats.archives import CLUSTERS, pack, require_new
from rig.support import wait_for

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
    archive = CLUSTERS / version / "data.tar.zst"
    require_new(archive)
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        site, data = (
            stack.enter_context(contextlib.closing(Site(Path(scratch)))),
            Path(scratch, "d"),
        )
        site.start_s3()
        cgroups = stack.enter_context(cgroups_mounted(site.folder / "cgroups"))
        collect(site, BareNode(site, NUMBER, unpack_system(site.folder / "system"), cgroups), data)
        pack(data, archive)


if __name__ == "__main__":
    main(sys.argv[1])
