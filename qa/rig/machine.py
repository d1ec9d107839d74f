"""A virtual server's hardware, and the QEMU arguments that make it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rig.support import ROOT, RigError

DATA_SERIAL = "redoubt-data"
HTTPS_PORT = 443
HTTP_PORT = 80
DELIVER_ONCE = ROOT / "build/tools/deliver_once.so"
OVMF = Path("/usr/share/OVMF")
VARIABLES = "firmware.fd"  # the machine's own copy, in QEMU's working directory


@dataclass(frozen=True)
class Disk:
    path: Path
    serial: str = ""
    read_only: bool = False
    bus: Literal["virtio", "nvme", "sata", "usb"] = "virtio"
    sector_len: int = 512


@dataclass(frozen=True)
class Machine:
    memory_mib: int = 4096
    cpus: int = 1
    threads: int = 1  # of those, on each core
    # "secure" is UEFI with Secure Boot, which trusts only the test key of Debian's OVMF.
    firmware: Literal["bios", "uefi", "secure"] = "bios"
    tpm: bool = False
    medium: Literal["cd", "usb", "none"] = "cd"
    virtualization: bool = True
    hidden_features: tuple[str, ...] = ()  # of the processor
    icount: bool = False  # the clock counts one nanosecond for each instruction
    open_network: bool = False
    lab: bool = False  # in place of user networking: the network of lab.py
    mac: str = "52:54:00:12:34:56"  # of the lab's card
    user_cards: int = 0  # beside the lab: cards on user networking, which then leads to the API
    data_disk_gib: int = 64  # sparse; 0 for none
    disks: tuple[Disk, ...] = ()
    parcel_disk: bool = False  # carries the files of Rig.put()
    iso: Path | None = None  # in place of $REDOUBT_ISO or build/redoubt.iso


def can_nest() -> bool:
    """Some cloud machines have a /dev/kvm that opens but cannot run Linux, so ask the processor."""
    nested = [path.read_text() for path in Path("/sys/module").glob("kvm_*/parameters/nested")]
    return (
        re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()) is not None
        and any(value.strip() in ("1", "Y") for value in nested)
        and os.access("/dev/kvm", os.R_OK | os.W_OK)
    )


def processor_arguments(machine: Machine) -> list[str]:
    features = [*machine.hidden_features, *([] if machine.virtualization else ["vmx", "svm"])]
    hidden = "".join(f",{feature}=off" for feature in features)
    if machine.threads > 1 and not can_nest():
        hidden += ",vendor=GenuineIntel"  # the emulator lacks AMD's way to tell of threads
    if can_nest() and not machine.icount:
        return ["-accel", "kvm", "-cpu", f"host{hidden}"]
    # The emulator has AMD-V with nested paging, so the appliance's own KVM is the real one.
    emulated = ["-accel", "tcg", "-cpu", f"max,la57=off{hidden}"]
    counted = ["-icount", "shift=0,sleep=off", "-plugin", escape(DELIVER_ONCE)]
    return emulated + counted * machine.icount


def escape(value: str | Path) -> str:
    return str(value).replace(",", ",,")


def firmware_file(machine: Machine, part: Literal["CODE", "VARS"]) -> Path:
    if not OVMF.is_dir():
        raise RigError("UEFI needs the package ovmf")
    return OVMF / f"OVMF_{part}_4M{'.snakeoil' if machine.firmware == 'secure' else ''}.fd"


def firmware_arguments(machine: Machine) -> list[str]:
    if machine.firmware == "bios":
        return []
    guarded = ["-M", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"]
    return [
        *(guarded if machine.firmware == "secure" else []),
        *("-drive", f"if=pflash,format=raw,readonly=on,file={firmware_file(machine, 'CODE')}"),
        *("-drive", f"if=pflash,format=raw,file={VARIABLES}"),
    ]


def tpm_arguments(tpm: int) -> list[str]:
    return [
        *("-chardev", f"socket,id=tpm,fd={tpm}", "-tpmdev", "emulator,id=tpm,chardev=tpm"),
        *("-device", "tpm-tis,tpmdev=tpm"),
    ]


def drive(name: str, path: Path, read_only: bool) -> list[str]:
    access = "readonly=on" if read_only else "discard=unmap"
    return ["-drive", f"if=none,id={name},format=raw,{access},file={escape(path.resolve())}"]


def storage_arguments(machine: Machine, iso: Path, disks: list[Disk]) -> list[str]:
    has_usb = machine.medium != "cd" or any(disk.bus == "usb" for disk in disks)
    medium = "usb-storage" if machine.medium == "usb" else "ide-cd,bus=ide.0"
    arguments = ["-device", "qemu-xhci"] if has_usb else []
    if machine.medium != "none":
        arguments += [*drive("iso", iso, True), "-device", f"{medium},drive=iso,bootindex=0"]
    for number, disk in enumerate(disks, 1):
        device = {
            "virtio": "virtio-blk-pci",
            "nvme": "nvme",
            "sata": f"ide-hd,bus=ide.{number}",
            "usb": "usb-storage",
        }[disk.bus]
        serial = f",serial={escape(disk.serial)}" if disk.serial else ""
        device += f",logical_block_size={disk.sector_len},physical_block_size={disk.sector_len}"
        arguments += drive(f"disk{number}", disk.path, disk.read_only)
        arguments += ["-device", f"{device},drive=disk{number}{serial}"]
    return arguments


def network_arguments(machine: Machine, forwards: dict[int, int], tap: int | None) -> list[str]:
    options = ["user", "id=net", f"restrict={'off' if machine.open_network else 'on'}"]
    options += [f"hostfwd=tcp:127.0.0.1:{outer}-:{inner}" for inner, outer in forwards.items()]
    user = ["-netdev", ",".join(options)]
    if tap is None:
        return [*user, "-device", "virtio-net-pci,netdev=net,romfile="]
    card = f"virtio-net-pci,netdev=lab,mac={machine.mac},romfile="
    arguments = ["-netdev", f"tap,id=lab,fd={tap}", "-device", card]
    if machine.user_cards:
        arguments += [*user, "-netdev", "hubport,id=uplink,hubid=0,netdev=net"]
    for number in range(1, machine.user_cards + 1):
        arguments += ["-netdev", f"hubport,id=port{number},hubid=0"]
        arguments += ["-device", f"virtio-net-pci,id=eth{number},netdev=port{number},romfile="]
    return arguments


def qemu_arguments(
    machine: Machine, iso: Path, disks: list[Disk], forwards: dict[int, int], tap: int | None = None
) -> list[str]:
    """The console's two files and the sockets are in QEMU's working directory."""
    return [
        *("-M", "q35", "-nodefaults", "-no-user-config", "-display", "none"),
        *("-m", str(machine.memory_mib), "-smp", f"{machine.cpus},threads={machine.threads}"),
        *processor_arguments(machine),
        *firmware_arguments(machine),
        *("-device", "VGA", "-device", "virtio-rng-pci"),
        *storage_arguments(machine, iso, disks),
        *network_arguments(machine, forwards, tap),
        *("-serial", "pipe:console", "-serial", "unix:shell.sock,server=on,wait=off"),
        *("-qmp", "unix:monitor.sock,server=on,wait=off"),
    ]
