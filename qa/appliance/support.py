"""The audit log, as its administrator reads it."""

import json
from pathlib import Path
from typing import Any

from functional.support import redoubt, redoubt_ok
from rig import Rig


class Log:
    """One of the logs, from now on."""

    def __init__(self, rig: Rig, name: str = "actions") -> None:
        self._rig, self._name = rig, name
        self.earlier = self.run("head")
        self.start = int(self.earlier.split()[0])

    def run(self, *words: str | Path) -> str:
        return redoubt_ok("audit", *words, f"--log={self._name}", env=self._rig.env())

    def records(self) -> list[dict[str, Any]]:
        lines = self.run("ls", "--json", f"--after={self.start}").splitlines()
        return [json.loads(line) for line in lines]

    def details(self, action: str) -> list[str]:
        return [each["detail"] for each in self.records() if each["action"] == action]

    def export(self) -> str:
        return self.run("export", "-", f"--after={self.start}")

    def check(self, folder: Path) -> None:
        assert verify(folder, self.export(), self.earlier) == ""


def verify(folder: Path, log: str, head: str) -> str:
    """Gives the complaint. It runs with no login and no variables."""
    (folder / "log").write_text(log)
    (folder / "head").write_text(head)
    done = redoubt("audit", "verify", "log", "--head", "head", cwd=folder, env={})
    assert (done.returncode == 0) == ("is whole" in done.stdout) == (done.stderr == "")
    return done.stderr
