"""Fixtures. The suite shares the functional tests' appliance."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
from e2b import Sandbox

from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from functional.support import Team, http_client, listed_ids
from rig import Rig
from snapshots.guest import HOUR_S, Guest
from snapshots.support import History, snapshot_ids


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


@pytest.fixture
def owner(team: Team, monkeypatch: pytest.MonkeyPatch) -> Iterator[Team]:  # noqa: F811
    """An empty team, as which the SDKs and the CLI act. All that it saves goes after the test."""
    monkeypatch.setenv("E2B_API_KEY", team.key)
    yield team
    for sandbox_id in listed_ids(team.key):
        Sandbox.kill(sandbox_id)
    for snapshot_id in snapshot_ids():
        Sandbox.delete_snapshot(snapshot_id)


@pytest.fixture
def new_guest(rig: Rig, owner: Team) -> Iterator[Callable[..., Guest]]:
    """Takes the options of Sandbox.create."""
    with http_client(rig) as http:

        def create(**options: Any) -> Guest:
            sandbox = Sandbox.create(**{"timeout": HOUR_S, **options})
            return Guest(rig, http, sandbox).start_witness()

        yield create


@pytest.fixture
def guest(new_guest: Callable[..., Guest]) -> Guest:
    return new_guest()
