"""One run of a kernel's process, and the sockets that lead to it."""

import contextlib
import json
import os
import shutil
import signal
import socket
import string
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import zmq

from . import sandbox, wire
from .kernelspecs import KernelSpec
from .wire import Json

RUN_DIR = Path("/run/interpreter")
LOG_TAIL = 2000
LOG_MAX = 1 << 20
# Beyond this our kernels wait for the reader. Others drop output.
QUEUED_MESSAGES_MAX = 10_000


def free_ports() -> list[int]:
    with contextlib.ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in wire.CHANNELS
        ]
        return [listener.getsockname()[1] for listener in listeners]


def plan_connection(spec: KernelSpec, folder: Path) -> Json:
    """Not every kernel can use Unix sockets, which are cheaper."""
    ports = range(1, len(wire.CHANNELS) + 1) if spec.is_ours else free_ports()
    return {
        "transport": "ipc" if spec.is_ours else "tcp",
        "ip": f"{folder}/socket" if spec.is_ours else "127.0.0.1",
        "key": os.urandom(32).hex(),
        "signature_scheme": "hmac-sha256",
        "kernel_name": spec.name,
        **{f"{channel}_port": port for channel, port in zip(wire.CHANNELS, ports, strict=True)},
    }


class Kernel:
    """Any thread may kill() it. The rest is for the thread that has its context's turn."""

    def __init__(self, spec: KernelSpec, cwd: str) -> None:
        self.spec = spec
        self.variables = sandbox.variables()
        self.identity = sandbox.identity()
        self.has_answered = False
        self.killed_because = ""
        self.folder = Path(tempfile.mkdtemp(dir=RUN_DIR))
        connection = plan_connection(spec, self.folder)
        try:
            self.process = self.launch(connection, cwd)
        except OSError:
            shutil.rmtree(self.folder)
            raise
        self.exit_fd = os.pidfd_open(self.process.pid)
        self.session = wire.Session(connection["key"])
        self.shell = self.connect(zmq.DEALER, wire.address(connection, "shell"))
        self.control = self.connect(zmq.DEALER, wire.address(connection, "control"))
        self.iopub = self.connect(zmq.SUB, wire.address(connection, "iopub"))
        self.iopub.subscribe(b"")

    def launch(self, connection: Json, cwd: str) -> subprocess.Popen[bytes]:
        file = self.folder / "connection.json"
        file.write_text(json.dumps(connection))
        argv = [
            word.replace("{connection_file}", str(file)).replace(
                "{resource_dir}", str(self.spec.folder)
            )
            for word in self.spec.argv
        ]
        own = {
            name: string.Template(value).safe_substitute(self.variables)
            for name, value in self.spec.env.items()
        }
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                argv,
                cwd=cwd,
                env=self.variables | own,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    def connect(self, kind: int, address: str) -> Any:
        channel = zmq.Context.instance().socket(kind)
        channel.linger = 0
        is_bridged = self.spec.is_ours and self.spec.language != "python"
        channel.rcvhwm = wire.BRIDGED_MESSAGES_MAX if is_bridged else QUEUED_MESSAGES_MAX
        channel.connect(address)
        return channel

    def ending(self) -> str | None:
        """How it ended, if it has. It is not reaped, so its group's id stays its own."""
        info = os.waitid(os.P_PIDFD, self.exit_fd, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if info is None:
            return None
        if self.killed_because:
            return self.killed_because
        if info.si_code == os.CLD_EXITED:
            return f"exited with status {info.si_status}"
        hint = ", as happens when memory runs out" if info.si_status == signal.SIGKILL else ""
        return f"was ended by signal {info.si_status} ({signal.strsignal(info.si_status)}){hint}"

    def log_tail(self) -> str:
        with contextlib.suppress(OSError), open(self.folder / "log", "rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL))
            return log.read().decode(errors="replace")
        return ""

    def trim_log(self) -> None:
        """ipykernel copies there all that its children write to their standard error."""
        with contextlib.suppress(OSError):
            if (self.folder / "log").stat().st_size > LOG_MAX:
                os.truncate(self.folder / "log", 0)

    def signal_group(self, number: int) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def interrupt(self) -> None:
        if self.spec.interrupts_by_message:
            self.session.send(self.control, "interrupt_request", {})
        else:
            self.signal_group(signal.SIGINT)

    def kill(self, because: str) -> None:
        self.killed_because = because
        self.signal_group(signal.SIGKILL)

    def close(self) -> None:
        self.signal_group(signal.SIGKILL)
        self.process.wait()
        os.close(self.exit_fd)
        for channel in (self.shell, self.control, self.iopub):
            channel.close()
        shutil.rmtree(self.folder, ignore_errors=True)
