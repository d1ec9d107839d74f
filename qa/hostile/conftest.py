"""Fixtures. Offenders and their neighbour are in different teams, which go afterwards."""

from collections.abc import Iterator

import pytest
from e2b import Sandbox

from functional.support import Team
from hostile.support import LIFETIME_S, Bystanders
from rig import Rig
from templates.support import own_team


@pytest.fixture(scope="package")
def neighbour(rig: Rig) -> Iterator[Sandbox]:
    with own_team(rig) as team:
        yield Sandbox.create(api_key=team.key, timeout=LIFETIME_S)


@pytest.fixture(scope="package")
def offenders(rig: Rig) -> Iterator[Team]:
    with own_team(rig) as team:
        yield team


@pytest.fixture(autouse=True)
def bystanders(rig: Rig, neighbour: Sandbox) -> Iterator[Bystanders]:
    """Every test ends by showing that nobody else was harmed."""
    watched = Bystanders(rig, neighbour)
    yield watched
    watched.expect_answers()
    watched.expect_no_restart()


@pytest.fixture
def guest(offenders: Team, bystanders: Bystanders) -> Iterator[Sandbox]:
    """The sandbox that misbehaves."""
    sandbox = Sandbox.create(api_key=offenders.key, timeout=LIFETIME_S)
    yield sandbox
    Sandbox.kill(sandbox.sandbox_id, api_key=offenders.key)
