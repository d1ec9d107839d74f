"""A site, and bare nodes for it."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from cluster.nodes import BareNode, cgroups_mounted, unpack_system
from cluster.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    if os.geteuid() != 0:
        pytest.skip("a site's network needs root")
    kept = os.environ.get("REDOUBT_SITE")
    made = Site(Path(kept) if kept else tmp_path_factory.mktemp("site"))
    try:
        made.start_s3()
        yield made
    finally:
        made.close()
        if not kept:
            shutil.rmtree(made.folder / "s3")


@pytest.fixture(scope="module")
def bare_system(site: Site) -> Iterator[tuple[Path, Path]]:
    with cgroups_mounted(site.folder / "cgroups") as cgroups:
        yield unpack_system(site.folder / "system"), cgroups
    shutil.rmtree(site.folder / "system")


def bare_nodes(site: Site, bare_system: tuple[Path, Path]) -> Iterator[Callable[..., BareNode]]:
    """Gives what makes one more, which `prepare` may give data before it boots."""
    made = []

    def make(prepare: Callable[[BareNode], None] | None = None) -> BareNode:
        node = BareNode(site, len(list(site.folder.glob("node*"))) + 1, *bare_system)
        made.append(node)
        if prepare:
            prepare(node)
        node.boot()
        node.await_answer()
        return node

    yield make
    for node in made:
        print(node.folder.name, node.is_up() and node.cli("cluster", "status").stdout)
    for node in made:
        node.cut_power()
        shutil.rmtree(node.data)
        print(f"--- {node.folder.name}, {node.id}\n{node.console()[-3000:]}")
    assert not [node for node in made if re.search("Sanitizer|runtime error", node.console())]


new_node = pytest.fixture(bare_nodes, name="new_node")
module_node = pytest.fixture(bare_nodes, name="module_node", scope="module")
