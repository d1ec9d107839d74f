"""What the tests of saved state share, other than fixtures."""

from datetime import datetime
from typing import Any

from e2b import Sandbox

from functional import host
from functional.support import OWN, PATIENCE_S, Team, output
from rig import Rig


def call(rig: Rig, sandbox: Sandbox, method: str, path: str, body: Any = None) -> tuple[int, Any]:
    """Makes a request with the sandbox's own key. `{}` in `path` stands for its id."""
    key = sandbox.connection_config.api_key
    return rig.request(method, path.format(sandbox.sandbox_id), body, key, PATIENCE_S)


def details(rig: Rig, sandbox: Sandbox) -> dict[str, Any]:
    """All that the API says of a sandbox, with the fields that the SDKs drop."""
    status, reply = call(rig, sandbox, "GET", "/sandboxes/{}")
    assert status == 200, reply
    return reply


def events(rig: Rig, sandbox: Sandbox) -> list[str]:
    """What the host has logged of a sandbox, oldest first."""
    status, reply = call(rig, sandbox, "GET", "/v2/sandboxes/{}/logs?limit=1000")
    assert status == 200, reply
    return [each["message"] for each in reply["logs"] if each["fields"]["source"] == "host"]


def used_disk_mib(rig: Rig, team: Team) -> int:
    _, teams = rig.request("GET", f"{OWN}/teams")
    return next(each["used"]["diskMB"] for each in teams if each["name"] == team.name)


def appliance_time(rig: Rig) -> float:
    return datetime.fromisoformat(host.status(rig)["time"]).timestamp()


def check_clock(rig: Rig, sandbox: Sandbox) -> None:
    """Reads the appliance's clock before and after, so that a slow command is no error."""
    earliest = appliance_time(rig)
    told = float(output(sandbox, "date +%s.%N"))
    assert earliest - 2 <= told <= appliance_time(rig) + 2


def snapshot_ids(**options: Any) -> list[str]:
    pages = Sandbox.list_snapshots(**options)
    ids = []
    while pages.has_next:
        ids += [item.snapshot_id for item in pages.next_items()]
    return ids


class History:
    """A sandbox's checkpoints, for which the SDKs have no calls."""

    def __init__(self, rig: Rig, sandbox: Sandbox) -> None:
        self.rig, self.sandbox = rig, sandbox

    def request(self, method: str, path: str = "", body: Any = None) -> tuple[int, Any]:
        return call(self.rig, self.sandbox, method, f"{OWN}/sandboxes/{{}}/checkpoints{path}", body)

    def _expect(self, wanted: int, method: str, path: str = "", body: Any = None) -> Any:
        status, reply = self.request(method, path, body)
        assert status == wanted, reply
        return reply

    def checkpoint(self, label: str = "") -> int:
        return self._expect(201, "POST", body={"label": label})["number"]

    def entries(self) -> dict[int, dict[str, Any]]:
        return {entry["number"]: entry for entry in self._expect(200, "GET")}

    def rollback(self, number: int) -> None:
        self._expect(204, "POST", f"/{number}/rollback", {})

    def delete(self, number: int) -> None:
        self._expect(204, "DELETE", f"/{number}")

    def fork(self, number: int) -> Sandbox:
        (result,) = self._expect(201, "POST", f"/{number}/fork", {"timeout": 1800})
        assert "sandbox" in result, result
        key = self.sandbox.connection_config.api_key
        return Sandbox.connect(result["sandbox"]["sandboxID"], api_key=key)
