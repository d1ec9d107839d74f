"""Carrying a snapshot in one file."""

import contextlib
import hashlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import struct
import subprocess
from dataclasses import dataclass
from http.client import HTTPSConnection
from pathlib import Path

import pytest
from e2b import Sandbox

from functional import host
from functional.support import (
    CLI,
    OWN,
    PATIENCE_S,
    http_client,
    new_key,
    output,
    redoubt,
    redoubt_ok,
    trust,
    unique,
)
from pointing import point_at
from rig import Machine, wait_for
from rig.appliance import CREDENTIALS, TESTING_SETTINGS
from snapshots.export_file import (
    DISK,
    FIRST_LAYER,
    IMAGE,
    MIB,
    STATE,
    Export,
    text_list,
    zstd,
)
from snapshots.guest import HOUR_S, NOTE, Guest
from snapshots.stored import flip_byte, saved_folders, watching_saved
from snapshots.support import details, snapshot_ids

pytestmark = pytest.mark.snapshots

IMPORT = f"{OWN}/snapshots/import"


@dataclass
class Origin:
    """A snapshot of the administrator's team, and its export."""

    name: str
    guest: Guest
    note: str
    hidden: list[str]  # what must not leave
    path: Path

    def parsed(self) -> Export:
        return Export.parse(self.path.read_bytes())

    def disk_only(self) -> Export:
        return self.parsed().without_memory()


@pytest.fixture(scope="module")
def origin(rig, tmp_path_factory):
    name, value, header = unique("crash"), secrets.token_hex(16), secrets.token_hex(16)
    path = tmp_path_factory.mktemp("export") / "crash.redoubt"
    token = redoubt_ok("secret", "set", name, "--host", "allowed.test", input=value).strip()
    network = {
        "allow_out": ["allowed.test"],
        "deny_out": ["0.0.0.0/0"],
        "rules": {"allowed.test": [{"transform": {"headers": {"X-Key": header}}}]},
    }
    with http_client(rig) as http:
        envs = {"MODE": "replay", "TOKEN": token}
        with Sandbox.create(timeout=HOUR_S, envs=envs, network=network) as sandbox:
            guest = Guest(rig, http, sandbox).start_witness()
            note = guest.remember()
            access_token = details(rig, sandbox)["envdAccessToken"]
            sandbox.create_snapshot(name=name)
        redoubt_ok("export", name, path)
        yield Origin(name, guest, note, [value, header, access_token, rig.key], path)
    Sandbox.delete_snapshot(name)
    redoubt_ok("secret", "rm", name)


@pytest.fixture
def leaves_nothing(rig, origin, owner):
    before = saved_folders(rig)
    yield
    wait_for(lambda: saved_folders(rig) <= before, "its files to go", PATIENCE_S)
    assert (snapshot_ids(), host.pids(rig, "bundle")) == ([], set())


def upload(rig, key, content, name=""):
    with http_client(rig, "2") as http:
        headers = {"X-API-Key": key}
        reply = http.post(IMPORT, params={"name": name}, content=bytes(content), headers=headers)
    return reply.status_code, reply.json()


def assert_refused(answer, status, cause):
    assert answer[0] == status and re.search(cause, answer[1]["message"]), answer


def test_another_team_replays_it_under_its_own_secrets(rig, origin, owner):
    assert origin.path.stat().st_mode & 0o777 == 0o600
    assert os.listdir(origin.path.parent) == [origin.path.name]
    rig.shell("echo 5 >/proc/$(pidof api)/clear_refs")
    before_mib = host.memory_mib(rig, "api", "VmHWM")
    with watching_saved(rig) as added:
        assert redoubt_ok("import", origin.path) == f"{origin.name}:default\n"
    assert origin.path.stat().st_size > 6 * MIB
    assert host.memory_mib(rig, "api", "VmHWM") - before_mib < 4

    (listed,) = json.loads(redoubt_ok("snapshot", "ls", "--json"))
    assert listed["memory"] and listed["diskSynced"] and "sandboxID" not in listed
    used_mib = int(rig.shell(f"du -sm {added[0]}").split()[0])
    assert used_mib <= listed["storedMB"] + 1 < listed["memoryMB"]

    replay = origin.guest.spawn(origin.name)
    assert replay.recall() == origin.note
    assert output(replay.sandbox, "echo $MODE ${TOKEN-unset}") == "replay unset\n"
    network = replay.details()["network"]
    assert (network["allowOut"], network["denyOut"]) == (["allowed.test"], ["0.0.0.0/0"])
    assert not network.get("rules")

    again = redoubt("import", origin.path)
    assert again.returncode == 1 and "exists: delete it, or import under" in again.stderr


