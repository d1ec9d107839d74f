"""Nodes of a site: whole appliances, and bare ones.

A bare node is the appliance's root with its own init, supervisor, api, cluster and etcd, each in
its real jail, as processes of this machine. It starts in a moment, and has no KVM. Its
supervisor has the sanitizers.
"""

import contextlib
import hashlib
import hmac
import http.client
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cluster.site import BUCKET, S3_KEY_ID, S3_SECRET, S3_URL, SERVER, Port, Site
from functional.support import OWN, PATIENCE_S, redoubt
from rig import Machine, Rig
from rig.appliance import CREDENTIALS, HOPELESS, TESTING_SETTINGS
from rig.support import ROOT, find_tool, run_tool, wait_for
from rig.volume import make_credentials, new_ca, shared_ca

CLUSTER = f"{OWN}/cluster"
RECOVERY_KEY = "000000-111111-222222-333333-444444-555555-666666-777777"


class Node(Rig):
    patience_s = 600

    def __init__(self, site: Site, number: int) -> None:
        super().__init__(site.folder / f"node{number}")
        self.site = site
        self.lab = self.link = Port(site, number)
        self.leg = {
            "management_interface": self.link.mac,
            "management_address": f"{self.link.address}/24",
            "management_gateway": SERVER,
        }
        self.id = ""
        if not self.key_file.exists():
            make_credentials(self.folder, shared_ca() if number == 1 else new_ca())
        self.own_key = self.key

    def boot(self, **machine: Any) -> None:
        if not self.volume.exists():
            self.configure({**TESTING_SETTINGS, **self.leg, "pool_size": "1"})
        usual = {"memory_mib": 3072, "lab": True, "mac": self.link.mac, "parcel_disk": True}
        self.start(Machine(**{**usual, **machine}))

    def cut_power(self) -> None:
        super().cut_power()
        self.link.close()

    def call(self, method: str, path: str, body: Any = None, key: str | None = None) -> Any:
        status, reply = self.request(method, path, body, key)
        assert status < 300, (status, reply)
        return reply

    def status(self) -> dict[str, Any]:
        """With no nodes while it does not answer."""
        with contextlib.suppress(OSError, http.client.HTTPException):
            status, reply = self.request("GET", CLUSTER, timeout=20)
            if status == 200:
                return reply
        return {"node": "", "cluster": None, "nodes": []}

    def sees(self, other: "Node") -> dict[str, Any]:
        return next((node for node in self.status()["nodes"] if node["id"] == other.id), {})

    def await_answer(self) -> None:
        def answer() -> str:
            assert not HOPELESS.search(self.console()), self.console()[-2000:]
            return self.status()["node"]

        self.id = wait_for(answer, f"{self.folder.name} to answer", self.patience_s)

    def await_member(self) -> None:
        def is_member() -> bool:
            nonlocal seen
            seen = self.status()
            return bool(seen["nodes"]) and "problem" not in seen["cluster"]

        seen = None
        try:
            wait_for(is_member, f"{self.folder.name} to be a member", self.patience_s)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {seen['cluster']}\n{self.console()[-3000:]}") from None

    def cli(self, *words: str | Path, **options: Any) -> subprocess.CompletedProcess:
        options.setdefault("timeout", max(self.patience_s, PATIENCE_S))
        return redoubt(*words, env={**os.environ, **self.env()}, **options)

    def run(self, *words: str | Path, **options: Any) -> str:
        done = self.cli(*words, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def describe(self) -> str:
        """Its view of the cluster, its last events and the end of its console."""
        told = []
        for words in (("cluster", "status"), ("audit", "ls", "--last", "30")) * self.is_up():
            try:
                done = self.cli(*words, timeout=30)
                told.append(done.stdout + done.stderr)
            except subprocess.TimeoutExpired as error:
                told.append(str(error))
        with contextlib.suppress(FileNotFoundError):
            told += self.console().splitlines()[-60:]
        return "\n".join(told)

    def found(self, *options: str | Path, wait: bool = False) -> None:
        s3 = ("--s3", S3_URL, "--bucket", BUCKET, "--access-key-id", S3_KEY_ID)
        self.run("cluster", "init", *s3, *options, *["--no-wait"] * (not wait), input=S3_SECRET)
        self.await_member()

    def join(self, member: "Node", *options: str, wait: bool = False) -> None:
        """Afterwards it goes by the member's CA and key."""
        token = member.run("cluster", "token")
        self.run("cluster", "join", *options, *["--no-wait"] * (not wait), input=token)
        for name in ("ca.pem", "admin.key"):
            shutil.copy(member.folder / name, self.folder)
        self.await_member()


def unpack_system(folder: Path) -> Path:
    """The appliance's root, with the two programs that are linked for bare nodes."""
    unpack = 'zstd -dc "$0" | cpio --quiet -idu -D "$1"'
    for archive in ("cache/host-base/root", "host/programs", "host/templates"):
        run_tool("bash", "-c", unpack, ROOT / f"build/{archive}.cpio.zst", folder)
    shutil.copy(ROOT / "build/cache/etcd/etcd.tar.gz", folder / "usr/lib/redoubt")
    shutil.copy(ROOT / "build/bare/init", folder)
    shutil.copy(ROOT / "build/bare/supervisor", folder / "usr/bin")
    for library in re.findall(r"/\S+", run_tool("ldd", ROOT / "build/bare/supervisor")):
        copy = folder / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)
    return folder


