"""A site, nodes for it, and what each has to say when a test fails."""

import os
import re
import shutil
from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import pytest

from cluster.nodes import BareNode, Node, cgroups_mounted, unpack_system
from cluster.site import Site
from cluster.site_etcd import SiteEtcd

APPLIANCES = pytest.StashKey[list[Node]]()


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


@pytest.fixture
def site_etcd(site: Site, tmp_path: Path) -> Iterator[SiteEtcd]:
    etcd = SiteEtcd(site, tmp_path)
    etcd.start()
    yield etcd
    etcd.stop()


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


@pytest.fixture(scope="module")
def appliances(request: pytest.FixtureRequest, site: Site) -> Iterator[list[Node]]:
    """Three that have not been started."""
    made = request.config.stash[APPLIANCES] = [Node(site, number) for number in (1, 2, 3)]
    yield made
    del request.config.stash[APPLIANCES]
    for node in made:
        node.cut_power()
        if not os.environ.get("REDOUBT_SITE"):
            node.data_disk.unlink(missing_ok=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    nodes = item.config.stash.get(APPLIANCES, []) if report.failed else []
    report.sections += [(f"{node.folder}, node {node.id}", node.describe()) for node in nodes]
    for log in [node.site.folder / "s3.log" for node in nodes[:1]]:
        report.sections.append((str(log), log.read_text(errors="replace")[-2000:]))
    return report
