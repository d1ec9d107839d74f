"""The audit log: what it holds, and that a change to it shows."""

import hashlib
import json
import re
import subprocess

import pytest
from e2b import Sandbox, Volume

from appliance.support import Log, verify
from functional import host
from functional.support import (
    OWN,
    PATIENCE_S,
    UNKNOWN_KEY,
    attempt,
    http_client,
    new_key,
    output,
    redoubt,
    redoubt_ok,
    routed,
    unique,
)
from rig import wait_for
from rig.support import ROOT
from snapshots import stored

pytestmark = pytest.mark.appliance


@pytest.fixture(scope="module")
def sandbox(rig):
    with Sandbox.create(timeout=3600, api_key=rig.key) as shared:
        yield shared


def test_it_says_who_did_what_and_holds_no_secret(rig, owner, tmp_path):
    logs, hidden = (Log(rig), Log(rig, "commands")), unique("hidden")
    made = new_key(rig, owner.name, "read-only")
    redoubt_ok("policy", "allow", "--team", owner.name, "pypi.org", env=rig.env())
    redoubt_ok("policy", "rm", "--team", owner.name, "pypi.org", env=rig.env())
    redoubt_ok("secret", "set", "openai", input=hidden)
    with Sandbox.create(envs={"A": hidden}) as sandbox:
        output(sandbox, "id -u", user="root", envs={"B": hidden})
        sandbox.files.write("a note", hidden)
        sandbox.files.read("a note")
        sandbox.files.remove("a note")
    volume = Volume.create(unique("audited"))
    volume.write_file("/kept", hidden)
    Volume.destroy(volume.volume_id)
    redoubt_ok("key", "revoke", made["keyID"], env=rig.env())

    admin, member = (rig.request("GET", f"{OWN}/whoami", key=k)[1] for k in (rig.key, owner.key))
    names = {admin["keyID"]: "admin", member["keyID"]: "member", sandbox.sandbox_id: "sandbox"}
    names |= {made["keyID"]: "key", member["teamID"]: "team", volume.volume_id: "volume"}
    assert [
        (
            names.get(each["actor"], each["actor"]),
            each["action"],
            names[each["subject"]],
            re.sub(r"^[\d.]+ ", "ADDRESS ", each["detail"]),
        )
        for log in logs
        for each in log.records()
        if each["teamID"] == member["teamID"]
    ] == [
        ("admin", "key.created", "key", f"read-only: {made['name']}"),
        ("admin", "rule.added", "team", "allow pypi.org"),
        ("admin", "policy.changed", "team", ""),
        ("admin", "rule.removed", "team", "allow pypi.org"),
        ("admin", "policy.changed", "team", ""),
        ("member", "secret.created", "team", "openai"),
        ("member", "sandbox.created", "sandbox", "from template base"),
        ("member", "sandbox.ended", "sandbox", "it was killed on request"),
        ("member", "volume.created", "volume", volume.name),
        ("member", "volume.deleted", "volume", volume.name),
        ("admin", "key.revoked", "key", f"read-only: {made['name']}"),
        ("token", "command.start", "sandbox", "ADDRESS as root runs /bin/bash -l -c 'id -u'"),
        ("token", "file.write", "sandbox", "ADDRESS writes 'a note'"),
        ("token", "file.read", "sandbox", "ADDRESS reads 'a note'"),
        ("token", "file.change", "sandbox", "ADDRESS removes 'a note'"),
        ("token", "volume.write", "volume", "ADDRESS writes /kept"),
    ]
    exported = "".join(log.export() for log in logs)
    assert [text for text in (hidden, made["key"], owner.key, rig.key) if text in exported] == []
    for log in logs:
        log.check(tmp_path)


def test_a_second_key_and_a_policys_settings_are_named(rig, team):
    sandbox, other = Sandbox.create(api_key=team.key), new_key(rig, team.name)
    log = Log(rig)
    for key in (team.key, other["key"]):
        Sandbox.connect(sandbox.sandbox_id, api_key=key)
    sandbox.update_network({"deny_out": ["203.0.113.0/24"]})
    policy = {"resolvers": ["203.0.113.53"]}
    assert rig.request("PUT", f"{OWN}/teams/{team.name}/policy", policy)[0] == 200
    shared = [each["actor"] for each in log.records() if each["action"] == "sandbox.shared"]
    assert shared == [other["keyID"]]
    assert log.details("rule.added") == ["deny 203.0.113.0/24", "resolver 203.0.113.53"]
    first = rig.request("GET", f"{OWN}/whoami")[1]["keyID"]
    assert re.search(f"key.found .* {first} administrator: ", log.run("export", "-"))


