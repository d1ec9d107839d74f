"""The rows. To add one, list it here and give driver/rows.c a function of the same name."""

from dataclasses import dataclass

from rig import RigError
from rig.appliance import INTERPRETER

CLOCKS = ("counted", "wall")


@dataclass(frozen=True)
class Setup:
    """How an appliance differs from the default. Rows that do come last."""

    pooled: bool = True
    guest_mib: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    counts: dict[str, int]  # samples or sandboxes, for each subject; fewer where they are slow
    clocks: tuple[str, ...] = CLOCKS
    setup: Setup = Setup()
    is_series: bool = False  # each sample builds on the last, so the first and last are reported
    template: str = "base"  # each has a boot of its own


ROWS = (
    Row("start", "ms", {"redoubt": 30, "crun": 30, "runsc": 5, "qemu": 5, "host": 30}),
    Row("exec", "ms", {"redoubt": 30, "crun": 30, "runsc": 10, "qemu": 30, "host": 30}),
    Row("checkpoint", "ms", {"redoubt": 50}, is_series=True),
    Row("rollback", "ms", {"redoubt": 5}),
    Row("undo", "ms", {"redoubt": 5}),
    Row("fork", "ms", {"redoubt": 5}),
    Row("resume", "ms", {"redoubt": 5}),
    Row("wake", "ms", {"redoubt": 5}),
    Row("fork_memory", "MiB", {"redoubt": 100}, clocks=("wall",)),
    Row(
        "idle_memory",
        "MiB",
        {"redoubt": 100, "crun": 100, "runsc": 10, "qemu": 10, "host": 100},
        clocks=("wall",),
    ),
    Row("start_net", "ms", {"redoubt": 30}),
    Row("net", "MiB/s", {"redoubt": 5, "qemu": 5}),
    Row("net_upload", "MiB/s", {"redoubt": 5, "qemu": 5}),
    Row("cell", "ms", {"redoubt": 10, "crun": 3}, template=INTERPRETER),
    Row(
        "idle_memory_interpreter",
        "MiB",
        {"redoubt": 100, "crun": 5},
        clocks=("wall",),
        template=INTERPRETER,
    ),
    Row("start_unpooled", "ms", {"redoubt": 30}, setup=Setup(pooled=False)),
    Row("checkpoint_4g", "ms", {"redoubt": 5}, setup=Setup(guest_mib=4096)),
)
TEMPLATES = tuple(dict.fromkeys(row.template for row in ROWS))
SUBJECTS = tuple(dict.fromkeys(subject for row in ROWS for subject in row.counts))


def choose(variable: str, text: str, known: tuple[str, ...]) -> tuple[str, ...]:
    """The names that `text` lists, with commas or spaces between them. None at all means all."""
    wanted = text.replace(",", " ").split()
    if unknown := [name for name in wanted if name not in known]:
        raise RigError(f"{variable} has {unknown[0]!r}, which is none of: {', '.join(known)}")
    return tuple(name for name in known if not wanted or name in wanted)
