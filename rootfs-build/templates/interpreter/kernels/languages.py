"""How bridge.py starts each language's program, and words a cell for it."""

import json
import os
import shlex
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from ..sandbox import is_shell_name
from ..wire import Json

HERE = Path(__file__).parent


class Language(ABC):
    interruption = b""  # sent as a cell is, besides the SIGINT that the whole group gets

    def __init__(self, name: str, connection_file: Path) -> None:
        self.name = name
        self.scratch_file = connection_file.with_suffix(".cell")

    @abstractmethod
    def start(self, cells_fd: int, reports_fd: int) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def cell(self, number: int, code: str, extension: Json) -> bytes: ...


def spawn(argv: list[str], stdin: int, *more_fds: int) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=stdin, stdout=pipe, stderr=pipe, pass_fds=more_fds)


class Node(Language):
    interruption = b'{"interrupt": true}\n'

    def start(self, cells_fd: int, reports_fd: int) -> subprocess.Popen[bytes]:
        options = [
            "--no-memory-reducer",  # a collection while idle would copy the heap in every clone
            "--no-force-async-hooks-checks",  # they would end it when a callback is interrupted
            "--disable-warning=ExperimentalWarning",
        ]
        program = [str(HERE / "node/main.cjs"), self.name, str(cells_fd), str(reports_fd)]
        return spawn(["node", *options, *program], subprocess.DEVNULL, cells_fd, reports_fd)

    def cell(self, number: int, code: str, extension: Json) -> bytes:
        return json.dumps({**extension, "cell": number, "code": code}).encode() + b"\n"


class Bash(Language):
    """The shell is interactive, as only then does an interrupt end a cell and spare the shell."""

    def start(self, cells_fd: int, reports_fd: int) -> subprocess.Popen[bytes]:
        os.environ["REDOUBT_REPORTS_FD"] = str(reports_fd)
        options = ["--noediting", "--rcfile", str(HERE / "shell.sh"), "+m", "+H", "-i"]
        return spawn(["bash", *options], cells_fd, reports_fd)

    def cell(self, number: int, code: str, extension: Json) -> bytes:
        self.scratch_file.write_text(code + "\n", "utf-8")
        steps = [
            f"unset -v {shlex.quote(name)}"
            if value is None
            else f"export {shlex.quote(f'{name}={value}')}"
            for name, value in extension.get("variables", {}).items()
            if is_shell_name(name)
        ]
        if extension.get("reseed"):
            steps.append("RANDOM=$SRANDOM")
        once = (f"{name}={shlex.quote(value)}" for name, value in extension.get("once", {}).items())
        source = f"builtin source {shlex.quote(str(self.scratch_file))} </dev/null"
        steps.append(f"__redoubt_begin {number}")
        untraced = "{ " + "; ".join(steps) + "; } 2>/dev/null;"
        return os.fsencode(" ".join([untraced, *once, source]) + "\n")


LANGUAGES: dict[str, type[Language]] = {"javascript": Node, "typescript": Node, "bash": Bash}