def test_no_credential_is_in_the_file(origin):
    export = origin.parsed()
    everything = export.content() + export.env + export.network
    assert origin.note.encode() in everything
    assert [each for each in origin.hidden if each.encode() in everything] == []
    assert export.env == text_list("MODE=replay")
    assert export.lens[IMAGE] == 0


def test_a_foreign_file_boots_from_its_disk_and_cannot_ask_for_a_secret(origin, owner, tmp_path):
    token = redoubt_ok("secret", "set", "prize", "--host", "allowed.test", input="dummy").strip()
    export = origin.parsed()
    export.env = text_list(f"TOKEN={token}", "MODE=forged")
    vendor = re.search(b"Auth|Genu", export.file(STATE))[0]
    (tmp_path / "foreign").write_bytes(bytes(export.patch(STATE, vendor, b"Cyri")))
    done = redoubt("import", tmp_path / "foreign", "--name", "Foreign")
    assert (done.returncode, done.stdout) == (0, "foreign:default\n"), done.stderr
    assert "will start from its disk: this processor is from another vendor" in done.stderr
    assert json.loads(redoubt_ok("snapshot", "ls", "--json"))[0]["memory"] is False
    sandbox = Sandbox.create("foreign")
    assert sandbox.files.read(NOTE) == origin.note
    told = output(sandbox, "echo $MODE ${TOKEN-unset}; ps -eo comm=")
    assert told.startswith("forged unset\n") and "python3" not in told


def test_a_bad_file_is_refused_with_the_cause(rig, origin, leaves_nothing):
    whole = redoubt_ok("export", "--disk-only", origin.name, "-", text=False, env=rig.env())
    assert Export.parse(whole) == origin.disk_only()
    middle = len(whole) // 2
    for content, cause in [
        (b"", "not a Redoubt export"),
        (b"PK\3\4" + bytes(64 * MIB), "not a Redoubt export"),
        (whole[:middle], f"cut short: it ends after {middle} bytes"),
        (whole[:-40], "cut short"),
        (whole[:-41] + bytes([whole[-41] ^ 1]) + whole[-40:], "does not match its checksum"),
        (whole[:8] + struct.pack("<I", 2) + whole[12:], "version 2, from a later Redoubt"),
        (whole + whole, "goes on after its end"),
    ]:
        done = redoubt("import", "-", input=content, text=False)
        assert (done.returncode, done.stdout) == (1, b"")
        assert cause in done.stderr.decode()


def test_sound_checksums_do_not_excuse_what_they_cover(rig, origin, owner, leaves_nothing):
    escaping = origin.disk_only()
    escaping.image = "../saved/" + "a" * 55
    assert_refused(upload(rig, owner.key, escaping), 400, "impossible digest")
    assert_refused(upload(rig, owner.key, origin.disk_only(), "base"), 409, "built-in")

    small = origin.parsed()
    small.pieces = [piece for piece in small.pieces if piece[0] == STATE]
    small.lens[FIRST_LAYER:] = [4096]
    header = b"RDMEMORY" + struct.pack("<IIQ", 1, 1, small.memory_mib * MIB)
    small.pieces.append((FIRST_LAYER, 0, zstd(header + struct.pack("<II", 0xFFFFFFFF, 2))))
    assert_refused(upload(rig, owner.key, small), 400, "damaged: .* malformed extent")
    small.pieces[-1] = (FIRST_LAYER, 0, zstd(header[:12] + bytes(4) + header[16:]))
    small.lens[STATE] += 1
    assert_refused(upload(rig, owner.key, small), 400, "damaged: the saved state is malformed")


def test_a_small_file_that_swells_stops_at_the_quota(rig, origin, owner, leaves_nothing):
    assert rig.request("PATCH", f"{OWN}/teams/{owner.name}", {"quota": {"diskMB": 16}})[0] == 200
    bomb, ones = origin.disk_only(), zstd(b"\1" * MIB)
    bomb.pieces = [(DISK, at * MIB, ones) for at in range(bomb.disk_mib)]
    assert_refused(upload(rig, owner.key, bomb), 429, "16 MiB that are left of the team's quota")


