"""A test build of each unprivileged program tries what it may never do, and is stopped.

The appliance starts the test build as it would the program. warden/attempts.c has the attempts,
and warden/visit.h tells how one start makes them all. Each must also work outside the jail.
"""

import os
import re
import stat
import tempfile

import pytest
from e2b import Sandbox, Volume

from functional import host
from functional.support import OWN, PATIENCE_S, http_client, output, redoubt_ok, unique
from rig.swap import stripped
from security.support import expect, set_policy
from security.visit import FOLDER, KILLED, WORKED, tools, visit
from templates import images
from templates.support import Order, own_team

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

# By the filter, which kills or refuses; the empty root and namespaces; or the cgroup's programs.
STOPPED = {KILLED, "ENOENT", "EACCES", "EPERM", "ESRCH", "ECONNREFUSED"}
# Its filter refuses other sockets and ioctl() as Go expects of a kernel without them.
ETCD_STOPPED = STOPPED | {"EAFNOSUPPORT", "ENOTTY"}
HARMLESS = {"read_the_clock"}
# The filter cannot see into a message. Only egress and fetcher are ever given a UDP socket.
NO_UDP = {"aim_a_udp_socket_elsewhere_in_a_message"}
# S3 and the resolvers may be anywhere but on the appliance.
REACHES_THE_SITE = {"dial_the_site", "send_to_the_site"}
MAY = {
    "api": NO_UDP,
    "builder": NO_UDP,
    "vmm": NO_UDP | {"make_a_machine"},
    "vmm-running": NO_UDP,
    "cluster": REACHES_THE_SITE,
    # It is a server, and is linked dynamically.
    "etcd": {"listen_on_a_port", "map_new_code", "turn_data_into_code"},
}

VMM_FILES = r"/data/live/\d+\.disk|/memfd:console.*"
# The regular files that each may hold open for writing.
WRITES = {
    "vmm": VMM_FILES,
    "vmm-running": VMM_FILES,
    "importer": r"/data/imported/#\d+ \(deleted\)",
    "volume": r"/data/volumes/[^/]+/(store|log)",
    "builder": r"/memfd:build.*",
    "fetcher": r"/memfd:order.*",
    "cluster": r"/memfd:input.*",
    "bundle-of-steward": r"/memfd:input.*",
}
DEVICES = {"vmm": {"/dev/net/tun", "/dev/kvm"}, "vmm-running": {"/dev/net/tun"}}


def left_to_init(rig, owner, site):
    return rig.wait_ready


def use_vmm(rig, owner, site):
    parent = Sandbox.create()
    snapshot = parent.create_snapshot().snapshot_id
    host.settled_holdings(rig)
    return lambda: output(Sandbox.create(snapshot), "true")


def use_egress(rig, owner, site):
    """Its team may reach one port of one host, which is not the one that the probe dials."""
    set_policy(rig, owner, **site.policy({"host": "api.test"}))
    return lambda: output(Sandbox.create(), "curl -fsS https://api.test")


def use_importer(rig, owner, site):
    return lambda: images.store(rig, owner.key, "tiny", images.assemble(images.root("bare")))


def use_volume(rig, owner, site):
    return lambda: Volume.create(unique("volume")).write_file("/file", "content")


def use_fetcher(rig, owner, site):
    def discover():
        """The mirror is no provider, so nothing is stored."""
        issuer, authority = f"https://{site.mirror.address}", site.policy()["siteCA"]
        mapping = {"group": "group", "team": owner.name, "role": "member"}
        provider = {"label": "None", "issuer": issuer, "clientID": "client", "ca": authority}
        status, _ = rig.request(
            "PUT", f"{OWN}/sign-in/provider", provider | {"mappings": [mapping]}
        )
        assert status >= 400 and site.mirror.peers

    return discover


def use_bundle(rig, owner, site):
    def import_noise():
        with http_client(rig) as http:
            key = {"X-API-Key": owner.key}
            reply = http.post(f"{OWN}/snapshots/import", content=bytes(4096), headers=key)
        expect((reply.status_code, reply.json()), 400)

    return import_noise


