"""Starts and stops the appliance in QEMU.

MEM (such as 4096, 4096M or 4G), CPUS and NET (closed, open or lab) shape the machine. Its state is
in build/rig, or in REDOUBT_RIG; REDOUBT_ISO boots another image than build/redoubt.iso.
"""

import argparse
import dataclasses
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from rig import Machine, Rig, RigError, ShellError
from rig.appliance import DEFAULT_SETTINGS, TESTING_SETTINGS, WITH_INTERPRETER
from rig.machine import can_nest
from rig.support import ROOT
from rig.swap import RESTARTS, swap
from rig.volume import format_settings

MEMORY_MIN_MIB = 1024


def parse_memory_mib(text: str) -> int:
    match = re.fullmatch(r"([0-9]+) *(?:([MG])(?:i?B)?)?", text, re.IGNORECASE)
    mib = int(match[1]) * (1024 if match[2] in ("G", "g") else 1) if match else 0
    if mib < MEMORY_MIN_MIB:
        raise RigError(f"MEM={text} is not a size of 1G or more, such as 4096M or 4G")
    return mib


def machine_from(environ: Mapping[str, str]) -> Machine:
    memory, cpus, net = (environ.get(name, "").strip() for name in ("MEM", "CPUS", "NET"))
    if cpus and not re.fullmatch(r"[1-9][0-9]*", cpus):
        raise RigError(f"CPUS={cpus} is not a whole number above 0")
    if net not in ("", "closed", "open", "lab"):
        raise RigError(f"NET={net} is not closed, open or lab")
    return Machine(
        memory_mib=parse_memory_mib(memory) if memory else Machine.memory_mib,
        cpus=int(cpus) if cpus else min(4, os.cpu_count() or 1) if can_nest() else 1,
        open_network=net == "open",
        lab=net == "lab",
    )


def configure(rig: Rig, settings: Mapping[str, str | None]) -> None:
    if not rig.data_disk.exists():
        rig.configure(settings)
    elif rig.settings_file.read_text() != format_settings({**DEFAULT_SETTINGS, **settings}):
        raise RigError(f"{rig.folder} was set up with other settings; remove that folder")


def up(rig: Rig, env_file: Path, testing: bool) -> None:
    machine = dataclasses.replace(machine_from(os.environ), parcel_disk=testing)
    configure(rig, {**(TESTING_SETTINGS if testing else {}), **WITH_INTERPRETER})
    if rig.is_up():
        print("Redoubt is already running. A new ISO, MEM, CPUS or NET needs `make down` first.")
    else:
        how = "on KVM" if can_nest() else "under emulation, which is slow"
        print(f"Booting Redoubt {how}. Its console is {rig.folder}/console.log.", flush=True)
        if machine.cpus > 1 and not can_nest():
            print("With more than one emulated CPU, sandboxes sometimes crash.", flush=True)
        rig.start(machine, detach=True)
    rig.wait_ready()
    env_file.touch(mode=0o600)
    env_file.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in rig.env().items()))
    print(f"Redoubt is at {rig.url}. To use it: . {shlex.quote(str(env_file))}")
    print(f"In a browser, that is its web console. Sign in with the key in {rig.key_file}")


def down(rig: Rig) -> None:
    try:
        rig.stop()
    except TimeoutError:
        print("Redoubt did not shut down, so its power was cut.", file=sys.stderr)
        rig.cut_power()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m rig", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("up", help="boot, and wait until a sandbox can be made").add_argument(
        "--testing", action="store_true", help="add the rescue shell and plain HTTP"
    )
    commands.add_parser("down", help="shut down, keeping the data disk")
    commands.add_parser("shell", help="run a script as root (needs --testing)").add_argument(
        "script"
    )
    commands.add_parser(
        "swap", help="put rebuilt programs in until the next boot (needs --testing)"
    ).add_argument("programs", nargs="+", choices=RESTARTS)
    options = parser.parse_args()

    folder = os.environ.get("REDOUBT_RIG")
    rig = Rig(folder or ROOT / "build/rig")
    try:
        if options.command == "up":
            up(rig, (rig.folder if folder else ROOT / "build") / "env", options.testing)
        elif options.command == "down":
            down(rig)
        elif options.command == "swap":
            swap(rig, options.programs)
        else:
            print(rig.shell(options.script, timeout=600), end="")
    except ShellError as error:
        print(error.stdout, end="")
        print(error.stderr, end="", file=sys.stderr)
        return error.status
    except (RigError, TimeoutError) as error:
        print(f"rig: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
