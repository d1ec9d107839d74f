"""Changes to all that the appliance promises to keep, and what it has acknowledged of them.

Each account is one stored thing, whose value only ever rises. After a fault it must have the last
value that was acknowledged, or one that was asked for since.
"""

import contextlib
import http.client
import random
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
from e2b import Sandbox

from formats.archives import STORED
from functional.support import OWN, PATIENCE_S, http_client, new_key, unique
from rig import Rig, wait_for
from snapshots.export_file import Export
from templates import images
from templates.registries import OPEN, Registries

HOUR_S = 3600


class UnacknowledgedError(Exception):
    """The appliance said that it could not, or said nothing."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """One team's calls, with none of the SDKs' retries."""

    def __init__(self, rig: Rig) -> None:
        self.rig, name = rig, unique("team")
        assert rig.request("POST", f"{OWN}/teams", {"name": name})[0] == 201
        self.key = new_key(rig, name, "administrator")["key"]
        self.refusals: list[str] = []
        self.running: set[str] = set()  # acknowledged, and not yet asked to pause or end

    def send(self, method: str, path: str, headers=None, **options) -> httpx.Response:
        try:
            with http_client(self.rig) as client:
                headers = headers or {"X-API-Key": self.key}
                reply = client.request(method, path, headers=headers, **options)
        except (httpx.TransportError, http.client.HTTPException, OSError) as error:
            self.refusals.append(repr(error))
            raise UnacknowledgedError(f"{method} {path}: {error!r}") from error
        if not reply.is_success:
            assert reply.json()["message"], "a refusal names its cause"
            self.refusals.append(reply.text)
            raise UnacknowledgedError(f"{method} {path}: {reply.text}", reply.status_code)
        return reply

    def call(self, method: str, path: str, json=None):
        reply = self.send(method, path, json=json)
        return reply.json() if reply.content else None

    def create(self, template: str = "base", **more) -> dict:
        body = {"templateID": template, "timeout": HOUR_S, **more}
        made = self.call("POST", "/v2/sandboxes", body)
        self.running.add(made["sandboxID"])
        return made

    def stop(self, method: str, sandbox_id: str, verb: str = "", json=None) -> None:
        """Pauses or ends a sandbox, which must have lasted until then."""
        try:
            self.call(method, f"/sandboxes/{sandbox_id}{verb}", json)
        except UnacknowledgedError as error:
            if error.status != 404:
                self.running.discard(sandbox_id)
            raise
        self.running.discard(sandbox_id)

    def lost(self) -> set[str]:
        return self.running - {each["sandboxID"] for each in self.call("GET", "/sandboxes")}

    def file(self, method: str, sandbox: dict, **options) -> str:
        """Reads or writes a file that is only in the guest's memory."""
        headers = {
            "E2b-Sandbox-Id": sandbox["sandboxID"],
            "X-Access-Token": sandbox["envdAccessToken"],
            "Content-Type": "application/octet-stream",
        }
        return self.send(method, "/files?path=/dev/shm/value", headers, **options).text

    def kill_running(self, but=()) -> None:
        for listed in self.call("GET", "/sandboxes"):
            if listed["sandboxID"] not in but:
                self.call("DELETE", f"/sandboxes/{listed['sandboxID']}")
        self.running.clear()


class Account:
    def __init__(self, client: Client) -> None:
        self.client, self.acknowledged, self.asked, self.changes = client, 0, 0, 0
        self._changed = threading.Event()

    def write(self, value: int) -> None:
        raise NotImplementedError

    def read(self) -> int:
        raise NotImplementedError

    def tidy(self) -> None:
        """Deletes what only older values need."""

    def advance(self) -> None:
        self.asked += 1
        self.write(self.asked)
        self.acknowledged = self.asked
        self.changes += 1
        self._changed.set()
        self.tidy()

    def await_change(self) -> None:
        """Returns just as another thread's next change is acknowledged."""
        self._changed.clear()
        assert self._changed.wait(10 * PATIENCE_S), type(self).__name__

    def check(self) -> None:
        found = self.read()
        assert self.acknowledged <= found <= self.asked, type(self).__name__
        self.acknowledged = found  # what has once been seen may not go either


