"""Adds a release's site.tar.zst to stored/: what an administrator sets. It needs no rig."""

import sys
import tempfile
from pathlib import Path
from unittest import mock

from image import bundle, release, uki
from image.keys import Signer, make_keys

from formats.archives import STORED, WRITERS, pack, require_new
from rig.support import run_tool

BUILT = 1893553445

# Every setting that there is.
SETTINGS = """\
install_disk = /dev/vda
install_disk_erase = no
data_disk = /dev/vdb
data_disk_erase = no
management_interface = eth0 eth1
management_bond = lacp
management_vlan = 10
management_address = 192.0.2.10/24
management_gateway = 192.0.2.1
egress_interface = eth2 eth3
egress_bond = active-backup
egress_vlan = 20
egress_address = 198.51.100.10/24
egress_gateway = 198.51.100.1
dns = 192.0.2.53
ntp = time.test
names = other.test
domain = redoubt.test
https_port = 8443
http_port = 8080
pool_size = 3
audit_size_mib = 32
rescue_shell = ttyS1
smt = no
interpreter = auto
"""


def write_bundle(data: Path, scratch: Path, version: str) -> None:
    """Each part is a line of text, so none is signed or measured as a program is."""
    make_keys(scratch)
    signer = Signer(scratch)
    contents = {name: scratch / name for name in (*bundle.PARTS, "templates")}
    for name, path in contents.items():
        path.write_text(f"the {name}\n")
    (scratch / "release").write_text("6.12.0-fixture\n")
    facts = release.describe({**contents, "system": scratch}, version, BUILT)
    with (
        mock.patch.object(signer, "sign_program"),
        mock.patch.object(uki, "sign"),
        mock.patch.object(uki, "measurement", return_value=bytes(range(32)).hex()),
    ):
        bundle.write(data / "update.bundle", facts, contents, signer)
    (data / "given/release.pub").write_bytes(signer.public_key)


def main(version: str) -> None:
    archive = STORED / version / "site.tar.zst"
    require_new(archive)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        (data / "redoubt.conf").write_text(SETTINGS)
        run_tool(WRITERS / "write_site", data)
        write_bundle(data, Path(scratch, "release"), version)
        pack(data, archive)


if __name__ == "__main__":
    main(sys.argv[1])
