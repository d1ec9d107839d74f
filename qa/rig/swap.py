"""Puts rebuilt programs into a running appliance, until its next boot.

The ISO has nothing for this: it takes the rescue shell, which only a configuration turns on.
"""

import shlex
import tempfile
from collections.abc import Iterable
from pathlib import Path

from rig.appliance import Rig
from rig.support import ROOT, run_tool

SYSTEM = "/usr/lib/redoubt"

# What must end for each to take effect. The pool holds VMMs that are already running.
RESTARTS = {
    "api": "api",
    "supervisor": "supervisor",
    "vmm": "vmm supervisor",
    "guest-init": "vmm supervisor",
    "egress": "egress",
    "cluster": "cluster",
    "console": "api",
    # Each of these is started for one job or one volume, and the next is the new one.
    **dict.fromkeys(("volume", "bundle", "importer", "fetcher", "builder"), ""),
}

# A new hash has the supervisor boot the built-in templates again.
REHASH_GUEST = f"""
hash=$(cat {SYSTEM}/guest/vmlinux {SYSTEM}/guest/initrd | sha256sum | cut -c-64)
sed -i "s/^system = .*/system = $hash/" {SYSTEM}/templates/*.conf
"""


def stripped(program: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, program)
        run_tool("strip", "-o", copy, ROOT / "build/bin" / program)
        return copy.read_bytes()


def change_root(rig: Rig, script: str) -> None:
    """Runs a script while the appliance's root is writable."""
    rig.shell(
        "set -e; mount -o remount,bind,rw,nosuid,nodev / /\n"
        f"trap 'mount -o remount,bind,ro,nosuid,nodev / /' EXIT\n{script}"
    )


def replace_file(rig: Rig, path: str, content: bytes, mode: str = "644") -> None:
    rig.put("/run/swap", content)
    target = shlex.quote(path)
    change_root(rig, f"rm -f {target}; mv /run/swap {target}; chmod {mode} {target}")


def swap(rig: Rig, programs: Iterable[str]) -> None:
    """Takes the programs from build/. A new vmm or guest-init ends every sandbox."""
    ended: set[str] = set()
    for program in programs:
        if program == "guest-init":
            replace_file(rig, f"{SYSTEM}/guest/initrd", (ROOT / "build/guest/initrd").read_bytes())
            change_root(rig, REHASH_GUEST)
        elif program == "console":
            replace_file(rig, f"{SYSTEM}/console.pack", (ROOT / "build/console.pack").read_bytes())
        else:
            replace_file(rig, f"/usr/bin/{program}", stripped(program), "755")
        ended.update(RESTARTS[program].split())
    if ended:
        rig.shell(f"kill -9 $(pidof {' '.join(ended)}) || true")
