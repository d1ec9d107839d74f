"""Files, watches and git, through the Python SDK."""

import io
import random

import httpx
import pytest
from e2b import (
    AuthenticationException,
    FileNotFoundException,
    FilesystemEventType,
    FileType,
    InvalidArgumentException,
)

from functional import host
from functional.support import PATIENCE_S, output, routed
from rig import wait_for

pytestmark = pytest.mark.sdk

AWKWARD_NAMES = ["a b+c&d=e.txt", "100%20?#;.txt", "日本語/é.txt", "it's $(x).txt", "-rf"]


@pytest.mark.parametrize(
    "options",
    [{}, {"use_octet_stream": True}, {"gzip": True}],
    ids=["multipart", "raw", "gzip"],
)
def test_bytes_go_up_and_come_down_unchanged(box, folder, options):
    path = f"{folder}/new/parents/file"
    for data in (b"\r\n--" + random.randbytes(300_000) + b"\r\n--\r\n", b"shorter", b""):
        written = box.files.write(path, data, **options)
        assert (written.name, written.path, written.type) == ("file", path, FileType.FILE)
        assert box.files.read(path, format="bytes", gzip="gzip" in options) == data


def test_a_stream_goes_up_and_comes_down(box, folder):
    data = random.randbytes(1 << 20)
    box.files.write(f"{folder}/stream", io.BytesIO(data))
    with box.files.read(f"{folder}/stream", format="stream") as stream:
        assert b"".join(stream) == data


def test_names_are_kept_as_they_are(box, folder):
    paths = [f"{folder}/{name}" for name in AWKWARD_NAMES]
    written = box.files.write_files([{"path": path, "data": path} for path in paths])
    assert [each.path for each in written] == paths
    assert [box.files.read(path) for path in paths] == paths
    found = output(box, f"find {folder} -type f").splitlines()
    assert sorted(found) == sorted(paths)


def test_paths_are_relative_to_the_user_who_owns_what_is_made(box, folder):
    name = folder.rpartition("/")[2]
    assert box.files.write(f"{name}/sub/mine", "x").path == f"{folder}/sub/mine"
    assert box.files.read(f"~/{name}/sub/mine") == "x"
    assert box.files.write(name, "y", user="root").path == f"/root/{name}"
    owners = output(box, f"stat -c %U:%G {folder}/sub {folder}/sub/mine /root/{name}", user="root")
    assert owners.split() == ["user:user", "user:user", "root:root"]


def test_an_entry_describes_a_file_a_directory_and_a_link(box, folder):
    script = "printf 12345 >file; chmod 640 file; touch -d @1700000000 file; ln -s file link"
    output(box, script, cwd=folder)
    file = box.files.get_info(f"{folder}/file")
    assert (file.name, file.type, file.size, file.mode) == ("file", FileType.FILE, 5, 0o640)
    assert (file.permissions, file.owner, file.group) == ("-rw-r-----", "user", "user")
    assert file.modified_time.timestamp() == 1700000000
    assert box.files.get_info(folder).type == FileType.DIR
    link = box.files.get_info(f"{folder}/link")
    assert (link.type, link.symlink_target) == (FileType.SYMLINK, f"{folder}/file")
    assert box.files.read(f"{folder}/link") == "12345"


def test_directories_are_made_listed_moved_and_removed(box, folder):
    def listed(**depth) -> list[str]:
        return [each.path.removeprefix(f"{folder}/") for each in box.files.list(folder, **depth)]

    assert box.files.make_dir(f"{folder}/b/deep/deeper")
    assert not box.files.make_dir(f"{folder}/b")
    box.files.write_files([{"path": f"{folder}/{name}", "data": name} for name in ("c", "a")])
    assert listed() == ["a", "b", "c"]
    assert listed(depth=2) == ["a", "b", "b/deep", "c"]

    assert box.files.rename(f"{folder}/a", f"{folder}/d/e").path == f"{folder}/d/e"
    assert box.files.read(f"{folder}/d/e") == "a"
    assert not box.files.exists(f"{folder}/a")
    box.files.remove(f"{folder}/b")
    box.files.remove(f"{folder}/never-there")
    assert listed(depth=9) == ["c", "d", "d/e"]


