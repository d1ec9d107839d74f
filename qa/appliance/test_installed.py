"""One machine with Secure Boot and a TPM, from a blank disk to its first update.

Its network has no gateway, name server or time server.
"""

import json
import re
import shutil
import subprocess
import tarfile

import pytest
from e2b import Sandbox

from appliance import installing
from appliance.alone import appliance  # noqa: F401
from appliance.installing import MARK, OTHER_KEY, RECOVERY_KEY, audited, last_update
from appliance.releases import flip, parts_of
from boot.support import ADDRESS, fingerprint, status
from functional.support import OWN, PATIENCE_S, new_key, output, redoubt, redoubt_ok
from pointing import point_at
from rig import Terminal
from rig.support import ROOT, run_tool

pytestmark = pytest.mark.appliance


@pytest.fixture(scope="module")
def server(module_rig, site):
    installing.install(module_rig, site)
    installing.boot(module_rig)
    with pytest.MonkeyPatch.context() as patch:
        point_at(module_rig, patch)
        yield module_rig


def test_the_system_image_is_at_most_100_mb():
    assert sum(path.stat().st_size for path in (ROOT / "build/system").iterdir()) <= 100_000_000


def test_the_iso_carries_the_cli(site, tmp_path):
    run_tool(
        "xorriso", "-osirrox", "on", "-indev", site.iso, "-extract", "/redoubt", tmp_path / "cli"
    )
    assert "selftest" in subprocess.check_output([tmp_path / "cli", "--help"], text=True)


def test_the_firmware_starts_it_and_it_lacks_nothing(server):
    assert re.search(r'starting Boot\w+ "Redoubt"', server.console())
    facts = status(server)
    assert [facts[name] for name in ("installed", "secureBoot", "tpm", "diskEncrypted")] == [
        True
    ] * 4
    assert (facts["lacks"], facts["rescueShell"]) == ([], False)
    assert output(Sandbox.create(), "echo $((6 * 7))") == "42\n"


def test_the_console_shows_the_state_with_nothing_in_reach(server):
    ca = fingerprint(server.ca_file.read_text()).upper()
    server.wait_console(
        f"Health +ready\nAddress +https://{ADDRESS}.*\nCA +{ca}\n"
        r"Clock +not synchronized, .*\nLoad +\d"
    )
    assert RECOVERY_KEY not in server.console()


def test_selftest_passes(server):
    rows = json.loads(redoubt_ok("selftest", "--json"))
    assert {row["result"] for row in rows} == {"ok"}, rows
    assert {"protection", "pause", "fork", "audit"} <= {row["check"] for row in rows}


def test_rescue_takes_the_recovery_key_and_is_audited(server):
    with Terminal(server) as terminal:
        terminal.choose("rescue", OTHER_KEY)
        terminal.expect("(?s)not this machine's recovery key.*Press Enter for the menu")
        assert audited(server, "rescue.opened") == []
        terminal.choose("rescue", RECOVERY_KEY.replace("-", " "))
        terminal.expect("(?s)This is a root shell.*# ")
        assert audited(server, "rescue.opened") == ["a root shell on /dev/ttyS0"]
        assert "/dev/mapper/root / squashfs ro" in terminal.run("cat /proc/mounts")
        terminal.run("mount -t tmpfs -o ro full /data/notes")
        terminal.type("exit")
        terminal.expect("Press Enter for the menu")

        terminal.choose("rescue", RECOVERY_KEY)  # with no room for its record on the disk
        terminal.expect("(?s)This is a root shell.*# ")
        assert len(audited(server, "rescue.opened")) == 2
        terminal.run("umount /data/notes")
        terminal.type("exit")
        terminal.expect("Press Enter for the menu")
    assert len(audited(server, "recovery.refused")) == 1
    assert OTHER_KEY not in server.console()


def test_the_support_bundle_has_the_log_and_no_secret(server, tmp_path):
    redoubt_ok("secret", "set", "token", input=MARK)
    redoubt_ok("support", tmp_path / "support.tar.gz")
    with tarfile.open(tmp_path / "support.tar.gz") as tar:
        files = {each.name: tar.extractfile(each).read().decode() for each in tar if each.isfile()}
    assert "is starting" in files["support/log.txt"]
    assert "Linux version" in files["support/kernel-log.txt"]
    assert "interpreter = no" in files["support/settings.txt"]
    assert [name for name, text in files.items() if re.search("Usage:|not found", text)] == []
    for secret in (MARK, server.key, RECOVERY_KEY, "PRIVATE KEY"):
        assert secret not in "".join(files.values())


@pytest.mark.parametrize("path", ["update", "backup", "support"])
def test_maintenance_is_for_administrators(server, path):
    member = new_key(server, "default")["key"]
    assert server.request("GET", f"{OWN}/{path}", key=member)[0] == 403


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("manifest", "is not signed by the key that signed this system"),
        ("part", "altered or damaged, in its part root"),
        ("cut", "cut short, in its part root"),
        ("publisher", "is not signed by the key that signed this system"),
        ("other", "it is not an update of Redoubt"),
    ],
)
def test_a_bad_bundle_is_refused(server, site, tmp_path, fault, cause):
    bundle = tmp_path / "bad.update"
    source = {"publisher": ROOT / "build/redoubt.update", "other": site.iso}
    with source.get(fault, site.update("9.0.0")).open("rb") as good:
        bundle.write_bytes(good.read(parts_of(site.update("9.0.0"))["loader"][0]))
    if fault == "cut":
        with bundle.open("r+b") as file:
            file.truncate(1 << 20)
    elif fault in ("manifest", "part"):
        flip(bundle, 50 if fault == "manifest" else 1 << 20)
    done = redoubt("update", "apply", "--yes", bundle)
    shutil.rmtree(tmp_path)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert server.request("GET", f"{OWN}/update") == (200, {"last": None, "staged": None})


def test_an_update_keeps_a_paused_sandbox_and_the_disk_shows_nothing(server, site):
    sandbox = Sandbox.create(timeout=3600)
    installing.start_witness(sandbox)
    sandbox.pause(request_timeout=PATIENCE_S)

    code, said = installing.apply(server, site.update("9.0.0"))

    assert code == 0, said
    assert "1 paused sandboxes and 0 snapshots keep their files" in said
    assert (last_update(server)["state"], last_update(server)["to"]) == ("applied", "9.0.0")
    assert "recovery key" not in server.console().rpartition("init: restarting")[2]
    assert installing.has_memory(installing.resume(sandbox.sandbox_id))
    assert len(audited(server, "update.applied")) == 1

    server.stop()
    assert installing.disk_holds(server, b"LUKS\xba\xbe")
    assert not installing.disk_holds(server, MARK.encode())
