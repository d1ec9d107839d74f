"""Volumes: the content API, mounts, and what becomes of both in saved state and in faults."""

import hashlib
import io
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from e2b import (
    AuthenticationException,
    NotFoundException,
    RateLimitException,
    Sandbox,
    SandboxException,
    Volume,
    VolumeException,
)

from functional import host
from functional.support import (
    OWN,
    PATIENCE_S,
    Team,
    attempt,
    http_client,
    listed_ids,
    new_key,
    output,
    redoubt,
    redoubt_ok,
)
from pointing import point_at
from rig import Rig, wait_for
from rig.appliance import TESTING_SETTINGS
from rig.support import find_tool
from snapshots.support import details

pytestmark = pytest.mark.snapshots

# Its working directory, its log and a deleted file all stay open. It stops at the first error.
WRITER = """
set -e; cd /data; mkdir -p logs; cd logs
exec 3>>numbers 4<>scratch; rm scratch; echo kept >&4
for ((n = 1; ; n++)); do
    echo "$n" >&3; mkdir "$HOSTNAME"; rmdir "$HOSTNAME"
    read -r word </proc/self/fd/4; [ "$word" = kept ]
done
"""
# Its copies share the volume, so they do only what two may do at once.
TICKER = "set -e; cd /data; exec 3>>ticks; while :; do echo $(</etc/hostname) >&3; : >./last; done"


def clear_away(key: str) -> None:
    for sandbox_id in listed_ids(key):
        Sandbox.kill(sandbox_id, api_key=key)
    for each in Volume.list(api_key=key):
        Volume.destroy(each.volume_id, api_key=key)


@pytest.fixture
def volume(owner: Team) -> Iterator[Volume]:
    """One named "data". All of the team's volumes go after the test."""
    yield Volume.create("data")
    clear_away(owner.key)


def mounted(volume: Volume | str, *template: str, **options) -> Sandbox:
    return Sandbox.create(*template, timeout=1800, volume_mounts={"/data": volume}, **options)


def sized(name: str, mib: int) -> Volume:
    return Volume.connect(redoubt_ok("volume", "create", name, "--size", str(mib)).strip())


def lines(volume: Volume, path: str) -> list[str]:
    return volume.read_file(path).split() if volume.exists(path) else []


def await_writer(volume: Volume) -> None:
    """The writer goes on, and has neither lost nor repeated a line."""
    before = len(lines(volume, "logs/numbers"))
    wait_for(lambda: len(lines(volume, "logs/numbers")) > before + 2, "more lines", PATIENCE_S)
    numbers = lines(volume, "logs/numbers")
    assert numbers == [str(n + 1) for n in range(len(numbers))]


def await_ticks(volume: Volume, sandbox: Sandbox) -> None:
    def count() -> int:
        return lines(volume, "ticks").count(sandbox.sandbox_id)

    before = count()
    wait_for(lambda: count() > before + 1, f"ticks from {sandbox.sandbox_id}", PATIENCE_S)


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_the_content_api(volume, version):
    volume = Volume.connect(volume.volume_id, http_version=version)
    content = os.urandom(700_000)
    made = volume.make_dir("/a/b", uid=3, gid=4, mode=0o750, force=True)
    assert (made.path, made.type, made.uid, made.mode) == ("/a/b", "directory", 3, 0o750)
    written = volume.write_file("/a/b/naïve & 100%", io.BytesIO(content))
    assert (written.name, written.size, written.mode) == ("naïve & 100%", len(content), 0o644)
    assert volume.read_file(written.path, format="bytes") == content
    assert b"".join(volume.read_file(written.path, format="stream")) == content
    assert volume.update_metadata(written.path, mode=0o600).mode == 0o600
    volume.write_file(written.path, "")
    assert (volume.read_file(written.path), volume.get_info(written.path).mode) == ("", 0o600)
    assert [each.path for each in volume.list("/")] == ["/a"]
    assert [each.path for each in volume.list("/", depth=3)] == ["/a", "/a/b", written.path]

    for call, words in [
        (lambda: volume.make_dir("/a"), "409.*exists"),
        (lambda: volume.write_file(written.path, "x", force=False), "409.*exists"),
        (lambda: volume.write_file("/a", content), "400.*Is a directory"),
        (lambda: volume.read_file("/../state.db"), r'400.*"\.\."'),
        (lambda: volume.list("/", depth=0), "400.*depth"),
        (lambda: volume.update_metadata("/a", mode=0o10000), "400.*mode"),
        (lambda: volume.remove("/"), "400.*root"),
        (lambda: Volume.create("data"), "409.*already exists"),
        (lambda: Volume.create("a/b"), "400.*letters"),
    ]:
        with pytest.raises(VolumeException, match=words):
            call()
    volume.remove("/a")
    assert volume.list("/") == []
    with pytest.raises(NotFoundException):
        volume.read_file(written.path)


