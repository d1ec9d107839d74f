"""Builds by E2B's other clients, unchanged."""

import json
import subprocess
from pathlib import Path

import pytest
from e2b import Template

from functional.support import Team, output
from functional.test_e2b_cli import e2b, environment  # noqa: F401
from rig.support import find_tool
from templates import images
from templates.support import BUILD_PATIENCE_S

pytestmark = [pytest.mark.templates, pytest.mark.soak]


@pytest.fixture
def team(rig, owner) -> Team:
    images.store(rig, owner.key, "busybox", images.make(images.root("busybox")))
    return owner


@pytest.fixture
def http_version() -> str:
    return "2"


@pytest.mark.parametrize("sdk", ["e2b", "e2b-old"])
def test_javascript_builds_tags_and_runs(team, tmp_path, sdk):
    (tmp_path / "note.txt").write_text("from the context\n")
    done = subprocess.run(
        [find_tool("node"), Path(__file__).with_name("tour.mjs"), sdk, tmp_path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=BUILD_PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_e2bs_cli_creates_lists_and_deletes(e2b, tmp_path, new_sandbox):  # noqa: F811
    (tmp_path / "Dockerfile").write_text("FROM busybox\nRUN echo built >/etc/note\n")
    commands = ("--cmd", "touch /tmp/started", "--ready-cmd", "test -e /tmp/started")
    e2b("template", "create", "mine", "--path", str(tmp_path), "--memory-mb", "256", *commands)

    listed = json.loads(e2b("template", "list", "--format", "json"))
    assert [each["memoryMB"] for each in listed if each["aliases"] == ["mine"]] == [256]
    assert output(new_sandbox("mine"), "cat /etc/note /tmp/started") == "built\n"
    assert "belongs to one team" in e2b("template", "publish", "--yes", "mine", status=1)
    e2b("template", "unpublish", "--yes", "mine")
    e2b("template", "delete", "--yes", "mine")
    assert not Template.exists("mine")
