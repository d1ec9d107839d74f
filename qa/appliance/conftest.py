"""Fixtures. The suite shares the functional tests' appliance."""

from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from templates.conftest import owner  # noqa: F401