def test_two_sandboxes_and_the_api_share_one_volume(volume):
    other = Volume.create("other")
    first = mounted(volume)
    second = Sandbox.create(volume_mounts={"/home/user/in/here/": "data", "/other": other})
    volume.write_file("secret", "root's", uid=0, mode=0o600)
    volume.write_file("note", "one")

    script = """cd /data; cat note; echo two >note; cat secret 2>&1
        printf '#!/bin/sh\\necho ran' >run; chmod 750 run; ln -s /etc/passwd link
        head -c 300000 /dev/urandom | tee big | sha256sum"""
    said = output(first, script)
    digest = hashlib.sha256(volume.read_file("big", format="bytes")).hexdigest()
    assert said == f"onecat: secret: Permission denied\n{digest}  -\n"
    script = "cd in/here; cat note; ./run; stat -c '%U %a' run; sha256sum <big; ls -A /other"
    assert output(second, script) == f"two\nran\nuser 750\n{digest}  -\n"
    assert (volume.get_info("link").type, volume.get_info("link").target) == (
        "symlink",
        "/etc/passwd",
    )
    with pytest.raises(NotFoundException):
        volume.read_file("link")
    said = attempt(first, "grep /data /proc/mounts; mknod /data/disk b 254 0", user="root")
    assert "nosuid,nodev" in said.stdout and "not permitted" in said.stderr

    assert second.get_info().volume_mounts == [
        {"name": "data", "path": "/home/user/in/here"},
        {"name": "other", "path": "/other"},
    ]
    with pytest.raises(VolumeException, match=f'409.*"other" is mounted.*{second.sandbox_id}'):
        Volume.destroy(other.volume_id)
    second.kill()
    assert (Volume.destroy(other.volume_id), Volume.destroy(other.volume_id)) == (True, False)


def test_open_files_outlast_a_pause_and_the_servers_death(rig, volume):
    sandbox = mounted(volume)
    sandbox.commands.run(WRITER, background=True, timeout=0)
    await_writer(volume)
    sandbox.pause()
    assert details(rig, sandbox)["diskSynced"]
    with pytest.raises(VolumeException, match="409.*the paused sandbox"):
        Volume.destroy(volume.volume_id)
    sandbox.connect()
    await_writer(volume)
    crash_servers(rig)
    await_writer(volume)


def crash_servers(rig: Rig) -> None:
    old = host.pids(rig, "volume")
    assert old
    rig.shell(f"kill -9 {' '.join(map(str, old))}")
    wait_for(lambda: host.pids(rig, "volume") - old, "a new server", PATIENCE_S)


@pytest.mark.soak
@pytest.mark.parametrize("program", ["api", "supervisor"])
def test_open_files_outlast_the_death_of(rig, volume, program):
    mounted(volume).commands.run(WRITER, background=True, timeout=0)
    await_writer(volume)
    host.crash(rig, program)
    await_writer(volume)


