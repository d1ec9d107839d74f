"""Fixtures. This suite has an appliance of its own, whose only network is the lab."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest
from e2b import Sandbox, Secret

from functional.conftest import new_sandbox, new_team, team  # noqa: F401
from network.site import Site
from network.support import Guest, set_ceiling
from rig import Machine, Rig
from rig.appliance import TESTING_SETTINGS


@pytest.fixture(scope="package")
def rig(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rig]:
    """REDOUBT_RIG is used only if `NET=lab python -m rig up --testing` started it."""
    folder = os.environ.get("REDOUBT_RIG")
    if folder and Rig(folder).lab.is_up():
        appliance = Rig(folder)
    else:
        appliance = Rig(tmp_path_factory.mktemp("rig"))
        request.addfinalizer(partial(appliance.data_disk.unlink, missing_ok=True))
        request.addfinalizer(appliance.cut_power)
        appliance.configure(TESTING_SETTINGS)
        appliance.start(Machine(lab=True, parcel_disk=True))
    appliance.wait_ready()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in appliance.env().items():
            patch.setenv(name, value)
        yield appliance


@pytest.fixture(scope="package")
def site(rig: Rig, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    servers = Site(rig.lab, tmp_path_factory.mktemp("site"))
    yield servers
    servers.close()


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


@pytest.fixture
def guest(shared_guest: Guest) -> Iterator[Guest]:
    """A sandbox that asks for nothing, so that it has all that the ceiling allows."""
    yield shared_guest
    shared_guest.call("release")
    shared_guest.sandbox.update_network({})


@pytest.fixture
def new_guest(rig: Rig, new_sandbox: Callable[..., Sandbox]) -> Callable[..., Guest]:  # noqa: F811
    def create(**options: Any) -> Guest:
        return Guest(rig, new_sandbox(**options))

    return create
