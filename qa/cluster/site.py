"""A site for several appliances: one switch, in a network namespace with no way out, and its S3.

    node 1 ─┐
    node 2 ─┼─ switch ── SERVER: S3, and a site's etcd
    node 3 ─┘

Tests reach each node's API at a port of 127.0.0.1, as they do a rig's. It needs root.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import json
import os
import re
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from rig.lab import Lab
from rig.support import find_tool, relay, run_tool, wait_for

SERVER = "198.51.100.1"
SERVER_MAC = "02:00:00:00:00:01"
S3_PORT = 8333
S3_URL = f"http://{SERVER}:{S3_PORT}"
BUCKET = "redoubt"
S3_KEY_ID, S3_SECRET = "tester", "a-secret-of-no-worth"
CLONE_NEWNET = 0x40000000
TUNSETIFF, TAP_WITH_NO_HEADER = 0x400454CA, 0x1002

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def returning() -> Iterator[None]:
    """This thread comes back to its own network afterwards."""
    with open("/proc/thread-self/ns/net") as home:
        try:
            yield
        finally:
            checked(libc.setns(home.fileno(), CLONE_NEWNET))


class Network:
    """A network namespace, which lasts until it is closed and nothing is left in it."""

    def __init__(self) -> None:
        with returning():
            checked(libc.unshare(CLONE_NEWNET))
            self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"
        self.ip("link set lo up")

    def close(self) -> None:
        os.close(self._fd)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        with returning():
            checked(libc.setns(self._fd, CLONE_NEWNET))
            yield

    def ip(self, *commands: str) -> None:
        with self.entered():
            for command in commands:
                run_tool("ip", *command.split())

    def connect(self, address: str, port: int) -> socket.socket:
        with self.entered():
            sock = socket.create_connection((address, port), 5)
        sock.settimeout(None)
        return sock

    def start(self, *words: str | Path, log: Path, **options) -> subprocess.Popen:
        """It ends with this process at the latest."""
        with self.entered(), log.open("a") as out:
            tied = [find_tool("setpriv"), "--pdeathsig", "KILL", *words]
            return subprocess.Popen(tied, stdout=out, stderr=out, **options)


class Site(Network):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._s3: subprocess.Popen | None = None
        self.ip(
            *(f"link add {name} address {SERVER_MAC} type bridge" for name in ("switch", "annex")),
            f"address add {SERVER}/24 dev switch",
            "link set switch up",
            "link set annex up",
        )

    def close(self) -> None:
        self.stop_s3()
        super().close()

    def start_s3(self, *options: str) -> None:
        store = self.folder / "s3"
        store.mkdir(exist_ok=True)
        credentials = [{"accessKey": S3_KEY_ID, "secretKey": S3_SECRET}]
        identity = {"name": "tester", "credentials": credentials, "actions": ["Admin"]}
        (store / "s3.json").write_text(json.dumps({"identities": [identity]}))
        own_tmp = 'mount -t tmpfs tmpfs /tmp && exec "$@"'  # it has sockets there, by fixed names
        self._s3 = self.start(
            *("unshare", "--mount", "sh", "-c", own_tmp, "sh"),
            *(find_tool("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-master.raftHashicorp"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=100"),
            *("-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"),
            *("-s3", "-s3.config=s3.json", f"-s3.ip.bind={SERVER}", "-s3.localSocket=s3.sock"),
            *options,
            log=self.folder / "s3.log",
            cwd=store,
        )
        wait_for(lambda: self.s3("GET", "") or self.s3("PUT", "") is not None, "S3 to start", 60)
        with self.entered():  # or its first object waits for a quarter of a minute
            grow = f"http://127.0.0.1:9333/vol/grow?collection={BUCKET}&count=4"
            run_tool("curl", "-fsS", "--noproxy", "*", "--retry-all-errors", "--retry", "9", grow)

    def stop_s3(self) -> None:
        if self._s3:
            self._s3.kill()
            self._s3.wait()

    @contextlib.contextmanager
    def s3_away(self) -> Iterator[None]:
        """Connections to it are refused meanwhile."""
        rule = f"rule {{}} priority 1 to {SERVER} ipproto tcp dport {S3_PORT} prohibit"
        self.ip("rule add priority 2 table local", "rule del priority 0", rule.format("add"))
        try:
            yield
        finally:
            self.ip(rule.format("del"), "rule add priority 0 table local", "rule del priority 2")

    def s3(self, method: str, path: str, body: bytes = b"") -> bytes | None:
        """A request about the bucket. Gives None if it fails."""
        command = [find_tool("curl"), "-fsS", "--noproxy", "*", "-m", "20", "-X", method]
        command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"{S3_KEY_ID}:{S3_SECRET}"]
        command += ["-H", f"x-amz-content-sha256: {hashlib.sha256(body).hexdigest()}"]
        command += ["-H", "Content-Type: binary/octet-stream", "--data-binary", "@-"] * bool(body)
        with self.entered():
            done = subprocess.run(
                [*command, f"{S3_URL}/{BUCKET}{path}"], input=body, capture_output=True, check=False
            )
        return None if done.returncode else done.stdout

    def objects(self, cluster: str) -> dict[str, int]:
        """The length of each of a cluster's, by its path in the bucket."""
        listing = self.s3("GET", "?max-keys=10000").decode()
        found = re.findall(r"<Key>(.*?)</Key>.*?<Size>(\d+)</Size>", listing)
        return {f"/{key}": int(size) for key, size in found if cluster in key}