def test_a_fork_shares_the_volume_and_a_rollback_leaves_it_alone(volume, history):
    sandbox = mounted(volume)
    sandbox.commands.run(TICKER, background=True, timeout=0)
    await_ticks(volume, sandbox)
    number = history(sandbox).checkpoint()
    volume.write_file("later", "stays")
    (fork,) = sandbox.fork(timeout=1800)
    await_ticks(volume, fork)
    await_ticks(volume, sandbox)
    fork.kill()
    history(sandbox).rollback(number)
    await_ticks(volume, sandbox)
    assert sandbox.files.read("/data/later") == "stays"


@pytest.mark.soak
def test_mounts_come_back_at_the_start_and_on_a_boot_from_disk(volume, history):
    sandbox = mounted(volume)
    sandbox.files.write("/data/note", "kept")
    history(sandbox).rollback(0)
    assert sandbox.files.read("/data/note") == "kept"
    sandbox.pause(keep_memory=False)
    assert sandbox.connect().files.read("/data/note") == "kept"


@pytest.mark.soak
def test_a_snapshot_and_a_diff_carry_no_volume(volume):
    sandbox = mounted(volume)
    sandbox.commands.run(TICKER, background=True, timeout=0)
    await_ticks(volume, sandbox)
    changed = redoubt_ok("diff", sandbox.sandbox_id)
    assert "/data" in changed and "ticks" not in changed
    snapshot = sandbox.create_snapshot().snapshot_id
    sandbox.kill()

    bare = Sandbox.create(snapshot)
    assert output(bare, "ls -A /data; grep -c fuse.volume /proc/mounts || :") == "0\n"
    other = Volume.create("other")
    other.write_file("only", "")
    assert output(mounted(other, snapshot), "ls -A /data") == "only\n"
    assert set(lines(volume, "ticks")) == {sandbox.sandbox_id}
    await_ticks(volume, mounted(volume, snapshot))


@pytest.mark.soak
def test_a_mount_keeps_no_sandbox_from_standby(rig, volume):
    sandbox = mounted(volume, metadata={"redoubt.standby": "2"})
    sandbox.files.write("/data/note", "before")
    wait_for(lambda: details(rig, sandbox).get("standby"), "standby", PATIENCE_S)
    crash_servers(rig)
    volume.write_file("note", "after")
    assert details(rig, sandbox)["standby"]
    assert sandbox.files.read("/data/note") == "after"


@pytest.mark.soak
def test_a_server_that_hangs_holds_up_no_pause(rig, volume):
    sandbox = mounted(volume)
    sandbox.commands.run(WRITER, background=True, timeout=0)
    await_writer(volume)
    servers = " ".join(map(str, host.pids(rig, "volume")))
    rig.shell(f"kill -STOP {servers}")
    try:
        assert output(sandbox, "echo alive") == "alive\n"
        sandbox.pause()
        assert details(rig, sandbox)["diskSynced"]
        sandbox.connect()
    finally:
        rig.shell(f"kill -CONT {servers}")
    await_writer(volume)


@pytest.mark.usefixtures("volume")
def test_a_full_volume_refuses_writes_until_it_is_cleared():
    small = sized("small", 1)
    with pytest.raises(VolumeException, match="507.*1 MiB"):
        small.write_file("big", bytes(2 << 20))
    assert small.list("/") == []
    script = (
        "cd /data; head -c 2M /dev/zero >big; stat -c %s big; rm big; head -c 500K /dev/zero >f"
    )
    said = attempt(mounted(small), script)
    assert "No space left on device" in said.stderr
    assert 1 << 19 < int(said.stdout) <= 1 << 20
    assert small.get_info("f").size == 500 << 10