class Policy(Account):
    def write(self, value):
        self.client.call("PUT", f"{OWN}/policy", {"allow": [{"host": f"{value}.value.test"}]})

    def read(self):
        return int(self.client.call("GET", f"{OWN}/policy")["allow"][0]["host"].split(".")[0])


class Secret(Account):
    def write(self, value):
        body = {"value": "x", "metadata": {"value": str(value)}}
        if value == 1:
            self.client.call("POST", "/secrets", {"name": "kept", **body})
        else:
            self.client.call("POST", "/secrets/kept", body)

    def read(self):
        return int(self.client.call("GET", "/secrets/kept")["metadata"]["value"])


class Keys(Account):
    """A key that was revoked must stay so, too."""

    def __init__(self, client):
        super().__init__(client)
        self.working, self.revoked = [], []

    def write(self, value):
        self.working.append(self.client.call("POST", f"{OWN}/keys", {"name": f"value-{value}"}))

    def tidy(self):
        if len(self.working) > 1:
            old = self.working.pop(0)
            self.client.call("DELETE", f"{OWN}/keys/{old['keyID']}")
            self.revoked = [*self.revoked[-2:], old]

    def read(self):
        def whoami(key):
            return self.client.rig.request("GET", f"{OWN}/whoami", key=key["key"])

        assert [whoami(key)[0] for key in self.revoked] == [401] * len(self.revoked)
        status, newest = whoami(self.working[-1])
        assert status == 200, newest
        return int(newest["name"].removeprefix("value-"))


class VolumeFile(Account):
    """An upload replaces the file in one step, so it is never a mixture."""

    LINES = 20_000

    def __init__(self, client):
        super().__init__(client)
        volume = client.call("POST", "/volumes", {"name": "kept", "sizeMB": 64})
        self.path = f"/volumecontent/{volume['volumeID']}/file?path=/value"
        self.headers = {"Authorization": f"Bearer {volume['token']}"}

    def write(self, value):
        self.client.send("PUT", self.path, self.headers, content=f"{value}\n" * self.LINES)

    def read(self):
        lines = self.client.send("GET", self.path, self.headers).text.split()
        assert lines == lines[:1] * self.LINES
        return int(lines[0])


class Snapshot(Account):
    def write(self, value):
        sandbox = self.client.create()
        route = f"/sandboxes/{sandbox['sandboxID']}"
        self.client.file("POST", sandbox, content=str(value))
        self.client.call("POST", f"{route}/snapshots", {"name": "kept-snapshot"})
        self.client.stop("DELETE", sandbox["sandboxID"])

    def read(self):
        return int(self.client.file("GET", self.client.create("kept-snapshot")))


class Pause(Account):
    def paused(self) -> list[dict]:
        listed = self.client.call("GET", "/sandboxes?state=paused")
        return sorted(listed, key=lambda each: int(each["metadata"]["value"]))

    def write(self, value):
        sandbox = self.client.create(metadata={"value": str(value)})
        self.client.file("POST", sandbox, content=str(value))
        self.client.stop("POST", sandbox["sandboxID"], "/pause", {})

    def tidy(self):
        for old in self.paused()[:-1]:
            self.client.call("DELETE", f"/sandboxes/{old['sandboxID']}")

    def read(self):
        route = f"/sandboxes/{self.paused()[-1]['sandboxID']}/fork"
        (fork,) = self.client.call("POST", route, {"timeout": HOUR_S})
        return int(self.client.file("GET", fork["sandbox"]))


class Template(Account):
    def write(self, value):
        size = {"cpuCount": 1, "memoryMB": 256}
        made = self.client.call("POST", "/v3/templates", {"name": "kept-template", **size})
        route = f"/templates/{made['templateID']}/builds/{made['buildID']}"
        order = {"fromTemplate": "base", "steps": [{"type": "ENV", "args": ["VALUE", str(value)]}]}
        self.client.call("POST", f"/v2{route}", order)

        def has_ended():
            state = self.client.call("GET", f"{route}/status")
            return state if state["status"] in ("ready", "error") else None

        state = wait_for(has_ended, "a build", 5 * PATIENCE_S, 0.2)
        if state["status"] == "error":
            raise UnacknowledgedError(state["reason"]["message"])

    def read(self):
        options = {"api_key": self.client.key, "request_timeout": PATIENCE_S}
        sandbox = Sandbox.create("kept-template", **options)
        return int(sandbox.commands.run("echo $VALUE", timeout=PATIENCE_S).stdout)


