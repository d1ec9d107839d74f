"""For a module that boots only machines of its own: import this fixture."""

import pytest


@pytest.fixture(scope="module")
def appliance() -> None:
    """In place of the session's, so that the shared appliance is not started."""
