"""Fixtures. The suite shares the functional tests' appliance, and one browser."""

import pytest

from console.browser import Console, chromium
from functional.conftest import appliance, new_sandbox, new_team, team  # noqa: F401
from functional.support import new_key
from templates.conftest import owner  # noqa: F401


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def new_console(browser, rig):
    """Browsers that are not signed in. A test fails if a page of theirs broke or ran markup."""
    opened = []

    def create(at=rig, **options):
        opened.append(Console(browser, at, **options))
        return opened[-1]

    yield create
    for each in opened:
        each.photograph("last")
        each.context.close()
    assert [fault for each in opened for fault in each.faults] == []


@pytest.fixture
def console(new_console, owner):  # noqa: F811
    """Signed in as a member of an empty team, as which the SDK acts too."""
    return new_console().sign_in(owner.key, "sandboxes")


@pytest.fixture
def admin(new_console, rig, owner):  # noqa: F811
    """Likewise, as an administrator."""
    return new_console().sign_in(new_key(rig, owner.name, "administrator")["key"], "sandboxes")