def test_an_imported_image_is_its_snapshots_alone(rig, origin, owner):
    images = rig.shell("ls -li /data/images")
    export = origin.disk_only().with_image(b"root" * (MIB // 2))
    status, made = upload(rig, owner.key, export, "own")
    assert status == 201 and made["storedMB"] > 2, made
    back = Export.parse(redoubt_ok("export", "own", "-", text=False))
    assert hashlib.sha256(back.file(IMAGE)).hexdigest() == back.image == export.image

    borrower = origin.disk_only()
    borrower.image = export.image
    cause = f"needs the root image {export.image[:12]}.*--with-image"
    assert_refused(upload(rig, rig.key, borrower, "borrower"), 409, cause)
    export.image = origin.parsed().image
    assert_refused(upload(rig, owner.key, export, "poison"), 400, "does not match its digest")
    assert rig.shell("ls -li /data/images") == images


def test_only_a_member_of_the_team_exports_and_only_what_is_whole(rig, origin, owner, tmp_path):
    with watching_saved(rig) as added:
        assert upload(rig, owner.key, origin.disk_only(), "mine")[0] == 201
    reader = new_key(rig, owner.name, "read-only")["key"]
    route = f"{OWN}/snapshots/mine/export"
    assert_refused(rig.request("GET", route, key=reader), 403, "member")
    assert_refused(upload(rig, reader, b""), 403, "member")
    assert_refused(rig.request("GET", route), 404, "not found")
    assert_refused(rig.request("GET", f"{route}?image=1", key=owner.key), 400, "true or false")
    assert_refused(rig.request("GET", f"{route}?imge=true", key=owner.key), 400, "imge")

    flip_byte(rig, f"{added[0]}/disk")
    (tmp_path / "kept").write_text("earlier")
    done = redoubt("export", "mine", tmp_path / "kept")
    assert done.returncode == 1 and "snapshot mine:default: it is damaged" in done.stderr
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "earlier")]


@contextlib.contextmanager
def connected(rig):
    connection = HTTPSConnection("127.0.0.1", rig.port, timeout=PATIENCE_S, context=trust(rig))
    with contextlib.closing(connection):
        yield connection
    wait_for(lambda: not host.pids(rig, "bundle"), "its bundle to end", PATIENCE_S)


def test_an_import_is_jailed_and_ends_with_its_client(rig, origin, owner, leaves_nothing):
    content, before = bytes(origin.disk_only()), saved_folders(rig)
    with connected(rig) as connection:
        headers = {"X-API-Key": owner.key, "Content-Length": str(len(content))}
        connection.request("POST", IMPORT, content[:-1], headers)
        wait_for(lambda: saved_folders(rig) - before, "the import to begin", PATIENCE_S)
        (pid,) = host.pids(rig, "bundle")
        status = rig.shell(f"cat /proc/{pid}/status")
        for line in (r"Uid:\s+20\d\s", r"Seccomp:\s+2", r"CapEff:\s+0+$", r"NoNewPrivs:\s+1"):
            assert re.search(line, status, re.MULTILINE), status
        assert "/data" not in rig.shell(f"ls -l /proc/{pid}/fd /proc/{pid}/root/")
        assert_refused(upload(rig, owner.key, content, "second"), 429, "one at a time")


def test_room_that_is_taken_during_an_import_is_not_used_twice(rig, origin, owner, leaves_nothing):
    content, before = bytes(origin.disk_only().with_image(b"root" * MIB)), saved_folders(rig)
    with connected(rig) as connection:
        headers = {"X-API-Key": owner.key, "Content-Length": str(len(content))}
        connection.request("POST", IMPORT, content[:-1], headers)
        wait_for(lambda: saved_folders(rig) - before, "the import to begin", PATIENCE_S)
        assert rig.request("PATCH", f"{OWN}/teams/{owner.name}", {"quota": {"diskMB": 2}})[0] == 200
        connection.send(content[-1:])
        reply = connection.getresponse()
        assert_refused((reply.status, json.load(reply)), 429, "2 MiB that are left")


def test_a_new_supervisor_clears_away_half_an_import(rig, origin, owner, leaves_nothing):
    content, before = bytes(origin.disk_only()), saved_folders(rig)
    with connected(rig) as connection:
        headers = {"X-API-Key": owner.key, "Content-Length": str(len(content))}
        connection.request("POST", IMPORT, content[:-1], headers)
        wait_for(lambda: saved_folders(rig) - before, "the import to begin", PATIENCE_S)
        host.crash(rig, "supervisor")
        assert connection.getresponse().status == 503
    assert upload(rig, owner.key, content, "again")[0] == 201
    assert Sandbox.delete_snapshot("again") is True


