"""One appliance, with all of its state in one folder."""

import contextlib
import fcntl
import hashlib
import http.client
import json
import os
import re
import shlex
import shutil
import socket
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from rig import tpm
from rig.lab import Lab
from rig.machine import (
    DATA_SERIAL,
    HTTP_PORT,
    HTTPS_PORT,
    VARIABLES,
    Disk,
    Machine,
    can_nest,
    firmware_file,
    qemu_arguments,
    tpm_arguments,
)
from rig.qemu import Qemu
from rig.shell import run_script
from rig.support import ROOT, RigError, wait_for
from rig.volume import VolumeFormat, format_settings, make_credentials, make_volume

DOMAIN = "sandbox.localhost"
DEFAULT_SETTINGS = {
    "data_disk": DATA_SERIAL,
    "names": "127.0.0.1 localhost",
    "domain": DOMAIN,
    "interpreter": "no",  # warming it takes an emulated CPU for minutes
}
WITH_INTERPRETER: dict[str, str | None] = {"interpreter": None}
INTERPRETER = "code-interpreter-v1"
# What the test suites need beyond a user's rig.
TESTING_SETTINGS = {"rescue_shell": "ttyS1", "http_port": str(HTTP_PORT)}

CREDENTIALS = ("admin.key", "ca.pem", "ca.key")
HOPELESS = re.compile(r"Kernel panic.*|Redoubt has not started.*|KVM is not available.*")
PARCEL_SERIAL = "rig-parcel"
PARCEL_MAX = 256 << 20
SYSTEM_CAS = Path("/etc/ssl/certs/ca-certificates.crt")


def default_iso() -> Path:
    return Path(os.environ.get("REDOUBT_ISO") or ROOT / "build/redoubt.iso")


def claim_port(held: contextlib.ExitStack, preferred: int) -> int:
    sock = held.enter_context(socket.socket())
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        sock.bind(("127.0.0.1", preferred))
    except OSError:
        sock.bind(("127.0.0.1", 0))
    sock.listen()
    return int(sock.getsockname()[1])


