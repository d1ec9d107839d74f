"""The unsigned system image, built again in another folder with an empty cache."""

import os
import shutil
import subprocess

import pytest

from appliance.alone import appliance  # noqa: F401
from rig.support import ROOT

pytestmark = [pytest.mark.appliance, pytest.mark.soak]

SUMS = "build/system/SHA256SUMS"
# The templates' packages are not locked, and the system's bill of materials lists them.
SAME_PACKAGES = ("template-base", "interpreter-packages")


def test_a_second_build_gives_the_same_system_image(tmp_path):
    checkout, cache = tmp_path / "checkout", tmp_path / "cache/redoubt"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns("build", "node_modules"))
    cache.mkdir(parents=True)
    entries = [(ROOT / "build/cache" / name).resolve() for name in SAME_PACKAGES]
    for shared in (*entries, entries[0].with_name("downloads")):
        (cache / shared.name).symlink_to(shared)
    outside_make = {name: value for name, value in os.environ.items() if "MAKE" not in name}

    subprocess.run(
        ["make", SUMS],
        cwd=checkout,
        env={**outside_make, "XDG_CACHE_HOME": str(cache.parent)},
        check=True,
    )

    assert (checkout / SUMS).read_text() == (ROOT / SUMS).read_text()
    shutil.rmtree(tmp_path)
