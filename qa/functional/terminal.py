"""Runs a local program as a person at a terminal would."""

import contextlib
import os
import re
import select
import signal
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from functional.support import PATIENCE_S


class Terminal:
    def __init__(self, process: subprocess.Popen, ours: int, theirs: int) -> None:
        self.process, self.ours, self.theirs = process, ours, theirs

    def type(self, text: str) -> None:
        os.write(self.ours, text.encode())

    def expect(self, pattern: str) -> re.Match[str]:
        screen = ""
        while not (match := re.search(pattern, screen)):
            assert select.select([self.ours], [], [], PATIENCE_S)[0], f"no {pattern!r}: {screen!r}"
            screen += os.read(self.ours, 1 << 16).decode(errors="replace")
        return match

    def drain(self) -> bytes:
        """Takes what has been drawn, so that a program that draws a lot is not held up."""
        drawn = b""
        while select.select([self.ours], [], [], 0)[0]:
            drawn += os.read(self.ours, 1 << 16)
        return drawn

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self.ours, (rows, columns))
        self.process.send_signal(signal.SIGWINCH)

    def is_raw(self) -> bool:
        return not termios.tcgetattr(self.theirs)[3] & termios.ICANON


@contextlib.contextmanager
def on_terminal(*command: str | Path, **options: Any) -> Iterator[Terminal]:
    """The terminal has 30 rows of 100 columns."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 100))
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, **options
    ) as process:
        try:
            yield Terminal(process, ours, theirs)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