def test_a_volume_counts_in_its_teams_quota_and_keeps_the_team(rig, new_team):
    team = new_team(diskMB=5000)
    try:
        Volume.create("first", api_key=team.key)
        with pytest.raises(RateLimitException, match="5000 MiB of disk: it uses 4096"):
            Volume.create("second", api_key=team.key, retries=0)
        status, reply = rig.request("DELETE", f"{OWN}/teams/{team.name}")
        assert status == 409 and 'volumes, such as "first"' in reply["message"]
    finally:
        clear_away(team.key)


def test_only_its_team_and_its_token_reach_a_volume(rig, owner, volume):
    volume.write_file("note", "private")
    stranger, reader = rig.key, new_key(rig, owner.name, "read-only")["key"]
    assert volume.volume_id not in [each.volume_id for each in Volume.list(api_key=stranger)]
    with pytest.raises(NotFoundException):
        Volume.connect(volume.volume_id, api_key=stranger)
    assert not Volume.destroy(volume.volume_id, api_key=stranger)
    with pytest.raises(SandboxException, match="was not found"):
        mounted(volume.volume_id, api_key=stranger)

    assert Volume.get_info(volume.volume_id, api_key=reader).token == ""
    with pytest.raises(VolumeException, match="403"):
        Volume.destroy(volume.volume_id, api_key=reader)
    with pytest.raises(AuthenticationException):
        volume.read_file("note", token=Volume.create("other").token)
    with http_client(rig) as http:
        for token in ({}, {"X-API-Key": owner.key}, {"Authorization": f"Bearer {owner.key}"}):
            for method, route in [("GET", "file"), ("PUT", "file"), ("DELETE", "path")]:
                url = f"/volumecontent/{volume.volume_id}/{route}?path=note"
                reply = http.request(method, url, headers=token)
                assert (reply.status_code, reply.json()["code"]) == (401, "unauthenticated")
        reply = http.delete(
            f"{url}&force=true", headers={"Authorization": f"Bearer {volume.token}"}
        )
        assert reply.status_code == 400 and "force is not supported" in reply.text
    assert volume.read_file("note") == "private"


def test_a_bad_mount_is_refused(owner, volume):
    for mounts, words in [
        ({"/data": "missing"}, '"missing" was not found'),
        ({"data": volume}, "400.*absolute"),
        ({"/": volume}, "400.*below /"),
        ({"/a/../proc": volume}, "400.*absolute"),
        ({"/proc/x": volume}, "400.*needs /proc"),
        ({"/a": volume, "/a/b": volume}, "400.*overlap"),
        ({f"/m{n}": volume for n in range(17)}, "400.*at most 16"),
        ({"/etc/group": volume}, "400.*volume data.*not a directory"),
    ]:
        with pytest.raises(SandboxException, match=words):
            Sandbox.create(volume_mounts=mounts)
    assert listed_ids(owner.key) == []


def test_the_server_is_jailed_and_goes_with_its_volume(rig, volume):
    volume.write_file("note", "x")
    script = f"""for pid in $(pidof volume); do
        ls -l /proc/$pid/fd | grep -q {volume.volume_id} || continue
        cat /proc/$pid/status /proc/$pid/limits; echo root: $(ls -A /proc/$pid/root).
        ls -l /proc/$pid/fd | grep -o '/data/.*'
    done"""
    seen = rig.shell(script)
    for wanted in (r"Uid:\s+4\d{4}", r"Seccomp:\s+2", r"CapEff:\s+0+$", r"Max file size\s+\d"):
        assert re.search(f"^{wanted}", seen, re.MULTILINE), seen
    folder = f"/data/volumes/{volume.volume_id}"
    assert seen.split("root: ")[1].split() == [".", f"{folder}/store", f"{folder}/log"]
    Volume.destroy(volume.volume_id)
    assert volume.volume_id not in rig.shell("ls /data/volumes")
    wait_for(lambda: not rig.shell(script).strip(), "the server to end", PATIENCE_S)


