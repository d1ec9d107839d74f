"""What differs between the clones of a template, which a kernel in its snapshot has to be told."""

import os
import pwd
from collections.abc import Mapping

# guest-init keeps both up to date.
VARIABLES_FILE = "/run/redoubt/environment"
IDENTITY_FILE = "/proc/sys/kernel/random/boot_id"

ACCOUNT = pwd.getpwuid(os.getuid())
DEFAULT_VARIABLES = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": ACCOUNT.pw_dir,
    "USER": ACCOUNT.pw_name,
    "LOGNAME": ACCOUNT.pw_name,
    "LANG": "C.UTF-8",
}


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except FileNotFoundError:
        return b""


def identity() -> bytes:
    return read(IDENTITY_FILE)


def variables() -> dict[str, str]:
    """The environment that a command would get now."""
    entries = (entry.partition("=") for entry in os.fsdecode(read(VARIABLES_FILE)).split("\0"))
    given = {name: value for name, _, value in entries if name}
    return {**DEFAULT_VARIABLES, "HOSTNAME": os.uname().nodename, **given}


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str | None]:
    return {name: new.get(name) for name in {*old, *new} if old.get(name) != new.get(name)}


def is_shell_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()
