"""A user's program, for whichever Python SDK is on the path. It prints that SDK's version."""

import asyncio
import importlib.metadata

from e2b import AsyncSandbox, CommandExitException, NotFoundException, PtySize, Sandbox

PATIENT = {"timeout": 180}


def exit_code(handle, **options) -> int:
    try:
        return handle.wait(**options).exit_code
    except CommandExitException as failure:
        return failure.exit_code


def use_commands(box: Sandbox) -> None:
    assert box.commands.run("echo $WORD $USER", user="root", **PATIENT).stdout == "é root\n"
    handle = box.commands.run("read code; exit $code", background=True, stdin=True, **PATIENT)
    assert handle.pid in [each.pid for each in box.commands.list()]
    box.commands.send_stdin(handle.pid, "7\n")
    assert exit_code(handle) == 7

    screen = bytearray()
    handle = box.pty.create(PtySize(rows=24, cols=80), **PATIENT)
    box.pty.resize(handle.pid, PtySize(rows=41, cols=97))
    box.pty.send_stdin(handle.pid, b"stty size; exit 3\n")
    assert exit_code(handle, on_pty=screen.extend) == 3
    assert b"41 97" in screen


def use_files(box: Sandbox) -> None:
    assert box.files.make_dir("folder")
    box.files.write_files([{"path": f"folder/{name}", "data": name} for name in "ab"])
    box.files.rename("folder/a", "folder/c")
    box.files.remove("folder/b")
    assert [(each.name, each.size) for each in box.files.list("folder")] == [("c", 1)]
    assert box.files.read("folder/c") == "a"
    assert not box.files.exists("folder/b")


def tour() -> None:
    box = Sandbox.create(timeout=900, envs={"WORD": "é"}, metadata={"a": "b"})
    use_commands(box)
    use_files(box)
    box.set_timeout(1000)
    assert box.get_metrics()[-1].mem_used > 0

    box.files.write("/dev/shm/note", "in memory")
    box.pause()
    (listed,) = Sandbox.list().next_items()
    assert (listed.sandbox_id, listed.state) == (box.sandbox_id, "paused")
    joined = Sandbox.connect(box.sandbox_id)
    assert joined.get_info().metadata == {"a": "b"}
    assert joined.commands.run("cat /dev/shm/note", **PATIENT).stdout == "in memory"

    assert joined.kill()
    assert not box.is_running()
    try:
        Sandbox.connect(box.sandbox_id)
    except NotFoundException:
        return
    raise AssertionError("a killed sandbox was joined")


async def tour_async() -> None:
    box = await AsyncSandbox.create(timeout=900)
    await box.files.write("note", "written")
    await box.pause()
    joined = await AsyncSandbox.connect(box.sandbox_id)
    assert (await joined.commands.run("cat note", **PATIENT)).stdout == "written"
    assert await joined.kill()
    assert not await box.is_running()


if __name__ == "__main__":
    tour()
    asyncio.run(tour_async())
    print(importlib.metadata.version("e2b"))
