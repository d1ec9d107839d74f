"""The appliance that the suites share, and private ones for tests that boot their own."""

import os
import shutil
import warnings
from collections.abc import Generator, Iterator

import pytest

from pointing import point_at
from rig import Machine, Rig
from rig.appliance import TESTING_SETTINGS
from rig.lab import LabError

CONSOLE_LINES_SHOWN = 40


def pytest_configure() -> None:
    """Until a rig is up, an SDK reaches only a closed local port: never a real account."""
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        del os.environ[name]
    for name in ("E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL"):
        os.environ[name] = "https://127.0.0.1:0"
    os.environ["E2B_DOMAIN"] = Rig.domain


def discard(rig: Rig) -> None:
    """Keeps the logs, which are small, and removes the disks."""
    rig.cut_power()
    for path in rig.folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.suffix != ".log":
            path.unlink()


@pytest.fixture(scope="session")
def rig(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rig]:
    """A ready appliance with a rescue shell, at which the environment points the SDKs.

    Its network is the lab, on a machine that can make one: only the network suite needs that.
    REDOUBT_RIG names the folder of one that `NET=lab python -m rig up --testing` has started.
    """
    if folder := os.environ.get("REDOUBT_RIG"):
        shared = Rig(folder)
    else:
        shared = Rig(tmp_path_factory.mktemp("rig"))
        request.addfinalizer(lambda: discard(shared))
        shared.configure(TESTING_SETTINGS)
        try:
            shared.start(Machine(lab=True, parcel_disk=True))
        except LabError as error:
            warnings.warn(str(error), stacklevel=1)
            shared.start(Machine(parcel_disk=True))
    shared.wait_ready()
    with pytest.MonkeyPatch.context() as patch:
        point_at(shared, patch)
        yield shared


def unstarted_rig(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Rig]:
    """A rig that is neither configured nor started."""
    private = Rig(tmp_path_factory.mktemp("rig"))
    yield private
    discard(private)


private_rig = pytest.fixture(unstarted_rig, name="private_rig")
module_rig = pytest.fixture(unstarted_rig, name="module_rig", scope="module")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Shows the end of the appliance's console beside a failure."""
    report = yield
    for used in getattr(item, "funcargs", {}).values() if report.failed else ():
        if isinstance(used, Rig) and (used.folder / "console.log").exists():
            lines = used.console().splitlines()[-CONSOLE_LINES_SHOWN:]
            report.sections.append((f"{used.folder}/console.log", "\n".join(lines)))
    return report