class Rig:
    domain = DOMAIN

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).resolve()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.qemu = Qemu(self.folder)
        self.lab = Lab(self.folder)
        self.ca_file = self.folder / "ca.pem"
        self.key_file = self.folder / "admin.key"
        self.data_disk = self.folder / "data.img"
        self.volume = self.folder / "config.img"
        self.tpm_state = self.folder / "tpm"
        self.parcel = self.folder / "parcel.img"
        self.settings_file = self.folder / "config/redoubt.conf"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cut_power()

    def configure(
        self,
        settings: Mapping[str, str | None] | None = None,
        *,
        files: Mapping[str, bytes | None] | None = None,
        kind: VolumeFormat = "iso9660",
    ) -> None:
        """Makes the configuration volume that start() attaches.

        `settings` go over the defaults, and `files` replace the volume's own; None leaves one out.
        """
        if not self.key_file.exists():
            make_credentials(self.folder)
        content: dict[str, bytes | None] = {
            "redoubt.conf": format_settings({**DEFAULT_SETTINGS, **(settings or {})}).encode(),
            **{name: (self.folder / name).read_bytes() for name in CREDENTIALS},
            **(files or {}),
        }
        staging = self.settings_file.parent
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        for name, data in content.items():
            if data is not None:
                (staging / name).write_bytes(data)
        make_volume(self.volume, staging, kind)

    def start(self, machine: Machine | None = None, *, detach: bool = False) -> None:
        """Powers the machine on. A data disk from an earlier start is kept."""
        machine = machine or Machine()
        iso = machine.iso or default_iso()
        if not iso.is_file():
            raise RigError(f"there is no {iso}; `make` builds it")
        if self.is_up():
            raise RigError(f"the rig in {self.folder} is already up")
        disks = []
        if machine.data_disk_gib:
            if not self.data_disk.exists():
                with self.data_disk.open("wb") as disk:
                    disk.truncate(machine.data_disk_gib << 30)
            disks.append(Disk(self.data_disk, DATA_SERIAL))
        if self.volume.exists():
            disks.append(Disk(self.volume, read_only=True))
        disks += machine.disks
        if machine.parcel_disk:
            with self.parcel.open("wb") as disk:
                disk.truncate(PARCEL_MAX)
            disks.append(Disk(self.parcel, PARCEL_SERIAL, read_only=True))
        if machine.firmware != "bios" and not (self.folder / VARIABLES).exists():
            shutil.copyfile(firmware_file(machine, "VARS"), self.folder / VARIABLES)
        self._reset_console()
        ports = self._choose_ports()
        with contextlib.ExitStack() as held:
            inherited: list[int] = []
            if machine.lab:
                inherited += held.enter_context(
                    self.lab.started({} if machine.user_cards else ports)
                )
            arguments = qemu_arguments(
                machine, iso, disks, ports, inherited[0] if inherited else None
            )
            if machine.tpm:
                inherited.append(held.enter_context(tpm.started(self.tpm_state)))
                arguments += tpm_arguments(inherited[-1])
            # On the counted clock, timers fire on the processor's own thread.
            nudged = not (machine.icount or can_nest())
            self.qemu.start(arguments, detach, tuple(inherited), nudged)

    def _reset_console(self) -> None:
        """QEMU reads console.in and writes console.out, and makes neither."""
        for name in ("console.in", "console.out", "console.log"):
            (self.folder / name).unlink(missing_ok=True)
        os.mkfifo(self.folder / "console.in")
        (self.folder / "console.log").touch()
        (self.folder / "console.out").symlink_to("console.log")

    def _ports(self) -> dict[int, int]:
        """The port on 127.0.0.1 for each of the appliance's."""
        with contextlib.suppress(FileNotFoundError):
            return dict(json.loads((self.folder / "ports.json").read_text()))
        return {HTTPS_PORT: 0, HTTP_PORT: 0}

    def _choose_ports(self) -> dict[int, int]:
        """Keeps the last ones if they are free, so that a shell's variables stay right."""
        with contextlib.ExitStack() as held:
            ports = {inner: claim_port(held, outer) for inner, outer in self._ports().items()}
        (self.folder / "ports.json").write_text(json.dumps(list(ports.items())))
        return ports

    def is_up(self) -> bool:
        return self.qemu.is_running()

    def stop(self, timeout: float = 180) -> None:
        """Presses the power button until the machine is off: early in a boot nothing hears it."""

        def press() -> bool:
            with contextlib.suppress(OSError):
                self.qemu.command("system_powerdown")
                self.qemu.wait_ended(3)
            return not self.is_up()

        wait_for(press, "the machine to power off", timeout)

    def cut_power(self) -> None:
        self.qemu.kill()

    def console(self) -> str:
        """All that the serial console has shown since start()."""
        return (self.folder / "console.log").read_bytes().decode(errors="replace").replace("\r", "")

    def _timed_out(self, error: TimeoutError) -> TimeoutError:
        last_lines = "\n".join(self.console().splitlines()[-25:])
        return TimeoutError(f"{error}. The console ends:\n{last_lines}")

    def wait_console(
        self, pattern: str, timeout: float = 300, *, start: int = 0, whole_lines: bool = True
    ) -> re.Match[str]:
        """Finds `pattern` on the console, from the offset `start`."""

        def search() -> re.Match[str] | None:
            running = self.is_up()
            shown = self.console()[start:]
            match = re.search(pattern, shown.rpartition("\n")[0] if whole_lines else shown)
            if not match and not running:
                raise RigError(f"the machine stopped before it showed {pattern!r}")
            return match

        try:
            return wait_for(search, f"{pattern!r} on the console", timeout, 0.1)
        except TimeoutError as error:
            raise self._timed_out(error) from None

    def wait_ready(self, timeout: float = 600, *, start: int = 0) -> None:
        """Returns when a sandbox can be made. A failure before the offset `start` is past."""
        answer = "no answer"

        def is_ready() -> bool:
            nonlocal answer
            self.qemu.check_running()
            if hopeless := HOPELESS.search(self.console()[start:].rpartition("\n")[0]):
                raise RigError(f"{hopeless[0]} (see {self.folder}/console.log)")
            try:
                status, body = self.request("GET", "/health", timeout=3)
            except (OSError, http.client.HTTPException) as error:
                answer = str(error)
                return False
            answer = f"{status} {body}"
            return status == http.HTTPStatus.OK

        try:
            wait_for(is_ready, "the appliance to be ready", timeout, 0.5)
        except TimeoutError as error:
            raise self._timed_out(TimeoutError(f"{error}; /health gave: {answer}")) from None

    def shell(self, script: str, timeout: float = 60) -> str:
        """Runs a script as root and gives its output. It needs `rescue_shell = ttyS1`."""
        self.qemu.check_running()
        return run_script(self.folder, script, timeout)

    def put(self, path: str, content: bytes) -> None:
        """Writes a file in the appliance. It needs the rescue shell and `parcel_disk`."""
        if not self.parcel.exists():
            raise RigError(f"the rig in {self.folder} was not started for testing")
        if len(content) > PARCEL_MAX:
            raise RigError(f"{path} is larger than {PARCEL_MAX >> 20} MiB")
        with self.parcel.open("r+b") as disk:
            fcntl.flock(disk, fcntl.LOCK_EX)
            disk.write(content)
            disk.flush()
            arrived = self.shell(
                f"set -e; disk=/dev/$(grep -lx {PARCEL_SERIAL} /sys/block/*/serial | cut -d/ -f4)\n"
                "blockdev --flushbufs $disk\n"
                f"dd if=$disk bs=1M iflag=count_bytes count={len(content)} >{shlex.quote(path)}\n"
                f"sha256sum <{shlex.quote(path)}",
                timeout=300,
            )
        if arrived.split()[0] != hashlib.sha256(content).hexdigest():
            raise RigError(f"{path} arrived damaged")

    @property
    def port(self) -> int:
        return self._ports()[HTTPS_PORT]

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    @property
    def plain_url(self) -> str:
        """Answers only with `http_port = 80`."""
        return f"http://127.0.0.1:{self._ports()[HTTP_PORT]}"

    @property
    def key(self) -> str:
        return self.key_file.read_text().strip()

    def request(
        self, method: str, path: str, body: Any = None, key: str | None = None, timeout: float = 120
    ) -> tuple[int, Any]:
        """Gives the status and the parsed JSON, or None for an empty reply."""
        context = ssl.create_default_context(cafile=self.ca_file)
        headers = {"X-API-Key": self.key if key is None else key}
        if body is not None:
            headers["Content-Type"] = "application/json"
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=timeout, context=context
        )
        with contextlib.closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read() or "null")

    def _trust_bundle(self) -> Path:
        """The variables replace what other tools in the same shell trust: the system's CAs."""
        bundle = self.folder / "trust.pem"
        content = self.ca_file.read_bytes() + (
            SYSTEM_CAS.read_bytes() if SYSTEM_CAS.exists() else b""
        )
        if not bundle.exists() or bundle.read_bytes() != content:
            bundle.write_bytes(content)
        return bundle

    def env(self) -> dict[str, str]:
        """The variables that point the SDKs and the CLI at this appliance."""
        return {
            "E2B_API_URL": self.url,
            "E2B_SANDBOX_URL": self.url,
            "E2B_VOLUME_API_URL": self.url,
            "E2B_DOMAIN": self.domain,
            "E2B_API_KEY": self.key,
            "SSL_CERT_FILE": str(self._trust_bundle()),
            "NODE_EXTRA_CA_CERTS": str(self._trust_bundle()),
        }
