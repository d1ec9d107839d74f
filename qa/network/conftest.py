"""Fixtures. The suite puts its servers in the lab, which is the shared appliance's network."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest
from e2b import Sandbox, Secret

from functional.conftest import new_sandbox, new_team, team  # noqa: F401
from functional.support import OWN
from network.site import Site
from network.support import Guest, set_ceiling
from rig import Rig
from snapshots.conftest import history, new_snapshot  # noqa: F401


@pytest.fixture(scope="package")
def site(rig: Rig, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    assert rig.lab.is_up(), "this suite needs a rig on the lab's network: see docs/building.md"
    servers = Site(rig.lab, tmp_path_factory.mktemp("site"))
    yield servers
    servers.close()
    assert rig.request("PUT", f"{OWN}/policy", {})[0] == 200


@pytest.fixture(autouse=True)
def allow(rig: Rig, site: Site) -> Iterator[Callable[..., None]]:
    """Sets the team's ceiling. Each test starts with nothing allowed, heard or stored."""
    set_ceiling(rig, site)
    site.forget()
    yield partial(set_ceiling, rig, site)
    for secret in Secret.list().next_items():
        Secret.destroy(secret.secret_id)


@pytest.fixture(scope="package")
def shared_guest(rig: Rig) -> Iterator[Guest]:
    with Sandbox.create(timeout=4 * 3600) as sandbox:
        yield Guest(rig, sandbox)


@pytest.fixture(scope="package", autouse=True)
def probing(shared_guest: Guest) -> Iterator[str]:
    """A snapshot in which the probe runs, which spares each new guest Python's start."""
    snapshot = shared_guest.sandbox.create_snapshot().snapshot_id
    yield snapshot
    Sandbox.delete_snapshot(snapshot)


@pytest.fixture
def guest(shared_guest: Guest) -> Iterator[Guest]:
    """A sandbox that asks for nothing, so that it has all that the ceiling allows."""
    yield shared_guest
    shared_guest.call("release")
    shared_guest.sandbox.update_network({})


@pytest.fixture
def new_guest(
    rig: Rig,
    probing: str,
    new_sandbox: Callable[..., Sandbox],  # noqa: F811
) -> Callable[..., Guest]:
    def create(**options: Any) -> Guest:
        return Guest(rig, new_sandbox(probing, **options), copy=True)

    return create
