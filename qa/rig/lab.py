"""A network for the appliance alone: a TAP in a namespace that has no way out.

    appliance ── tap ── router, DHCP, SERVERS ── a link of 1280 bytes ── DISTANT

A keeper process holds the namespaces for as long as QEMU runs. It hands out sockets that belong
to them, so a test's servers run in the test's own process.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rig.support import ROOT, RigError, connect_unix, find_tool

ROUTER = "198.51.100.1"  # also the resolver that DHCP names
APPLIANCE = "198.51.100.2"
SERVERS = "203.0.113.0/24"  # the router's namespace answers at all of these
DISTANT_ROUTER = "192.0.2.101"
DISTANT = "192.0.2.102"
DISTANT_MTU = 1280
MESSAGE_MAX = 1 << 16


class LabError(RigError):
    """This machine cannot make the lab."""


class Lab:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextlib.contextmanager
    def started(self, forwards: Mapping[int, int]) -> Iterator[tuple[int, int]]:
        """Gives the TAP, and a descriptor that keeps the lab alive for as long as it is open.

        `forwards` has the port on 127.0.0.1 that leads to each of the appliance's.
        """
        log_file = self._folder / "lab.log"
        with contextlib.ExitStack() as held:
            ours, theirs = map(held.enter_context, socket.socketpair())
            listeners = {
                inner: held.enter_context(socket.create_server(("127.0.0.1", outer))).fileno()
                for inner, outer in forwards.items()
            }
            as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
            subprocess.run(
                [
                    *(find_tool("setsid"), "--fork", find_tool("unshare"), *as_root, "--net"),
                    *(sys.executable, "-m", "rig.lab_keeper", json.dumps(list(listeners.items()))),
                ],
                cwd=self._folder,
                env={**os.environ, "PYTHONPATH": str(ROOT / "qa")},
                stdin=theirs.fileno(),
                stdout=held.enter_context(log_file.open("w")),
                stderr=subprocess.STDOUT,
                pass_fds=list(listeners.values()),
                check=True,
            )
            theirs.close()
            ours.settimeout(120)
            if not (taps := socket.recv_fds(ours, 1, 1)[1]):
                raise LabError(
                    "the lab's network needs /dev/net/tun, and root or user namespaces: "
                    + log_file.read_text().strip()
                )
            held.callback(os.close, taps[0])
            yield taps[0], ours.fileno()

    def _ask(self, **request: Any) -> tuple[str, list[int]]:
        with connect_unix(self._folder / "lab.sock", 60) as keeper:
            keeper.sendall(json.dumps(request).encode())
            message, descriptors, _, _ = socket.recv_fds(keeper, MESSAGE_MAX, 1)
        reply = json.loads(message)
        if "error" in reply:
            raise RigError(f"in the lab: {reply['error']}")
        return reply["output"], descriptors

    def is_up(self) -> bool:
        try:
            self.run("true")
        except OSError:
            return False
        return True

    def run(self, script: str, *, distant: bool = False) -> str:
        """Runs a shell script in the router's namespace, or in the distant server's."""
        return self._ask(script=script, distant=distant)[0]

    def bind(self, address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket of the lab's host that has this address."""
        _, descriptors = self._ask(bind=[address, port], kind=kind, distant=address == DISTANT)
        return socket.socket(fileno=descriptors[0])