def test_a_wrong_path_or_user_is_named(box, folder):
    missing = f"{folder}/missing"
    for call in (box.files.read, box.files.get_info, box.files.list, box.files.watch_dir):
        with pytest.raises(FileNotFoundException, match="missing"):
            call(missing)
    with pytest.raises(FileNotFoundException, match="missing"):
        box.files.rename(missing, f"{folder}/other")
    for call in (box.files.list, box.files.make_dir, box.files.watch_dir):
        with pytest.raises(InvalidArgumentException, match="passwd"):
            call("/etc/passwd")
    with pytest.raises(InvalidArgumentException, match="directory"):
        box.files.read(folder)
    with pytest.raises(InvalidArgumentException, match="directory"):
        box.files.write(folder, "x" * 500_000)
    with pytest.raises(AuthenticationException, match="nobody-here"):
        box.files.write(missing, "x", user="nobody-here")


def test_a_file_with_no_stated_size_is_read_to_its_end(box):
    assert box.files.read("/proc/version") == output(box, "cat /proc/version") != ""


def test_metadata_stays_with_a_file_until_it_is_overwritten(box, folder):
    metadata = {"author": "a = b", "empty": ""}
    assert box.files.write(f"{folder}/a", "x", metadata=metadata).metadata == metadata
    assert box.files.rename(f"{folder}/a", f"{folder}/b").metadata == metadata
    assert [each.metadata for each in box.files.list(folder)] == [metadata]
    box.files.write(f"{folder}/b", "y", metadata={"other": "1"}, use_octet_stream=True)
    assert box.files.get_info(f"{folder}/b").metadata == {"other": "1"}


def test_a_range_gives_part_of_a_file(sandbox, folder, http):
    def get(span: str):
        headers = {**routed(sandbox), "Range": f"bytes={span}"}
        return http.get("/files", params={"path": f"{folder}/digits"}, headers=headers)

    sandbox.files.write(f"{folder}/digits", "0123456789")
    for span, text, where in (("2-4", "234", "2-4"), ("7-", "789", "7-9"), ("-2", "89", "8-9")):
        reply = get(span)
        assert (reply.status_code, reply.text) == (206, text)
        assert reply.headers["Content-Range"] == f"bytes {where}/10"
    assert get("10-").status_code == 416


def test_a_signed_url_allows_one_operation_on_one_path(sandbox, folder, http):
    path = f"{folder}/a b+é"
    upload = sandbox.upload_url(path, use_signature_expiration=3600)
    download = sandbox.download_url(path, user="root")
    assert http.post(upload, files={"file": b"signed"}).status_code == 200
    assert http.get(download).content == b"signed"

    assert http.get(upload).status_code == 401
    assert http.post(download, files={"file": b"forged"}).status_code == 401
    assert http.get(download.replace("a%20b", "other")).status_code == 401
    assert http.get(download.replace("root", "user")).status_code == 401
    assert http.get(sandbox.download_url(path, use_signature_expiration=-3600)).status_code == 401
    assert sandbox.files.read(path) == "signed"


def test_a_guests_file_is_never_a_page_on_the_apis_origin(sandbox, folder, http):
    sandbox.files.write(f"{folder}/page.html", "<script>alert(1)</script>")
    headers = http.get(sandbox.download_url(f"{folder}/page.html")).headers
    assert headers["Content-Disposition"].startswith("attachment")
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]


def changes_until(watch, name: str) -> list:
    """Polls until a change to `name` has been seen."""
    seen = []

    def arrived() -> bool:
        seen.extend(watch.get_new_events())
        return any(each.name == name for each in seen)

    wait_for(arrived, f"a change to {name}", PATIENCE_S)
    return seen


def test_a_watch_reports_each_kind_of_change_in_one_directory(box, folder):
    box.files.make_dir(f"{folder}/sub")
    watch = box.files.watch_dir(folder)
    output(box, "echo >a; chmod 600 a; mv a b; rm b; echo >sub/unseen; mkdir last", cwd=folder)
    changes = [(each.type.value, each.name) for each in changes_until(watch, "last")]
    watch.stop()
    assert changes == [
        *[("create", "a"), ("write", "a"), ("chmod", "a"), ("rename", "a")],
        *[("create", "b"), ("remove", "b"), ("create", "last")],
    ]


def test_a_recursive_watch_follows_new_directories_and_gives_entries(box, folder):
    watch = box.files.watch_dir(folder, recursive=True, include_entry=True)
    box.files.write(f"{folder}/new/deep/file", "x")
    found = [each for each in changes_until(watch, "new/deep/file") if each.name.endswith("file")]
    watch.stop()
    assert found[0].type == FilesystemEventType.CREATE
    assert (found[0].entry.path, found[0].entry.type) == (f"{folder}/new/deep/file", FileType.FILE)