def test_flows_ports_and_refusals_have_a_log_of_their_own(rig, sandbox, team, tmp_path):
    log = Log(rig, "traffic")
    attempt(sandbox, "getent ahostsv4 closed.test; : </dev/tcp/203.0.113.9/81")
    with http_client(rig) as http:
        assert http.get("/page?hidden", headers=routed(sandbox, 8123)).status_code == 502
    assert rig.request("GET", "/sandboxes", key=UNKNOWN_KEY)[0] == 401
    for route in ("audit/actions", "audit/traffic/export", "audit/actions/head", "syslog"):
        assert rig.request("GET", f"{OWN}/{route}", key=team.key)[0] == 403

    denied = wait_for(lambda: len(got := log.details("flow.denied")) > 1 and got, "flows", 60)
    assert {"lookup A closed.test", "direct tcp 203.0.113.9:81"} <= {
        each.partition(" (")[0] for each in denied
    }
    assert [each.split(" ", 1)[1] for each in log.details("port.request")] == [
        "port 8123 GET /page"
    ]
    member = rig.request("GET", f"{OWN}/whoami", key=team.key)[1]["keyID"]
    actors = [each["actor"] for each in log.records() if each["action"] == "request.refused"]
    assert actors == ["", *[member] * 4]
    assert not re.search(f"hidden|{UNKNOWN_KEY}|{team.key}", log.export())
    log.check(tmp_path)
    assert "the earlier head is of actions" in verify(tmp_path, log.export(), Log(rig).earlier)


def test_a_users_text_stays_text(rig, sandbox, tmp_path):
    log = Log(rig, "commands")
    text = f"é\\x41\r\x1b[2J\n{log.start + 2} 2030-01-02T03:04:05.006Z key.created - - - forged"
    sandbox.files.write(text, "")
    (record,) = [each for each in log.records() if each["subject"] == sandbox.sandbox_id]
    assert record["detail"].endswith(f" writes '{text}'")
    for shown in (log.export(), log.run("ls", f"--after={log.start}")):
        (line,) = [line for line in shown.split("\n") if "forged" in line]
        assert line.isprintable()
        assert line.split()[2] == "file.write"
    log.check(tmp_path)


def test_a_removed_or_edited_record_and_a_cut_tail_are_found(rig, sandbox, tmp_path):
    log = Log(rig, "commands")
    sandbox.files.write("first", "")
    short = log.export()
    sandbox.files.write("second", "")
    whole, latest = log.export(), log.run("head")
    (line,) = [line for line in whole.splitlines(keepends=True) if "writes first" in line]
    number = line.split()[0]
    assert verify(tmp_path, "\ufeff" + whole.replace("\n", "\r\n"), f" {latest}\r\n") == ""
    assert f"record {number} is missing" in verify(tmp_path, whole.replace(line, ""), latest)
    edited = whole.replace("writes first", "writes other")
    assert f"record {number} has been changed" in verify(tmp_path, edited, latest)
    assert verify(tmp_path, short, log.earlier) == ""
    assert "it is cut" in verify(tmp_path, short, latest)

    shown = re.findall(r"signed by the key (\w+)", rig.console())[-1]
    verdict = redoubt_ok("audit", "verify", "-", "--key", shown.upper(), "--json", input=whole)
    assert json.loads(verdict)["keyChecked"] is True
    assert "another key" in redoubt("audit", "verify", "-", "--key", "0" * 64, input=whole).stderr