@pytest.mark.soak
def test_an_idle_server_ends_and_another_takes_over(rig, volume):
    volume.write_file("note", "x")
    wait_for(lambda: not host.pids(rig, "volume"), "the server to end", PATIENCE_S, 2)
    assert volume.read_file("note") == "x"
    assert f"{volume.volume_id}: " not in rig.console()


def test_the_command_line(volume, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/bin/sh\ntr a-z A-Z </work/in/words >/work/out\n")
    script.chmod(0o755)
    volume_id = redoubt_ok("volume", "create", "work", "--size", "16").strip()
    assert redoubt_ok("volume", "ls", "-q").split() == [volume.volume_id, volume_id]
    redoubt_ok("volume", "put", script, "work:")
    redoubt_ok("volume", "put", "-", "work:in/words", input="quiet")
    redoubt_ok("run", "--volume", "work:/work", "--", "/work/script")
    assert redoubt_ok("volume", "get", "work:out", "-") == "QUIET"
    redoubt_ok("volume", "get", "work:/in/words", tmp_path)
    assert (tmp_path / "words").read_text() == "quiet"
    assert re.search(r"^/script +file +0755 ", redoubt_ok("volume", "ls", "work"), re.MULTILINE)
    redoubt_ok("volume", "rm", "work:script")
    assert redoubt_ok("volume", "ls", "-rq", "work").split() == ["/in", "/in/words", "/out"]
    (tmp_path / "link").symlink_to("words")
    for arguments, words in [
        (("volume", "get", "work:missing", tmp_path / "words"), "No such file"),
        (("volume", "get", "work:missing", tmp_path / "link"), "No such file"),
        (("volume", "rm", "work:"), "root cannot be removed"),
        (("volume", "create", "none", "--size", "0"), "size must be"),
        (("run", "--volume", "work", "--", "true"), "NAME:PATH"),
    ]:
        done = redoubt(*arguments)
        assert done.returncode and words in done.stderr
    assert (tmp_path / "words").read_text() == "quiet"
    redoubt_ok("volume", "get", "work:out", tmp_path / "link")
    assert ((tmp_path / "link").is_symlink(), (tmp_path / "words").read_text()) == (True, "QUIET")
    redoubt_ok("volume", "rm", "work")
    assert redoubt_ok("volume", "ls", "-q").split() == [volume.volume_id]


@pytest.mark.parametrize("package", ["e2b", pytest.param("e2b-old", marks=pytest.mark.soak)])
def test_javascript(owner, package):
    try:
        tour = Path(__file__).with_name("volume_tour.mjs")
        subprocess.run([find_tool("node"), tour, package], timeout=2 * PATIENCE_S, check=True)
    finally:
        clear_away(owner.key)


@pytest.mark.soak
class TestOnAnApplianceOfItsOwn:
    @pytest.fixture
    def appliance(self) -> None:
        """The shared one is not needed."""

    def test_a_power_cut_loses_no_acknowledged_write(self, private_rig, monkeypatch):
        def boot() -> None:
            private_rig.start()
            private_rig.wait_ready()
            point_at(private_rig, monkeypatch)

        private_rig.configure(TESTING_SETTINGS)
        boot()
        volume, closed, uploaded = (Volume.create(name) for name in ("data", "closed", "uploaded"))
        Volume.destroy(Volume.create("deleted").volume_id)
        paused, running = mounted(volume), mounted(closed)
        paused.commands.run(WRITER, background=True, timeout=0)
        await_writer(volume)
        content = os.urandom(5 << 20)
        uploaded.write_file("big", content)
        paused.pause()
        running.files.write("/data/note", "closed")
        uploaded.write_file("note", "answered")
        private_rig.cut_power()

        boot()
        assert [each.name for each in Volume.list()] == ["data", "closed", "uploaded"]
        assert (closed.read_file("note"), uploaded.read_file("note")) == ("closed", "answered")
        assert uploaded.read_file("big", format="bytes") == content
        paused.connect()
        await_writer(volume)
