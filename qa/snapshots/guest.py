"""A sandbox in which witness.py runs."""

import ast
import secrets
from pathlib import Path
from typing import Any, Self

import httpx
from e2b import Sandbox

from functional.support import PATIENCE_S, read_until, routed
from rig import Rig
from snapshots import witness
from snapshots.support import History, details

HOUR_S = 3600
NOTE = "/home/user/note"
# A process that was started twice would have drawn two births.
PREPARE = f"""
birth, note = os.urandom(8).hex(), None
def put(path, text):
    with open(path, "w") as file:
        file.write(text)
def get(path):
    with open(path) as file:
        return file.read()
def remember(text):
    global note
    note = text
    put({NOTE!r}, text)
birth"""


class Guest:
    def __init__(self, rig: Rig, http: httpx.Client, sandbox: Sandbox) -> None:
        self.rig, self.http, self.sandbox = rig, http, sandbox
        self.id = sandbox.sandbox_id
        self.history = History(rig, sandbox)
        self.birth = ""

    def start_witness(self) -> Self:
        command = 'exec python3 -S -c "$WITNESS"'
        envs = {"WITNESS": Path(witness.__file__).read_text()}
        handle = self.sandbox.commands.run(command, envs=envs, background=True, timeout=0)
        read_until(handle, "listening")
        handle.disconnect()
        self.birth = self.ask(PREPARE)
        return self

    def send(self, source: str) -> httpx.Response:
        return self.http.post("/", content=source, headers=routed(self.sandbox, witness.PORT))

    def ask(self, source: str) -> Any:
        reply = self.send(source)
        assert reply.status_code == 200, reply.text
        return ast.literal_eval(reply.text)

    def remember(self, text: str = "") -> str:
        """Puts a note in the witness's memory, and in a file that is not synced."""
        text = text or secrets.token_hex(8)
        self.ask(f"remember({text!r})")
        return text

    def recall(self) -> str:
        """The note, on which the same process and the file must agree."""
        birth, in_memory, in_file = self.ask(f"birth, note, get({NOTE!r})")
        assert (birth, in_memory) == (self.birth, in_file)
        return str(in_memory)

    def dirty(self, size_mib: int) -> None:
        self.ask(f"ballast = bytearray(b'x') * ({size_mib} << 20)\nNone")

    def copy(self, sandbox: Sandbox | Exception) -> "Guest":
        """For a sandbox that was restored from a state of this one."""
        if isinstance(sandbox, Exception):
            raise sandbox
        copy = Guest(self.rig, self.http, sandbox)
        copy.birth = self.birth
        return copy

    def fork(self, count: int = 1) -> list["Guest"]:
        forks = self.sandbox.fork(count=count, timeout=HOUR_S, request_timeout=PATIENCE_S)
        return [self.copy(each) for each in forks]

    def spawn(self, snapshot: str, **options: Any) -> "Guest":
        return self.copy(Sandbox.create(snapshot, timeout=HOUR_S, **options))

    def resume(self, **options: Any) -> None:
        self.sandbox.connect(timeout=HOUR_S, **options)

    def details(self) -> dict[str, Any]:
        return details(self.rig, self.sandbox)