def test_the_format_is_what_the_manual_says(rig, tmp_path):
    """With nothing of ours, on the whole of a log, and on one that version 1 wrote."""
    for text in (Log(rig).run("export", "-"), (ROOT / "qa/appliance/actions-1.log").read_text()):
        first, *lines = text.splitlines()
        chain = first.split()[4]
        for line in lines:
            covered, _, last = line.rpartition(" ")
            if line.split()[2] != "redoubt-audit-1":
                chain = hashlib.sha256(f"{chain}{covered} ".encode()).hexdigest()
                assert chain == last
        *_, signed_hash, key = covered.split()
        assert signed_hash == chain
        (tmp_path / "key").write_bytes(bytes.fromhex("302a300506032b6570032100" + key))
        (tmp_path / "signature").write_bytes(bytes.fromhex(last))
        (tmp_path / "signed").write_text(f"{covered} ")
        check = "pkeyutl -verify -pubin -keyform DER -inkey key -rawin -in signed"
        subprocess.run(
            ["openssl", *check.split(), "-sigfile", "signature"], cwd=tmp_path, check=True
        )
        assert verify(tmp_path, text, first) == ""


def test_a_list_is_paged_and_refuses_what_it_cannot_do(rig, sandbox):
    log = Log(rig, "commands")
    for name in "abc":
        sandbox.files.make_dir(unique(name))
    numbers = [each["number"] for each in log.records()]
    _, page = rig.request("GET", f"{OWN}/audit/commands?after={log.start}&limit=2")
    assert ([each["number"] for each in page["records"]], page["more"]) == (numbers[:2], True)
    _, page = rig.request("GET", f"{OWN}/audit/commands?limit=2")
    assert (len(page["records"]), page["more"]) == (2, False)
    assert page["records"][-1]["number"] >= numbers[-1]
    for query, cause in (("all", "commands or traffic"), ("actions?team=a", "team is not")):
        status, reply = rig.request("GET", f"{OWN}/audit/{query}")
        assert (status, cause in reply["message"]) == (400, True)


def test_no_command_escapes_it_while_the_supervisor_is_down(rig, sandbox, tmp_path):
    log, actions = Log(rig, "commands"), Log(rig)
    output(sandbox, ": before")
    rig.shell("kill -STOP $(pidof supervisor)")
    try:
        output(sandbox, ": during")
    finally:
        host.crash(rig, "supervisor")
    output(sandbox, ": after")
    words = [each.split()[-1] for each in log.details("command.start")]
    assert list(dict.fromkeys(words)) == ["before'", "during'", "after'"]
    assert len(actions.details("supervisor.restarted")) == 1
    log.check(tmp_path)


def test_no_command_escapes_it_when_api_dies(rig, sandbox):
    log = Log(rig, "commands")
    output(sandbox, ": before")
    rig.shell("kill -STOP $(pidof supervisor)")
    try:
        output(sandbox, ": unheard")
        rig.shell("pid=$(pidof api); kill -9 $pid; while [ -e /proc/$pid ]; do sleep 1; done")
    finally:
        rig.shell("kill -CONT $(pidof supervisor)")
    rig.wait_ready()
    assert log.details("command.start")[-1].endswith("': unheard'")


@pytest.mark.soak
def test_a_full_disk_stops_new_work_and_loses_no_record(rig, sandbox, tmp_path):
    log, sent = Log(rig, "commands"), 0
    with http_client(rig) as http:

        def is_refused():
            nonlocal sent
            signal = {"process": {"tag": "é" * 4000}, "signal": "SIGNAL_SIGTERM"}
            reply = http.post("/process.Process/SendSignal", json=signal, headers=routed(sandbox))
            sent += reply.status_code == 404
            return "the audit log is not keeping up" in reply.text

        stored.fill_disk(rig, 2)
        try:
            rig.shell(f"cat /dev/zero >>{stored.BALLAST} 2>/dev/null || true")
            wait_for(is_refused, "calls to be refused", 5 * PATIENCE_S, 0)
            for route in (("GET", "/health"), ("POST", f"{OWN}/teams", {"name": unique("t")})):
                status, reply = rig.request(*route)
                assert (status, "No space left" in reply["message"]) == (503, True)
            assert log.run("head") != log.earlier
        finally:
            stored.empty_disk(rig)
        wait_for(lambda: not is_refused(), "service to return", PATIENCE_S)
    rig.wait_ready()
    wait_for(lambda: log.export().count(" command.signal ") == sent, "each record", 900, 20)
    log.check(tmp_path)
