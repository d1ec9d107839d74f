"""Saved state on the appliance's data disk, as its rescue shell sees it."""

import contextlib
from collections.abc import Iterator

from functional.support import PATIENCE_S
from rig import Rig, wait_for

SAVED = "/data/saved"
BALLAST = "/data/ballast"


def saved_folders(rig: Rig) -> set[str]:
    """One for each paused sandbox and each snapshot."""
    return {f"{SAVED}/{name}" for name in rig.shell(f"ls {SAVED}").split()}


@contextlib.contextmanager
def watching_saved(rig: Rig) -> Iterator[list[str]]:
    """Gives a list that is then filled with the folders which the block has added."""
    before = saved_folders(rig)
    added: list[str] = []
    yield added
    added += saved_folders(rig) - before


def slot_of(rig: Rig, sandbox_id: str) -> str:
    script = f"basename $(grep -l {sandbox_id} /run/redoubt/slots/*.record) .record"
    return rig.shell(script).strip()


def layer_sizes_mib(rig: Rig, folder: str) -> list[float]:
    """Of the memory layers in a folder, lowest first."""
    lines = rig.shell(f"cd {folder} && stat -c '%n %s' memory.*").splitlines()
    sizes = {int(name.partition(".")[2]): int(size) for name, size in map(str.split, lines)}
    return [sizes[layer] / (1 << 20) for layer in sorted(sizes)]


def checkpoint_folder(sandbox_id: str, number: int) -> str:
    return f"/data/history/{sandbox_id}/{number}"


def flip_byte(rig: Rig, path: str) -> None:
    """Changes one byte in the first block. Doing it again mends the file."""
    rig.shell(f"""
        set -e
        byte=$(od -An -tu1 -j 40 -N 1 {path})
        printf "\\\\$(printf %o $((byte ^ 1)))" | dd of={path} bs=1 seek=40 conv=notrunc
    """)


def fill_disk(rig: Rig, leaving_mib: int) -> None:
    rig.shell(f"""
        set -e
        free_mib=$(df -m /data | awk 'END {{ print $(NF - 2) }}')
        fallocate -l $(((free_mib - {leaving_mib}) << 20)) {BALLAST}
    """)


def empty_disk(rig: Rig) -> None:
    """XFS frees a file's blocks in the background."""
    rig.shell(f"rm -f {BALLAST}")
    script = "df -m /data | awk 'END { print $(NF - 2) }'"
    wait_for(lambda: int(rig.shell(script)) > 4096, "the disk to have room", PATIENCE_S)
