"""What the rig's modules share: its error, tools, waiting and Unix sockets."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]

T = TypeVar("T")


class RigError(Exception):
    """The rig cannot do what was asked. The message is meant for the user."""


def find_tool(name: str) -> str:
    folders = [str(ROOT / "build/tools/bin"), os.environ.get("PATH", ""), "/usr/sbin", "/sbin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if not path:
        raise RigError(f"{name} is not installed; `make up` installs it")
    return path


def run_tool(name: str, *arguments: str | Path) -> str:
    done = subprocess.run(
        [find_tool(name), *arguments], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RigError(f"{name} failed: {done.stderr.strip()}")
    return done.stdout


def wait_for(
    condition: Callable[[], T | None], what: str, timeout: float = 120, interval: float = 0.2
) -> T:
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)
    return value


def connect_unix(path: Path, timeout: float) -> socket.socket:
    """Connects through the folder's descriptor, as a socket's path may not exceed 107 bytes."""
    folder = os.open(path.parent, os.O_PATH)
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.settimeout(timeout)
        sock.connect(f"/proc/self/fd/{folder}/{path.name}")
    except OSError:
        sock.close()
        raise
    finally:
        os.close(folder)
    return sock


def relay(one: socket.socket, other: socket.socket) -> None:
    """Copies both ways, with half-closes, until both have ended."""

    def copy(source: socket.socket, sink: socket.socket) -> None:
        how = socket.SHUT_RDWR
        with contextlib.suppress(OSError):
            if sink.family != socket.AF_UNIX:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                sink.sendall(data)
            how = socket.SHUT_WR
        with contextlib.suppress(OSError):
            sink.shutdown(how)

    back = threading.Thread(target=copy, args=(other, one), daemon=True)
    back.start()
    copy(one, other)
    back.join()
