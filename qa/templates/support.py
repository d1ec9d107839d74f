"""What the tests of templates share, other than fixtures."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from e2b import BuildInfo, LogEntry, Sandbox, Template
from e2b.template.main import TemplateClass

from functional.support import OWN, Team, listed_ids, new_key, unique
from rig import Rig
from snapshots.support import snapshot_ids

BUILD_PATIENCE_S = 600
SMALL = {"cpu_count": 1, "memory_mb": 256}  # quick to boot and to save under emulation


@dataclass
class Built:
    name: str
    info: BuildInfo
    log: list[str]


def build(template: TemplateClass, name: str | None = None, **options: Any) -> Built:
    """Template.build, of a small machine. A failure's log is in the test's output."""
    name, log = name or unique("template"), list[str]()

    def note(entry: LogEntry) -> None:
        print(entry.message)
        log.append(entry.message)

    info = Template.build(template, name, on_build_logs=note, **{**SMALL, **options})
    return Built(name, info, log)


def own_templates(rig: Rig, key: str) -> list[dict[str, Any]]:
    """The team's templates, without the built-in ones."""
    status, listed = rig.request("GET", "/templates", key=key)
    assert status == 200, listed
    return [template for template in listed if not template["isDefault"]]


@contextlib.contextmanager
def own_team(rig: Rig, **quota: int) -> Iterator[Team]:
    """A new team, which is deleted with its sandboxes, snapshots and templates."""
    name = unique("team")
    status, reply = rig.request("POST", f"{OWN}/teams", {"name": name, "quota": quota})
    assert status == 201, reply
    made = Team(name, new_key(rig, name)["key"])
    try:
        yield made
    finally:
        for sandbox_id in listed_ids(made.key):
            Sandbox.kill(sandbox_id, api_key=made.key)
        for snapshot_id in snapshot_ids(api_key=made.key):
            Sandbox.delete_snapshot(snapshot_id, api_key=made.key)
        for template in own_templates(rig, made.key):
            Template.delete(template["templateID"], api_key=made.key)
        deleted = rig.request("DELETE", f"{OWN}/teams/{name}")
    assert deleted == (204, None)
