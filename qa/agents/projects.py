"""Projects on this machine, for the tests of workspaces."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from functional.support import redoubt

CONFLICTS = 3  # an exit status


def own_home(folder: Path, monkeypatch: Any) -> Path:
    """Keeps the CLI and git away from the logins, state and settings of whoever runs the tests."""
    home = folder / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "REDOUBT_APPLIANCE"):
        monkeypatch.delenv(name, raising=False)
    return home


def write(top: Path, files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content.encode() if isinstance(content, str) else content)


def picture(top: Path) -> dict[str, Any]:
    """All that a workspace carries: names, types, contents and executable bits."""
    found: dict[str, Any] = {}
    for folder, directories, files in os.walk(top):
        for path in (Path(folder, name) for name in directories + files):
            name, mode = str(path.relative_to(top)), path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[name] = ("link", os.readlink(path))
            elif stat.S_ISREG(mode):
                found[name] = ("program" if mode & stat.S_IXUSR else "file", path.read_bytes())
            else:
                found[name] = ("directory",)
    return found


def workspace(verb: str, *arguments: str | Path, **options: Any) -> dict[str, Any]:
    """Runs a workspace command that must not fail, and gives its report."""
    done = redoubt("workspace", verb, "--json", *arguments, **options)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (CONFLICTS if report["conflicts"] else 0)
    return report


def paths(report: dict[str, Any], key: str = "changes") -> list[str]:
    return [change["path"] for change in report[key]]