class Port(Lab):
    """One node's port of the switch, which stands in for its rig's lab."""

    def __init__(self, site: Site, number: int) -> None:
        super().__init__(site.folder)
        self.site = site
        self.name = f"port{number}"
        self.address = f"198.51.100.{10 + number}"
        self.mac = f"02:00:00:00:01:{number:02x}"
        self._listeners: list[socket.socket] = []

    def _carry(self, client: socket.socket, port: int) -> None:
        with client, contextlib.suppress(OSError), self.site.connect(self.address, port) as server:
            relay(client, server)

    def _serve(self, listener: socket.socket, port: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=self._carry, args=(client, port), daemon=True).start()

    def forward(self, forwards: Mapping[int, int]) -> None:
        for inner, outer in forwards.items():
            self._listeners.append(socket.create_server(("127.0.0.1", outer)))
            serving = (self._listeners[-1], inner)
            threading.Thread(target=self._serve, args=serving, daemon=True).start()

    def close(self) -> None:
        while self._listeners:
            with self._listeners.pop() as listener:
                listener.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def started(self, forwards: Mapping[int, int]) -> Iterator[tuple[int, int]]:
        with self.site.entered(), open("/dev/net/tun", "r+b", buffering=0) as tap:
            fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH", self.name.encode(), TAP_WITH_NO_HEADER))
            kept = os.dup(tap.fileno())
        self.site.ip(f"link set {self.name} master switch up")
        self.forward(forwards)
        try:
            yield kept, kept
        finally:
            os.close(kept)

    def attach(self) -> Network:
        """Gives a new network that is plugged in here, until `link del` of this port's name."""
        network = Network()
        self.site.ip(
            f"link add {self.name} type veth peer eth0 address {self.mac} netns {network.path}",
            f"link set {self.name} master switch up",
        )
        network.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up")
        return network

    def isolate(self, is_isolated: bool) -> None:
        """Isolated ports reach the server and the test, and not one another."""
        self.site.ip(
            f"link set {self.name} type bridge_slave isolated {'on' if is_isolated else 'off'}"
        )

    @contextlib.contextmanager
    def parted(self) -> Iterator[None]:
        """Meanwhile it reaches the server and the test, and the nodes that are not parted only
        one another. Frames between the two sides vanish."""
        route = f"route {{}} {self.address}/32 dev annex"
        self.site.ip(f"link set {self.name} master annex", route.format("add"))
        try:
            yield
        finally:
            self.site.ip(f"link set {self.name} master switch", route.format("del"))
