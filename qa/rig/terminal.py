"""An operator at the serial console."""

import re
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rig.appliance import Rig


class Terminal:
    """What the machine shows is read from the console's log, from the offset `start`."""

    def __init__(self, rig: "Rig", start: int | None = None) -> None:
        self._rig = rig
        self._seen = len(rig.console()) if start is None else start
        self._keyboard = (rig.folder / "console.in").open("wb", buffering=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._keyboard.close()

    def expect(self, pattern: str, timeout: float = 600) -> re.Match[str]:
        """Finds `pattern` after whatever was found last."""
        match = self._rig.wait_console(pattern, timeout, start=self._seen, whole_lines=False)
        self._seen += match.end()
        return match

    def type(self, line: str) -> None:
        self._keyboard.write(f"{line}\r".encode())

    def answer(self, question: str, line: str) -> None:
        self.expect(question)
        self.type(line)

    def choose(self, word: str, recovery_key: str | None = None) -> None:
        """From the status screen."""
        self._rig.wait_console("Press Enter for the menu")
        self.type("")
        self.answer("Type one of these words.*: ", word)
        if recovery_key:
            self.answer("The recovery key: ", recovery_key)

    def run(self, command: str) -> str:
        """In the rescue shell. Gives its output, among any lines of the log."""
        self.type(f"echo BEG''IN; {command}; echo EN''D")
        return self.expect(r"(?s)BEGIN\n(.*?)END\n")[1]
