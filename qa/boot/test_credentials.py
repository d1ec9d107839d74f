"""Credentials are made on the machine or brought by its operator. None ships."""

import re
import subprocess

import pytest

from appliance.releases import read_part
from boot.support import KEY, fingerprint, shown_fingerprint, status, trust_console, wait_api
from rig import Machine
from rig.appliance import CREDENTIALS, default_iso
from rig.support import ROOT, find_tool, run_tool

pytestmark = pytest.mark.boot

SECRET = re.compile(rb"PRIVATE KEY-----\s+[A-Za-z0-9+/]{40}|" + KEY.pattern.encode())


def unzstd(*arguments, **options):
    command = [find_tool("zstd"), "-dqf", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def iso_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iso")
    run_tool("xorriso", "-osirrox", "on", "-indev", default_iso(), "-extract", "/", folder)
    run_tool("chmod", "-R", "u+w", folder)
    yield folder
    run_tool("rm", "-r", folder)


def test_the_search_finds_the_credentials_on_a_configuration_volume(private_rig):
    private_rig.configure()
    assert len(SECRET.findall(private_rig.volume.read_bytes())) == 2


def test_the_iso_and_the_hosts_root_hold_no_credential(iso_files):
    initrd = (iso_files / "boot/initrd").read_bytes()
    microcode = (ROOT / "build/cache/host-kernel/microcode.cpio").read_bytes()
    assert initrd.startswith(microcode)
    root = unzstd("-c", input=initrd.removeprefix(microcode))
    paths = set(re.findall(rb"070701[0-9A-F]{104}([^\0]+)", root))  # after each cpio header
    assert {b"bin/busybox", b"usr/bin/supervisor"} <= paths
    assert b"etc/shadow" not in paths
    assert SECRET.findall(root) == []
    assert SECRET.findall(default_iso().read_bytes()) == []


@pytest.mark.parametrize("part", ["base", "interpreter"])
def test_a_template_holds_no_password_or_host_key(iso_files, part, request):
    image = iso_files / f"{part}.ext4"
    request.addfinalizer(image.unlink)
    unzstd("-o", image, input=read_part(iso_files / "redoubt.update", part))

    def ask(request):
        return run_tool("debugfs", "-R", request, image)

    passwords = dict(line.split(":")[:2] for line in ask("cat /etc/shadow").splitlines())
    assert {"root", "user"} <= passwords.keys()
    assert all(re.fullmatch(r"[!*]+", password) for password in passwords.values())
    folders = ("/etc/ssh", "/etc/ssl/private", "/root/.ssh", "/home/user/.ssh")
    assert not re.findall(r"\S*(?:key|id_)\S*", "".join(ask(f"ls {name}") for name in folders))


@pytest.mark.soak
def test_a_made_key_is_shown_once_and_differs_on_each_new_disk(private_rig):
    rig, machine = private_rig, Machine(virtualization=False)
    rig.configure({"rescue_shell": "ttyS1"}, files=dict.fromkeys(CREDENTIALS))
    rig.start(machine)
    trust_console(rig)
    key, ca = rig.key, fingerprint(rig.ca_file.read_text())
    assert "formatting" in rig.shell("cat /run/log/system.log")
    assert key not in rig.shell("cat /run/log/system.log; strings /data/state.db*")

    start = len(rig.console())
    rig.shell("(sleep 1; reboot) &")
    rig.wait_console(r"(?s)restarting.*is starting.*The API is at", start=start)
    assert fingerprint(wait_api(rig)) == ca
    assert KEY.findall(rig.console()) == [key]
    assert status(rig)["persistent"] is True

    rig.stop()
    rig.data_disk.unlink()
    rig.start(machine)
    trust_console(rig)
    assert rig.key != key
    assert shown_fingerprint(rig) != ca