def test_the_git_calls_work(sandbox, folder):
    git, origin, ours, theirs = sandbox.git, *(f"{folder}/{name}" for name in ("o.git", "a", "b"))
    git.configure_user("Ada", "ada@example.test")
    git.init(origin, bare=True, initial_branch="main")
    git.init(ours, initial_branch="main")
    git.set_config("core.abbrev", "12", scope="local", path=ours)
    assert git.get_config("core.abbrev", scope="local", path=ours) == "12"
    git.remote_add(ours, "origin", origin)
    assert git.remote_get(ours, "origin") == origin

    sandbox.files.write(f"{ours}/file", "one")
    assert git.status(ours).has_untracked
    git.add(ours)
    git.commit(ours, "It's the first")
    git.push(ours, remote="origin", branch="main")
    git.clone(origin, theirs)

    git.create_branch(ours, "side")
    git.checkout_branch(ours, "main")
    assert git.branches(ours).branches == ["main", "side"]
    git.delete_branch(ours, "side")
    sandbox.files.write(f"{ours}/file", "two")
    git.add(ours, ["file"])
    git.commit(ours, "Second")
    git.push(ours)

    git.pull(theirs)
    sandbox.files.write(f"{theirs}/file", "spoilt")
    git.restore(theirs, ["file"])
    assert sandbox.files.read(f"{theirs}/file") == "two"
    git.reset(theirs, mode="hard", target="HEAD~1")
    assert sandbox.files.read(f"{theirs}/file") == "one"
    assert git.status(theirs).behind == 1

    git.dangerously_authenticate("ada", "dummy", host="git.example.test")
    assert "ada:dummy@git.example.test" in sandbox.files.read(".git-credentials")


def test_a_long_listing_is_whole(box, folder):
    output(box, "seq -w 1000 | xargs touch", cwd=folder)
    assert [each.name for each in box.files.list(folder)] == [f"{n:04}" for n in range(1, 1001)]


def test_quotes_and_backslashes_survive_a_form(sandbox, folder):
    paths = [f'{folder}/say "hi"', f"{folder}/back\\slash", f"{folder}/semi;name=x"]
    written = sandbox.files.write_files([{"path": path, "data": "x"} for path in paths])
    assert [each.path for each in written] == paths


def test_a_file_that_states_the_wrong_size_is_read_as_it_is(box):
    path = "/sys/class/net/lo/mtu"
    assert box.files.read(path) == output(box, f"cat {path}")


def test_an_upload_that_breaks_off_leaves_no_file(sandbox, folder, http):
    def body():
        yield bytes(200_000)
        wait_for(lambda: sandbox.files.exists(path), "the upload to begin", PATIENCE_S)
        raise InterruptedError

    path = f"{folder}/half"
    with pytest.raises((InterruptedError, httpx.WriteError)):
        http.post("/files", params={"path": path}, headers=routed(sandbox), content=body())
    http.close()
    wait_for(lambda: not sandbox.files.exists(path), "the part to be removed", PATIENCE_S)


def test_an_unread_download_waits_and_fails_with_its_sandbox(rig, new_sandbox, http):
    def stalled() -> bool:
        counts.append(output(made, "grep rchar /proc/1/io", user="root").split()[1])
        return len(counts) > 2 and int(counts[-1]) - int(counts[-3]) < 1 << 20

    made, counts = new_sandbox(), []
    output(made, "truncate -s 64G sparse")
    before = host.memory_mib(rig, "api")
    with http.stream("GET", made.download_url("sparse")) as reply:
        assert reply.headers["Content-Length"] == str(64 << 30)
        wait_for(stalled, "the download to be held back", PATIENCE_S, 0.3)
        assert host.memory_mib(rig, "api") < before + 8
        made.kill()
        with pytest.raises(httpx.TransportError):
            reply.read()


def test_a_stopped_watch_is_gone(sandbox, folder, http):
    def call(method: str, request: dict):
        return http.post(f"/filesystem.Filesystem/{method}", json=request, headers=routed(sandbox))

    watcher = call("CreateWatcher", {"path": folder}).json()
    assert call("GetWatcherEvents", watcher).json() == {"events": []}
    assert call("RemoveWatcher", watcher).json() == {}
    assert call("GetWatcherEvents", watcher).json()["code"] == "not_found"