@contextlib.contextmanager
def cgroups_mounted(folder: Path) -> Iterator[Path]:
    """Gives a cgroup of this process's own, and afterwards removes all beneath it."""
    folder.mkdir()
    run_tool("mount", "-t", "cgroup2", "none", folder)
    own = folder / f"redoubt-test-{os.getpid()}"
    try:
        own.mkdir()
        yield own
        (own / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (own / "cgroup.events").read_text(), "the nodes to end")
        for path, _, _ in os.walk(own, topdown=False):
            os.rmdir(path)
    finally:
        run_tool("umount", folder)


class BareNode(Node):
    patience_s = 45

    def __init__(self, site: Site, number: int, system: Path, cgroups: Path) -> None:
        super().__init__(site, number)
        self.data = self.folder / "data"
        self._system, self._cgroups = system, cgroups
        self._process: subprocess.Popen | None = None
        for name in ("data/setup", "log", "root"):
            (self.folder / name).mkdir(parents=True)
        for name in CREDENTIALS:
            shutil.copy(self.folder / name, self.data / "setup")
        digits = RECOVERY_KEY.replace("-", "").encode()
        (self.data / "backup.key").write_bytes(
            hmac.digest(digits, b"Redoubt backup 1", hashlib.sha256)
        )
        (self.folder / "console.log").symlink_to("log/system.log")

    def boot(self, **_: Any) -> None:
        self._cgroup = self._cgroups / os.urandom(8).hex()
        self._cgroup.mkdir()
        network, link = self.link.attach(), self.link
        self._process = network.start(
            *("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self._cgroup),
            *(find_tool("unshare"), "--mount", "--cgroup", "--pid", "--kill-child"),
            *(Path(__file__).with_name("bare") / "enter", self.folder, self._system),
            log=self.folder / "enter.log",
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
        )
        network.close()
        link.forward(self._choose_ports())

    def console(self) -> str:
        """Less its complaints that its cgroups count no memory."""
        lines = []
        with contextlib.suppress(FileNotFoundError):  # init begins a new log as it starts
            lines = super().console().splitlines(keepends=True)
        return "".join(line for line in lines if "measure the load" not in line)

    def is_up(self) -> bool:
        return self._process is not None

    def cut_power(self) -> None:
        if self._process:
            self.site.ip(f"link del {self.link.name}")
            (self._cgroup / "cgroup.kill").write_text("1")
            self._process.wait()
            events = self._cgroup / "cgroup.events"
            wait_for(lambda: "populated 0" in events.read_text(), "the node to end", interval=0.02)
        self._process = None
        self.link.close()

    def pids(self, program: str) -> list[int]:
        found = []
        for procs in self._cgroup.rglob("cgroup.procs"):
            for pid in procs.read_text().split():
                with contextlib.suppress(OSError):
                    words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                    found += [int(pid)] * (Path(words[0]).name == program)
        return found

    def kill(self, program: str, how: int = signal.SIGKILL) -> None:
        [pid] = self.pids(program)
        os.kill(pid, how)


def await_etcd(nodes: Sequence[Node], count: int) -> None:
    """Until so many are members of etcd, and each of `nodes` says so and is in touch."""

    def has_settled() -> bool:
        views = [node.status() for node in nodes]
        return all(
            sum(each["etcd"] for each in view["nodes"]) == count
            and "problem" not in view["cluster"]
            for view in views
        )

    wait_for(has_settled, f"{count} members of etcd", nodes[0].patience_s)


def leader_of(nodes: Sequence[Node]) -> Node:
    def find() -> Node | None:
        return next((node for node in nodes if nodes[0].sees(node).get("leader")), None)

    return wait_for(find, "a leader")
