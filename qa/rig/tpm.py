"""A software TPM for one machine. Its state is a folder, and it ends when QEMU does."""

import contextlib
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from rig.support import find_tool


@contextlib.contextmanager
def started(state: Path) -> Iterator[int]:
    """Gives the descriptor that QEMU is to inherit."""
    state.mkdir(exist_ok=True)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run(
            [
                *(find_tool("setsid"), "--fork", find_tool("swtpm"), "socket", "--tpm2"),
                *("--terminate", "--tpmstate", f"dir={state}"),
                *("--ctrl", f"type=unixio,clientfd={theirs.fileno()}"),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            check=True,
        )
        yield ours.fileno()
