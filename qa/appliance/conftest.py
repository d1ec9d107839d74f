"""Fixtures. The suite shares the functional tests' appliance, and installs others."""

import shutil
from collections.abc import Iterator

import pytest

from appliance import installing
from appliance.releases import Site
from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from pointing import point_at
from rig import Rig
from templates.conftest import owner  # noqa: F401


@pytest.fixture(scope="package")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    made = Site(tmp_path_factory.mktemp("site"))
    yield made
    shutil.rmtree(made.folder)


@pytest.fixture(scope="package")
def original(
    site: Site, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[tuple[Rig, installing.Belongings]]:
    """An installed machine that is off, with one of each thing on it."""
    with Rig(tmp_path_factory.mktemp("original")) as rig, pytest.MonkeyPatch.context() as patch:
        installing.install(rig, site)
        installing.boot(rig)
        point_at(rig, patch)
        belongings = installing.Belongings(rig)
        rig.stop()
    yield rig, belongings
    shutil.rmtree(rig.folder)


@pytest.fixture
def copy(original: tuple[Rig, installing.Belongings], private_rig: Rig) -> Rig:
    """The same machine, for one test. It is off."""
    installing.clone(original[0], private_rig)
    return private_rig


@pytest.fixture
def running(copy: Rig, monkeypatch: pytest.MonkeyPatch) -> Rig:
    installing.boot(copy)
    point_at(copy, monkeypatch)
    return copy


@pytest.fixture
def belongings(original: tuple[Rig, installing.Belongings]) -> installing.Belongings:
    return original[1]