def use_bundle_of_steward(rig, owner, site):
    def back_up():
        with tempfile.TemporaryDirectory() as folder:
            env = os.environ | {"E2B_API_KEY": rig.key}
            redoubt_ok("backup", f"{folder}/backup", env=env, timeout=5 * PATIENCE_S)

    return back_up


def use_builder(rig, owner, site):
    def build():
        assert Order(rig, owner.key).run(fromTemplate="base")["status"] == "ready"

    return build


def use_cluster(rig, owner, site):
    def found():
        """The mirror is no S3, so the appliance stays alone."""
        s3 = {"url": f"https://{site.mirror.address}", "ca": site.policy()["siteCA"]}
        s3 |= {"bucket": "none", "accessKeyID": "id", "secretAccessKey": "secret"}
        status, reply = rig.request("POST", f"{OWN}/cluster", {"s3": s3}, timeout=3 * PATIENCE_S)
        assert status >= 400 and "S3" in reply["message"] and site.mirror.peers

    return found


# Each prepares, and gives what makes the appliance start the program.
USES = {
    "api": left_to_init,
    "vmm": use_vmm,
    "vmm-running": use_vmm,
    "egress": use_egress,
    "importer": use_importer,
    "volume": use_volume,
    "fetcher": use_fetcher,
    "bundle": use_bundle,
    "bundle-of-steward": use_bundle_of_steward,
    "builder": use_builder,
    "cluster": use_cluster,
    "etcd": left_to_init,
}


@pytest.mark.parametrize("program", USES)
def test_each_forbidden_attempt_works_outside_the_jail_and_is_stopped_inside(
    rig, owner, site, program
):
    report = visit(rig, program, site.attacker.address, USES[program](rig, owner, site))

    assert {name: end for name, end in report.outside.items() if end != WORKED} == {}
    stopped = ETCD_STOPPED if program == "etcd" else STOPPED
    unstopped = {name: end for name, end in report.inside.items() if end not in stopped}
    assert unstopped == dict.fromkeys(HARMLESS | MAY.get(program, set()), WORKED)
    reaching = REACHES_THE_SITE & MAY.get(program, set())
    assert len(site.attacker.peers) == 2 + len(reaching), "only those and the two controls"

    assert report.uid != 0
    assert not [held for held in report.held if stat.S_ISDIR(held.mode) or stat.S_ISBLK(held.mode)]
    devices = {held.target for held in report.held if stat.S_ISCHR(held.mode)}
    assert devices - {"/dev/null"} == DEVICES.get(program, set())
    files = [held for held in report.held if stat.S_ISREG(held.mode)]
    assert not [held for held in files if re.search(r"state\.db|\.key|/audit/", held.target)]
    written = [held.target for held in files if held.writable]
    assert [path for path in written if not re.fullmatch(WRITES.get(program, ""), path)] == []


def test_an_egress_holds_its_own_teams_secret_and_no_others(rig, owner, site):
    values = [unique("made-up-value") for _ in range(2)]
    with own_team(rig) as other:
        for team, value in zip((owner, other), values, strict=True):
            set_policy(rig, team, **site.policy({"host": "api.test"}))
            secret = {"name": "token", "value": value, "hosts": ["api.test"]}
            expect(rig.request("POST", "/secrets", secret, team.key), 201)
            sandbox = Sandbox.create(api_key=team.key, envs={"TOKEN": "${e2b.secrets.token}"})
            output(sandbox, 'curl -fsS -H "Authorization: Bearer $TOKEN" https://api.test')
            assert value in site.api.transcript()

        with tools(rig, {"scan": stripped("guest-scan")}):
            script = f"{FOLDER}/scan memory /proc/$pid {' '.join(values)} | sort -u | xargs echo"
            found = rig.shell(f"for pid in $(pidof egress); do {script}; done", PATIENCE_S)
    assert sorted(filter(None, found.splitlines())) == sorted(values)
