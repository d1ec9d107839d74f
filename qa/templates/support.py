"""What the tests of templates share, other than fixtures."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from e2b import BuildInfo, LogEntry, Sandbox, Template
from e2b.template.main import TemplateClass

from functional.support import OWN, Team, listed_ids, new_key, unique
from rig import Rig, wait_for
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


class Order:
    """A build that is driven by bare requests, for what the SDKs cannot say or do not show."""

    def __init__(self, rig: Rig, key: str, name: str | None = None, **size: Any) -> None:
        self.rig, self.key, self.name = rig, key, name or unique("template")
        request = {"name": self.name, "cpuCount": 1, "memoryMB": SMALL["memory_mb"], **size}
        status, reply = rig.request("POST", "/v3/templates", request, key)
        assert status == 202, reply
        self.path = f"/templates/{reply['templateID']}/builds/{reply['buildID']}"

    def start(self, **request: Any) -> tuple[int, Any]:
        return self.rig.request("POST", f"/v2{self.path}", request, self.key)

    def cancel(self) -> int:
        return self.rig.request("DELETE", f"{OWN}{self.path}", key=self.key)[0]

    def status(self) -> dict[str, Any]:
        """With the first page of its log."""
        status, reply = self.rig.request("GET", f"{self.path}/status", key=self.key)
        assert status == 200, reply
        return dict(reply)

    def log(self) -> list[str]:
        return [entry["message"] for entry in self.status()["logEntries"]]

    def await_line(self, line: str) -> None:
        def has_come() -> bool:
            state = self.status()
            assert state["status"] == "building", state
            return any(entry["message"] == line for entry in state["logEntries"])

        wait_for(has_come, f"{line!r} in the log", BUILD_PATIENCE_S, 0.5)

    def await_end(self) -> dict[str, Any]:
        def end() -> dict[str, Any] | None:
            state = self.status()
            return state if state["status"] in ("ready", "error") else None

        return wait_for(end, "the build to end", BUILD_PATIENCE_S, 0.5)

    def run(self, **request: Any) -> dict[str, Any]:
        """Gives its last status."""
        assert self.start(**request) == (202, {})
        return self.await_end()


def run_step(command: str) -> dict[str, Any]:
    return {"type": "RUN", "args": [command]}


def own_templates(rig: Rig, key: str) -> list[dict[str, Any]]:
    """The team's templates, without the built-in ones."""
    status, listed = rig.request("GET", "/templates", key=key)
    assert status == 200, listed
    return [template for template in listed if not template["isDefault"]]


@contextlib.contextmanager
def own_team(rig: Rig, **quota: int) -> Iterator[Team]:
    """A new team, which is deleted with its sandboxes, snapshots, templates and volumes."""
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
        for volume in rig.request("GET", "/volumes", key=made.key)[1]:
            rig.request("DELETE", f"/volumes/{volume['volumeID']}", key=made.key)
        deleted = rig.request("DELETE", f"{OWN}/teams/{name}")
    assert deleted == (204, None)
