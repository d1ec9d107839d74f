"""The QEMU process of one folder. Any process can find it, command it and end it."""

import fcntl
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from rig import nudge
from rig.support import RigError, connect_unix, find_tool, wait_for


class Qemu:
    """QEMU inherits a lock on its pid file, so a pid left from an old run is never signalled."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pid_file = folder / "qemu.pid"
        self._child: subprocess.Popen[bytes] | None = None
        self._nudger: subprocess.Popen[bytes] | None = None

    def is_running(self) -> bool:
        if self._child:
            self._child.poll()
        try:
            with self._pid_file.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def start(
        self, arguments: list[str], detach: bool, inherited: tuple[int, ...], nudged: bool
    ) -> None:
        """Unless it is detached, QEMU dies with the calling thread."""
        if self.is_running():
            raise RigError(f"the rig in {self._folder} is already up")
        leash = [] if detach else [find_tool("setpriv"), "--pdeathsig", "KILL"]
        (self._folder / "monitor.sock").unlink(missing_ok=True)
        self._nudger = nudge.start() if nudged else None
        with (
            self._pid_file.open("w") as lock,
            (self._folder / "qemu.log").open("w") as log,
            (self._nudger and self._nudger.stdout) or open(os.devnull, "rb") as nudges,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._child = subprocess.Popen(
                [*leash, find_tool("qemu-system-x86_64"), *arguments, *nudge.ARGUMENTS * nudged],
                cwd=self._folder,
                stdin=nudges,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno(), *inherited],
                start_new_session=True,
            )
            lock.write(str(self._child.pid))
        wait_for(self._answers, "QEMU to start", interval=0.05)

    def _answers(self) -> bool:
        self.check_running()
        try:
            self.command("query-status")
        except OSError:
            return False
        return True

    def check_running(self) -> None:
        if not self.is_running():
            log = self._folder / "qemu.log"
            said = log.read_text().strip() if log.exists() else ""
            raise RigError(f"the rig in {self._folder} is not up. {said}".strip())

    def command(self, name: str, /, **arguments: Any) -> Any:
        """Runs one command of QEMU's machine protocol."""
        with connect_unix(self._folder / "monitor.sock", 60) as sock, sock.makefile() as lines:
            for request in (
                {"execute": "qmp_capabilities"},
                {"execute": name, "arguments": arguments, "id": name},
            ):
                sock.sendall(json.dumps(request).encode())
            for reply in map(json.loads, lines):
                if "error" in reply:
                    raise RigError(f"QEMU refused {name}: {reply['error']['desc']}")
                if reply.get("id") == name:
                    return reply["return"]
        raise ConnectionError(f"QEMU ended before it answered {name}")

    def wait_ended(self, timeout: float) -> None:
        wait_for(lambda: not self.is_running(), "the machine to power off", timeout, 0.05)
        for child in filter(None, (self._child, self._nudger)):
            child.wait()

    def kill(self) -> None:
        if self.is_running():
            os.kill(int(self._pid_file.read_text()), signal.SIGKILL)
        self.wait_ended(60)
