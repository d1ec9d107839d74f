"""Fixtures. The suite shares the functional tests' appliance."""

from functional.conftest import appliance, new_sandbox, new_team, sandbox, team  # noqa: F401
from templates.conftest import module_owner, owner  # noqa: F401
