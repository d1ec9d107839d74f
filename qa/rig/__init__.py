"""Boots the ISO in QEMU: for `make up`, the tests and the benchmarks."""

from rig.appliance import Rig
from rig.machine import Disk, Machine
from rig.shell import ShellError
from rig.support import RigError, wait_for
from rig.terminal import Terminal

__all__ = ["Disk", "Machine", "Rig", "RigError", "ShellError", "Terminal", "wait_for"]
