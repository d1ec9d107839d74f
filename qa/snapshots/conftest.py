"""Fixtures. The suite shares the functional tests' appliance."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
from e2b import Sandbox

from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from rig import Rig
from snapshots.support import History


@pytest.fixture
def new_snapshot(rig: Rig) -> Iterator[Callable[..., str]]:
    """Sandbox.create_snapshot, for snapshots that are deleted after the test. Gives the id."""
    made: list[tuple[str, str | None]] = []

    def create(sandbox: Sandbox, **options: Any) -> str:
        snapshot_id = sandbox.create_snapshot(**options).snapshot_id
        made.append((snapshot_id, sandbox.connection_config.api_key))
        return snapshot_id

    yield create
    for snapshot_id, key in made:
        Sandbox.delete_snapshot(snapshot_id, api_key=key)


@pytest.fixture
def history(rig: Rig) -> Callable[[Sandbox], History]:
    return lambda sandbox: History(rig, sandbox)
