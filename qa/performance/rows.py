"""The rows. To add one, list it here and give driver/rows.c a function of the same name."""

from dataclasses import dataclass

from rig import RigError

CLOCKS = ("counted", "wall")


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    counts: dict[str, int]  # samples or sandboxes, for each subject; fewer where they are slow
    clocks: tuple[str, ...] = CLOCKS


ROWS = (
    Row("start", "ms", {"redoubt": 30, "crun": 30, "runsc": 5, "qemu": 5, "host": 30}),
    Row("exec", "ms", {"redoubt": 30, "crun": 30, "runsc": 10, "qemu": 30, "host": 30}),
    Row(
        "idle_memory",
        "MiB",
        {"redoubt": 100, "crun": 100, "runsc": 10, "qemu": 10, "host": 100},
        clocks=("wall",),
    ),
    Row("start_net", "ms", {"redoubt": 30}),
    Row("net", "MiB/s", {"redoubt": 5, "qemu": 5}),
    Row("net_upload", "MiB/s", {"redoubt": 5, "qemu": 5}),
)
SUBJECTS = tuple(dict.fromkeys(subject for row in ROWS for subject in row.counts))


def choose(variable: str, text: str, known: tuple[str, ...]) -> tuple[str, ...]:
    """The names that `text` lists, with commas or spaces between them. None at all means all."""
    wanted = text.replace(",", " ").split()
    if unknown := [name for name in wanted if name not in known]:
        raise RigError(f"{variable} has {unknown[0]!r}, which is none of: {', '.join(known)}")
    return tuple(name for name in known if not wanted or name in wanted)
