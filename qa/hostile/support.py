"""What the hostile tests share, other than fixtures."""

import contextlib
import time
from collections.abc import Iterator

from connectrpc.errors import ConnectError
from e2b import Sandbox, SandboxException

from functional.support import PATIENCE_S, listed_ids, output, unique
from rig import Rig, wait_for
from rig.support import ROOT

LIFETIME_S = 3600
ROGUE = "/dev/shm/rogue"  # in memory, since it may take the disk away


def lasting_programs(rig: Rig) -> dict[str, str]:
    """Only init's children: a vmm that is being started has the supervisor's name for a moment."""
    script = "for pid in $(pidof supervisor api); do cat /proc/$pid/stat 2>/dev/null || true; done"
    rows = map(str.split, rig.shell(script).splitlines())
    found = {name: pid for pid, name, _, parent, *_ in rows if parent == "1"}
    assert len(found) == 2, found
    return found


class Bystanders:
    """A sandbox of another team, the API, and the host's lasting programs."""

    def __init__(self, rig: Rig, neighbour: Sandbox) -> None:
        self.rig, self.neighbour = rig, neighbour
        self.programs = lasting_programs(rig)

    def expect_answers(self) -> None:
        word, began = unique("word"), time.monotonic()
        assert output(self.neighbour, f"echo {word} >said; echo {word}") == f"{word}\n"
        assert self.neighbour.files.read("said", request_timeout=PATIENCE_S) == f"{word}\n"
        assert listed_ids(self.neighbour.connection_config.api_key) == [self.neighbour.sandbox_id]
        print(f"a command, a read and a list took {time.monotonic() - began:.2f} s")

    def expect_no_restart(self) -> None:
        assert lasting_programs(self.rig) == self.programs


class Rogue:
    """qa/hostile/rogue, running as root in a sandbox."""

    def __init__(self, guest: Sandbox, arguments: str) -> None:
        self.guest = guest
        guest.files.write(ROGUE, (ROOT / "build/bin/guest-rogue").read_bytes())
        self.handle = guest.commands.run(
            f"chmod +x {ROGUE}; exec {ROGUE} {arguments}",
            user="root",
            stdin=True,
            background=True,
            timeout=PATIENCE_S,
        )
        self._lines = self._read_lines()

    def _read_lines(self) -> Iterator[str]:
        held = ""
        for stdout, stderr, _ in self.handle:
            assert not stderr
            *whole, held = (held + stdout).split("\n")
            yield from whole

    def line(self) -> str:
        return next(self._lines)

    def tell(self, *lines: str) -> None:
        self.handle.send_stdin("".join(f"{line}\n" for line in lines))

    def tell_last(self, *lines: str) -> None:
        """For what ends the sandbox, perhaps before it can acknowledge the input."""
        with contextlib.suppress(SandboxException, ConnectError):
            self.tell(*lines)


def log_of(rig: Rig, guest: Sandbox) -> list[dict]:
    path = f"/v2/sandboxes/{guest.sandbox_id}/logs"
    status, reply = rig.request("GET", path, key=guest.connection_config.api_key)
    assert status == 200, reply
    return reply["logs"]


def expect_ended(rig: Rig, guest: Sandbox, cause: str) -> None:
    key = guest.connection_config.api_key
    wait_for(lambda: guest.sandbox_id not in listed_ids(key), "the sandbox to end", 60)
    last = log_of(rig, guest)[-1]
    assert last["level"] == "error"
    assert cause in last["message"]


def slot_of(rig: Rig, guest: Sandbox) -> int:
    record = f"$(grep -l {guest.sandbox_id} /run/redoubt/slots/*.record)"
    return int(rig.shell(f"basename {record} .record"))
