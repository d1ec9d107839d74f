"""The async Python SDK. It has its own transport, and streams where the other one polls."""

import asyncio
import random

import pytest
import pytest_asyncio
from e2b import (
    AsyncSandbox,
    CommandExitException,
    FileNotFoundException,
    FilesystemEventType,
    FileType,
    PtySize,
    SandboxNotFoundException,
    SandboxQuery,
    TimeoutException,
)

from functional.support import PATIENCE_S, unique

pytestmark = [pytest.mark.sdk, pytest.mark.asyncio]


@pytest_asyncio.fixture
async def box(sandbox, http_version) -> AsyncSandbox:
    return await AsyncSandbox.connect(sandbox.sandbox_id, http_version=http_version)


async def until(condition) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.05)


async def test_a_sandbox_lives_and_dies(http_version):
    metadata = {"mark": unique("async")}
    made = await AsyncSandbox.create(metadata=metadata, envs={"A": "1"}, http_version=http_version)
    async with made:
        assert await made.is_running()
        assert (await made.commands.run("echo $A")).stdout == "1\n"
        pages = AsyncSandbox.list(SandboxQuery(metadata=metadata), http_version=http_version)
        (listed,) = await pages.next_items()
        assert listed.sandbox_id == made.sandbox_id
        await made.set_timeout(3000)
        assert (await made.get_info()).end_at > listed.end_at
        assert (await made.get_metrics())[-1].mem_used > 0
    assert not await made.is_running()
    with pytest.raises(SandboxNotFoundException):
        await made.connect()


async def test_commands_run_side_by_side(box):
    results = await asyncio.gather(*(box.commands.run(f"echo {n}") for n in range(5)))
    assert [each.stdout for each in results] == [f"{n}\n" for n in range(5)]
    with pytest.raises(CommandExitException) as failure:
        await box.commands.run("pwd >&2; exit 3", user="root")
    assert (failure.value.exit_code, failure.value.stderr) == (3, "/root\n")
    with pytest.raises(TimeoutException):
        await box.commands.run("sleep 600", timeout=1)


async def test_streamed_input_is_acted_on_while_the_stream_is_open(box):
    handle = await box.commands.run("cat", stdin=True, background=True, timeout=PATIENCE_S)
    await handle.send_stdin("one ")
    async with box.commands.stream_input(handle.pid) as stream:
        await stream.send("two ")
        await until(lambda: handle.stdout == "one two ")
        await stream.send(b"three")
    await handle.close_stdin()
    assert (await handle.wait()).stdout == "one two three"


async def test_a_background_command_is_listed_joined_and_killed(box):
    first = await box.commands.run("sleep 600", background=True)
    await first.disconnect()
    assert first.pid in [each.pid for each in await box.commands.list()]
    handle = await box.commands.connect(first.pid)
    assert await box.commands.kill(first.pid)
    with pytest.raises(CommandExitException):
        await handle.wait()


async def test_a_terminal_is_joined_resized_and_killed(box):
    screen = bytearray()
    first = await box.pty.create(PtySize(rows=24, cols=80), lambda _: None, timeout=PATIENCE_S)
    handle = await box.pty.connect(first.pid, screen.extend, timeout=PATIENCE_S)
    await first.disconnect()
    await box.pty.resize(handle.pid, PtySize(rows=41, cols=97))
    await box.pty.send_stdin(handle.pid, b"stty ")
    async with box.pty.stream_input(handle.pid) as stream:
        await stream.send(b"size\n")
    await until(lambda: b"41 97" in screen)
    assert await box.pty.kill(handle.pid)
    with pytest.raises(CommandExitException):
        await handle.wait()


async def test_every_file_call_works(box, folder):
    data = random.randbytes(200_000)

    async def chunks():
        yield data[:7]
        yield data[7:]

    await box.files.write(f"{folder}/streamed", chunks(), gzip=True, metadata={"k": "v"})
    await box.files.write_files([{"path": f"{folder}/{name}", "data": name} for name in "ab"])
    stream = await box.files.read(f"{folder}/streamed", format="stream")
    assert b"".join([chunk async for chunk in stream]) == data
    assert (await box.files.get_info(f"{folder}/streamed")).metadata == {"k": "v"}

    assert await box.files.make_dir(f"{folder}/d")
    await box.files.rename(f"{folder}/a", f"{folder}/d/a")
    await box.files.remove(f"{folder}/b")
    assert not await box.files.exists(f"{folder}/b")
    assert await box.files.read(f"{folder}/d/a") == "a"
    listed = [(each.name, each.type) for each in await box.files.list(folder, depth=2)]
    assert listed == [("d", FileType.DIR), ("a", FileType.FILE), ("streamed", FileType.FILE)]
    with pytest.raises(FileNotFoundException):
        await box.files.read(f"{folder}/b")


async def test_a_watch_streams_changes_from_the_moment_it_starts(box, folder):
    changes = []
    watch = await box.files.watch_dir(folder, changes.append, recursive=True, include_entry=True)
    await box.files.write(f"{folder}/sub/file", "x")
    await until(lambda: any(each.name == "sub/file" for each in changes))
    await watch.stop()
    assert (changes[0].type, changes[0].name) == (FilesystemEventType.CREATE, "sub")
    assert changes[0].entry.type == FileType.DIR


async def test_git_commits(box, folder):
    await box.git.init(folder, initial_branch="main")
    await box.git.commit(folder, "Empty", "Ada", "ada@example.test", allow_empty=True)
    assert (await box.git.branches(folder)).branches == ["main"]
