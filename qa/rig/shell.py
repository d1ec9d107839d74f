"""Runs scripts in the appliance's rescue shell, over its second serial port."""

import base64
import fcntl
import re
import secrets
import socket
import time
from pathlib import Path

from rig.support import RigError, connect_unix

GREETING_INTERVAL_S = 2


class ShellError(RigError):
    def __init__(self, status: int, stdout: str, stderr: str) -> None:
        super().__init__(f"the script exited with status {status}: {stderr or stdout}")
        self.status, self.stdout, self.stderr = status, stdout, stderr


def read_line(port: socket.socket, token: str, deadline: float) -> str:
    """Gives what stands between `token`[ and ]`token`."""
    received = bytearray()
    end = f"]{token}".encode()
    while end not in received[-(1 << 17) :]:
        port.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (more := port.recv(1 << 16)):
            raise RigError("the machine stopped while a script was running")
        received += more
    text = received.decode(errors="replace")
    return re.sub(rf"(?s).*{token}\[|\]{token}.*", "", text[text.rindex(f"{token}[") :])


def greet(port: socket.socket, deadline: float) -> None:
    """Repeats until a shell answers, as it may not have started. Also turns line editing off."""
    token = secrets.token_hex(8)
    while True:
        # The quotes keep an echo of the command from passing for its output.
        port.sendall(f"\nstty -echo; PS1= PS2=; echo {token}'[]'{token}\n".encode())
        try:
            read_line(port, token, min(deadline, time.monotonic() + GREETING_INTERVAL_S))
            return
        except TimeoutError:
            if time.monotonic() > deadline:
                raise TimeoutError("no rescue shell answers on ttyS1") from None


def wrap(script: str, token: str) -> str:
    """Base64 both ways, so that the terminal alters no byte and meets no long line."""
    stem = f"/run/rig-{token}"
    return (
        f"base64 -d >{stem}.sh <<.\n{base64.encodebytes(script.encode()).decode()}.\n"
        f"sh {stem}.sh </dev/null >{stem}.out 2>{stem}.err; "
        f'echo {token}"[$?,$(base64 -w0 {stem}.out),'
        f'$(base64 -w0 {stem}.err; rm {stem}.*)]"{token}\n'
    )


def run_script(folder: Path, script: str, timeout: float) -> str:
    token = secrets.token_hex(8)
    with (folder / "shell.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        deadline = time.monotonic() + timeout
        with connect_unix(folder / "shell.sock", timeout) as port:
            greet(port, deadline)
            port.settimeout(timeout)
            port.sendall(wrap(script, token).encode())
            try:
                status, *streams = read_line(port, token, deadline).split(",")
            except (TimeoutError, KeyboardInterrupt):
                port.sendall(b"\x03")
                raise
    stdout, stderr = (base64.b64decode(text).decode(errors="replace") for text in streams)
    if int(status):
        raise ShellError(int(status), stdout, stderr)
    return stdout
