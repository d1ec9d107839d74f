"""Debian's packages, for a guest that has no network. mirror.sh says which."""

from rig.support import ROOT

TARS = ROOT / "build/cache/test-mirror"


def use_mirror(tar: str) -> str:
    """A root shell line, after which apt knows only what is in that tar."""
    return (
        f"mkdir /tmp/mirror && tar -C /tmp/mirror -xf {tar} && rm {tar} && "
        "echo 'deb [trusted=yes] file:/tmp/mirror ./' >/etc/apt/sources.list && "
        "rm /etc/apt/sources.list.d/*"
    )