def test_an_export_ends_with_its_client(rig, origin):
    with connected(rig) as connection:
        route = f"{OWN}/snapshots/{origin.name}/export?image=true"
        connection.request("GET", route, headers={"X-API-Key": rig.key})
        with connection.getresponse() as reply:
            assert reply.read(8) == b"RDEXPORT"
            assert host.pids(rig, "bundle")


def test_an_export_that_fails_part_way_never_looks_whole(rig, origin):
    command = [CLI, "export", "--with-image", origin.name, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        assert running.stdout.read(8) == b"RDEXPORT"
        (pid,) = host.pids(rig, "bundle")
        rig.shell(f"kill -9 {pid}")
        _, complaint = running.communicate(timeout=PATIENCE_S)
    assert running.returncode == 1 and b"before the reply ended" in complaint


@pytest.mark.parametrize("is_interrupted", [False, True], ids=["cut", "interrupted"])
def test_the_cli_leaves_no_part_of_a_file(tmp_path, is_interrupted):
    """The server is a local stand-in, which stops in the middle."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        env = {"E2B_API_URL": f"http://127.0.0.1:{server.getsockname()[1]}", "E2B_API_KEY": "key"}
        running = subprocess.Popen([CLI, "export", "any", tmp_path / "file"], env=env)
        with server.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n")
            (partial,) = tmp_path.iterdir()
            wait_for(lambda: partial.read_text() == "part", "the part to be written", PATIENCE_S)
            assert partial.name != "file"
            if is_interrupted:
                running.terminate()
                running.wait(PATIENCE_S)
    assert running.wait(PATIENCE_S) == (-signal.SIGTERM if is_interrupted else 1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.soak
def test_a_second_appliance_replays_it_with_an_image_that_it_lacks(
    rig, private_rig, monkeypatch, tmp_path
):
    for name in CREDENTIALS:  # the SDK reads its CA only once in a process
        shutil.copy(rig.folder / name, private_rig.folder)
    rig, path = private_rig, tmp_path / "crash.redoubt"

    def boot():
        rig.start(Machine())
        rig.wait_ready()
        point_at(rig, monkeypatch)

    rig.configure(TESTING_SETTINGS)
    boot()
    with http_client(rig) as http:
        first = Guest(rig, http, Sandbox.create(timeout=HOUR_S)).start_witness()
        note = first.remember()
    first.sandbox.create_snapshot(name="crash")
    redoubt_ok("export", "--with-image", "crash", path, timeout=HOUR_S)
    assert host.memory_mib(rig, "api", "VmHWM") < path.stat().st_size / MIB / 4
    rig.cut_power()

    export = Export.parse(path.read_bytes())
    image = export.file(IMAGE)
    assert hashlib.sha256(image).hexdigest() == export.image
    image[:5] = b"other"  # ext4 does not use its first KiB
    path.write_bytes(bytes(export.with_image(image)))
    rig.data_disk.unlink()
    boot()
    assert redoubt_ok("import", path, timeout=HOUR_S) == "crash:default\n"
    assert host.memory_mib(rig, "api", "VmHWM") < path.stat().st_size / MIB / 4
    rig.cut_power()

    boot()
    with http_client(rig) as first.http:
        replay = first.spawn("crash", request_timeout=HOUR_S)
        assert Sandbox.delete_snapshot("crash") is True
        assert replay.recall() == note
        for _ in range(9):  # enough for its layers to be merged
            mark = replay.history.checkpoint()
        replay.remember()
        replay.history.rollback(mark)
        (fork,) = replay.fork()
        fork.sandbox.pause()
        fork.resume()
        assert fork.recall() == note
    fork.sandbox.create_snapshot(name="later", mode="filesystem")
    booted = Sandbox.create("later")
    assert output(booted, f"head -c 5 /dev/pmem0; cat {NOTE}", user="root") == f"other{note}"

    for sandbox in (replay.sandbox, fork.sandbox, booted):
        sandbox.kill()
    Sandbox.delete_snapshot("later")
    search = "find /data -name image 2>&1 || true"  # it complains while files are going
    wait_for(lambda: not rig.shell(search), "the image to go", PATIENCE_S)