class Image(Account):
    """Its file system is stored under its digest, which shows whether it is whole."""

    NAME = "kept-image"

    def store(self, image: images.Image) -> None:
        archive = images.oci_archive(image)
        self.client.send("POST", f"{OWN}/images?name={self.NAME}", content=archive)

    def write(self, value):
        layer = images.layer(images.file("noise", random.randbytes(1 << 18)))
        self.store(images.assemble(layer, Env=[f"VALUE={value}"]))

    def read(self):
        reply = self.client.send("GET", f"{OWN}/images/{quote(self.NAME, safe='')}")
        digest = reply.json()["root"].removeprefix("sha256:")
        assert self.client.rig.shell(f"sha256sum /data/imported/{digest}.ext4").startswith(digest)
        return int(re.search(r"VALUE\W+(\d+)", reply.text)[1])


class PulledImage(Image):
    NAME = f"{OPEN}/kept:1"

    def __init__(self, client, registries: Registries):
        super().__init__(client)
        self.registries = registries
        assert client.rig.request("PUT", f"{OWN}/registries/{OPEN}", {"plainHTTP": True})[0] == 200

    def store(self, image):
        self.registries.push("kept:1", image)
        self.client.call("POST", f"{OWN}/images/pull", {"reference": self.NAME})


class Import(Account):
    """An import never replaces a snapshot, so each has its value in its name."""

    EXPORT = STORED / "0.1.0/export"

    def values(self) -> list[int]:
        listed = self.client.send("GET", "/snapshots").text
        return sorted(set(map(int, re.findall(r"kept-import-(\d+)", listed))))

    def content(self, value: int) -> list:
        route = f"{OWN}/snapshots/kept-import-{value}/export"
        return Export.parse(self.client.send("GET", route).content).pieces

    def write(self, value):
        route = f"{OWN}/snapshots/import?name=kept-import-{value}"
        self.client.send("POST", route, content=self.EXPORT.read_bytes())
        if value == 1:
            self.first = self.content(value)

    def tidy(self):
        for old in self.values()[:-1]:
            self.client.call("DELETE", f"/templates/kept-import-{old}")

    def read(self):
        value = self.values()[-1]
        assert self.content(value) == self.first
        return value


KINDS = (Policy, Secret, Keys, VolumeFile, Snapshot, Pause, Template, Image, Import)


class Ledger:
    def __init__(self, rig: Rig, kinds: Iterable[Callable[[Client], Account]] = KINDS) -> None:
        self.client = Client(rig)
        self.accounts = [kind(self.client) for kind in kinds]
        self.advance()

    def advance(self) -> None:
        """Each account once, and each must be acknowledged."""
        for account in self.accounts:
            account.advance()

    def changes(self) -> int:
        return sum(account.changes for account in self.accounts)

    @contextlib.contextmanager
    def busy(self, rest_s: float = 0.1) -> Iterator[None]:
        """Keeps changing every account at once while the block runs, whatever fails."""
        done = threading.Event()

        def keep_changing(account: Account) -> None:
            while not done.is_set():
                try:
                    account.advance()
                    done.wait(random.uniform(0, 2 * rest_s))
                except UnacknowledgedError:
                    done.wait(1)

        with ThreadPoolExecutor(len(self.accounts)) as pool:
            workers = [pool.submit(keep_changing, account) for account in self.accounts]
            try:
                yield
            finally:
                done.set()
        for worker in workers:
            worker.result()

    def check(self, spare=()) -> None:
        """Ends the team's running sandboxes, but for those to spare."""
        for account in self.accounts:
            account.check()
        self.client.kill_running(spare)

    def close(self) -> None:
        """Deletes the team's sandboxes and volumes, which would tie it to their nodes."""
        for listed in self.client.call("GET", "/v2/sandboxes"):
            self.client.call("DELETE", f"/sandboxes/{listed['sandboxID']}")
        for listed in self.client.call("GET", "/volumes"):
            self.client.call("DELETE", f"/volumes/{listed['volumeID']}")
