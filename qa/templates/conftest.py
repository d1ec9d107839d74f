"""Fixtures. The suite shares the functional tests' appliance."""

from collections.abc import Iterator

import pytest

from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from functional.support import Team
from rig import Rig
from templates.support import own_team


@pytest.fixture
def owner(rig: Rig, monkeypatch: pytest.MonkeyPatch) -> Iterator[Team]:
    """An empty team, as which the SDKs and the CLI act. All that it has goes after the test."""
    with own_team(rig) as made:
        monkeypatch.setenv("E2B_API_KEY", made.key)
        yield made


@pytest.fixture(scope="module")
def module_owner(rig: Rig) -> Iterator[Team]:
    """As `owner`, for a module whose tests share what they build."""
    with own_team(rig) as made, pytest.MonkeyPatch.context() as patch:
        patch.setenv("E2B_API_KEY", made.key)
        yield made
