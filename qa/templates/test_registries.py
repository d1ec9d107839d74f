"""Pulls from Debian's docker-registry, through the CLI, the API and the SDK."""

import contextlib
import json
import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import BuildException, Sandbox, Template

from functional.support import (
    CLI,
    OWN,
    PATIENCE_S,
    http_client,
    new_key,
    output,
    redoubt,
    redoubt_ok,
    unique,
)
from rig.support import wait_for
from templates import images
from templates.registries import OPEN, PASSWORD, USER, Registries
from templates.support import build, own_team

pytestmark = pytest.mark.templates

LOGIN = {"username": USER, "password": PASSWORD}


@pytest.fixture(scope="module")
def lab(rig, tmp_path_factory):
    assert rig.lab.is_up(), "these tests need a rig on the lab's network: see docs/building.md"
    with contextlib.ExitStack() as held:
        yield Registries(rig.lab, tmp_path_factory.mktemp("reg"), held)


@pytest.fixture
def allow(rig, lab):
    """Allows a registry, with the lab's CA, until the test ends."""

    def put(host, **settings):
        body = {"ca": lab.authority.certificate.read_text(), **settings}
        status, reply = rig.request("PUT", f"{OWN}/registries/{host}", body)
        assert status == 200, reply

    yield put
    for registry in rig.request("GET", f"{OWN}/registries")[1]:
        assert rig.request("DELETE", f"{OWN}/registries/{registry['host']}") == (204, None)


def small(**options):
    """An image that no team has yet."""
    return images.assemble(images.layer(images.file("name", unique("image"))), **options)


def large():
    noise = images.layer(images.file("noise", random.randbytes(2 << 20)))
    return images.assemble(images.layer(images.file("first")), noise)


def pull(rig, team, reference, **login):
    body = {"reference": reference, **login}
    return rig.request("POST", f"{OWN}/images/pull", body, key=team.key, timeout=PATIENCE_S)


def pulled(rig, team, reference, **login):
    status, image = pull(rig, team, reference, **login)
    assert status == 201, image
    return image


def refused(rig, team, reference, status, words, **login):
    got, reply = pull(rig, team, reference, **login)
    assert got == status, reply
    assert words in reply["message"]
    assert PASSWORD not in reply["message"]


def names(rig, team):
    return [image["name"] for image in rig.request("GET", f"{OWN}/images", key=team.key)[1]]


def jailed(rig):
    return rig.shell("pidof fetcher importer || true").split()


def test_only_an_administrator_allows_a_registry(rig, lab, allow, owner):
    lab.push("guarded:1", small())
    refused(rig, owner, f"{OPEN}/guarded:1", 403, f"`redoubt registry add {OPEN}`")
    refused(rig, owner, "ubuntu:22.04", 403, "`redoubt registry add docker.io`")
    assert rig.request("PUT", f"{OWN}/registries/{OPEN}", {}, key=owner.key)[0] == 403
    allow(OPEN, plainHTTP=True, **LOGIN)
    assert rig.request("DELETE", f"{OWN}/registries/{OPEN}", key=owner.key)[0] == 403
    [seen] = json.loads(redoubt_ok("registry", "ls", "--json"))
    assert seen["host"] == OPEN and not LOGIN.keys() & seen.keys()
    reader = {"reference": f"{OPEN}/guarded:1"}
    assert (
        rig.request(
            "POST", f"{OWN}/images/pull", reader, key=new_key(rig, owner.name, "read-only")["key"]
        )[0]
        == 403
    )

    pulled(rig, owner, f"{OPEN}/guarded:1")
    assert rig.request("DELETE", f"{OWN}/registries/{OPEN}") == (204, None)
    refused(rig, owner, f"{OPEN}/guarded:1", 403, "not allowed")
    assert names(rig, owner) == [f"{OPEN}/guarded:1"]


@pytest.mark.parametrize(
    ("host", "settings", "words"),
    [
        ("registry", {}, "a '.' or a port"),
        ("a.test:0", {}, "HOST or HOST:PORT"),
        ("a.test", {"username": USER}, "both a username and a password"),
        ("a.test", {"ca": "not PEM"}, "PEM certificates"),
        ("a.test", {"mirrors": ["https://b.test"]}, "with no scheme"),
        ("a.test", {"hosts": ["*"]}, "another host"),
        ("a.test", {"insecure": True}, "insecure"),
    ],
)
def test_a_wrong_entry_is_refused(rig, host, settings, words):
    status, reply = rig.request("PUT", f"{OWN}/registries/{host}", settings)
    assert status == 400 and words in reply["message"]
    assert rig.request("GET", f"{OWN}/registries") == (200, [])


def test_tags_digests_and_indexes(rig, lab, allow, owner):
    allow(OPEN, plainHTTP=True)
    amd64, arm64 = small(Env=["MODE=ci"]), small(platform="linux/arm64")
    both = lab.push("team/app:1", images.index(arm64, amd64))
    image = pulled(rig, owner, f"{OPEN}/team/app:1")
    assert (image["id"], image["digest"], image["env"]) == (amd64.id, both.digest, {"MODE": "ci"})

    moved = lab.push("team/app:1", small())
    assert pulled(rig, owner, f"{OPEN}/team/app:1")["id"] == moved.id
    for digest in (both.digest, amd64.digest):
        image = pulled(rig, owner, f"{OPEN}/team/app@{digest}")
        assert (image["id"], image["digest"]) == (amd64.id, digest)
    assert "no layer is downloaded" in image["log"][-1]

    lab.push("team/app:arm", images.index(arm64))
    refused(rig, owner, f"{OPEN}/team/app:arm", 400, "only for linux/arm64")
    refused(rig, owner, f"{OPEN}/team/app@{arm64.digest}", 400, "is for linux/arm64")
    refused(rig, owner, f"{OPEN}/team/app:2", 404, "manifest unknown")


def test_each_compression_gives_the_tree_of_an_upload(rig, lab, allow, owner):
    allow(OPEN, plainHTTP=True)
    first, second = (images.layer(images.file("a", text)) for text in ("one", "two"))
    uploaded = images.store(rig, owner.key, "uploaded", images.assemble(first, second, first))
    for compression in ("gzip", "zstd"):
        made = images.assemble(first, second, first, compression=compression, Cmd=[compression])
        lab.push(f"packed:{compression}", made)
        image = pulled(rig, owner, f"{OPEN}/packed:{compression}")
        assert (image["id"], image["root"]) == (made.id, uploaded["root"])


def test_the_cli_with_a_private_ca_a_basic_login_and_a_redirect(rig, lab, allow, owner, tmp_path):
    made = lab.push("private:1", small())
    ca = tmp_path / "ca.pem"
    ca.write_bytes(
        b"\xef\xbb\xbf" + lab.authority.certificate.read_bytes().replace(b"\n", b" \r\n")
    )
    as_administrator = {"env": {**os.environ, "E2B_API_KEY": rig.key}}

    def add(*options):
        words = ("registry", "add", "https://Basic.test/", "--username", USER, *options)
        redoubt_ok(*words, input=f"{PASSWORD}\r\n", **as_administrator)

    add()
    assert "is not trusted" in redoubt("image", "pull", "basic.test/private:1").stderr
    add("--ca", ca)
    assert "it leads to blobs.test" in redoubt("image", "pull", "basic.test/private:1").stderr
    add("--ca", ca, "--host", "blobs.test")
    lab.blob_requests.clear()
    assert redoubt_ok("image", "pull", "basic.test/private:1") == "basic.test/private:1\n"
    assert lab.blob_requests == [(made.id, None), (made.manifest["layers"][0]["digest"], None)]

    wrong = redoubt("image", "pull", "--username", USER, "basic.test/private:1", input="wrong")
    assert wrong.returncode == 1 and "the login was refused" in wrong.stderr
    listed = redoubt_ok("registry", "ls", **as_administrator).splitlines()[1].split()
    assert listed[:2] == ["basic.test", USER] and listed[-1] == "blobs.test"
    assert PASSWORD not in str(rig.request("GET", f"{OWN}/registries"))
    redoubt_ok("registry", "rm", "basic.test", **as_administrator)
    assert redoubt_ok("registry", "ls", "-q") == ""


def test_token_login(rig, lab, allow, owner):
    allow("token.test", hosts=["auth.test"])
    public, private = lab.push("public/app:1", small()), lab.push("secret/app:1", small())
    assert pulled(rig, owner, "token.test/public/app:1")["id"] == public.id
    assert pulled(rig, owner, "token.test/secret/app:1", **LOGIN)["id"] == private.id
    refused(rig, owner, "token.test/secret/app:1", 403, "it needs a login")
    wrong = {**LOGIN, "password": "wrong"}
    refused(rig, owner, "token.test/secret/app:1", 403, "the login was refused", **wrong)


def test_mirrors_are_tried_in_order(rig, lab, allow, owner):
    made = lab.push("hub/library/ubuntu:22.04", small())
    allow(OPEN, plainHTTP=True)
    allow("docker.io", mirrors=["unknown.test", "closed.test", f"{OPEN}/none", f"{OPEN}/hub"])
    image = pulled(rig, owner, "ubuntu:22.04")
    assert (image["name"], image["id"]) == ("ubuntu:22.04", made.id)
    given_up = [line for line in image["log"] if line.startswith("Giving up")]
    for line, cause in zip(
        given_up, ("no such name", "Connection refused", "HTTP 404"), strict=True
    ):
        assert cause in line
    refused(rig, owner, "ubuntu:22.04", 400, "never sent its login", **LOGIN)

    own = lab.push("unmirrored:1", small())
    allow(OPEN, plainHTTP=True, mirrors=[f"{OPEN}/none"])
    refused(rig, owner, f"{OPEN}/unmirrored:1", 404, "not found")
    allow(OPEN, plainHTTP=True, mirrors=[f"{OPEN}/none"], fallback=True)
    assert pulled(rig, owner, f"{OPEN}/unmirrored:1")["id"] == own.id


def test_a_name_cannot_lead_a_pull_to_the_appliance(rig, allow, owner):
    allow("appliance.test")
    refused(rig, owner, "appliance.test/app", 403, "the appliance's own")


def test_a_damaged_layer_leaves_nothing(rig, lab, allow, owner):
    allow("basic.test", hosts=["blobs.test"], **LOGIN)
    lab.damaged.add(lab.push("damaged:1", small()).manifest["layers"][0]["digest"])
    done = redoubt("image", "pull", "basic.test/damaged:1")
    assert done.returncode == 1 and "digest" in done.stderr
    assert (names(rig, owner), jailed(rig)) == ([], [])


def test_progress_is_streamed(rig, lab, allow, owner):
    allow(OPEN, plainHTTP=True)
    made = lab.push("large:1", large())
    with http_client(rig) as http:
        body = {"reference": f"{OPEN}/large:1", "progress": True}
        reply = http.post(f"{OWN}/images/pull", json=body, headers={"X-API-Key": owner.key})
    *steps, last = map(json.loads, reply.text.splitlines())
    total = sum(layer["size"] for layer in made.manifest["layers"])
    assert steps[0]["done"] < total and steps[-1] == {"done": total, "total": total}
    assert last["image"]["id"] == made.id


def test_a_pull_is_jailed_and_ends_with_its_client(rig, lab, allow, owner):
    allow("basic.test", hosts=["blobs.test"], timeout=600, **LOGIN)
    held = lab.push("held:1", large()).manifest["layers"][1]["digest"]
    lab.blob_gate.clear()
    with subprocess.Popen([CLI, "image", "pull", "basic.test/held:1"]) as client:
        try:
            wait_for(lambda: (held, None) in lab.blob_requests, "the layer's request", PATIENCE_S)
            facts = rig.shell(
                "cd /proc/$(pidof fetcher); grep -E '^(Uid|Seccomp|CapEff):' status; ls root/"
            )
            assert facts.split() == ["Uid:", *["700"] * 4, "CapEff:", "0" * 16, "Seccomp:", "2"]
            client.send_signal(signal.SIGTERM)
            wait_for(lambda: not jailed(rig), "the pull to end", PATIENCE_S)
        finally:
            client.kill()
            lab.blob_gate.set()
    assert names(rig, owner) == []


@pytest.mark.soak
def test_a_killed_fetcher_fails_only_its_pull(rig, lab, allow, owner):
    allow("basic.test", hosts=["blobs.test"], timeout=600, **LOGIN)
    made, witness = lab.push("killed:1", large()), Sandbox.create()
    held = made.manifest["layers"][1]["digest"]
    lab.blob_gate.clear()
    with ThreadPoolExecutor() as pool:
        try:
            pulling = pool.submit(pull, rig, owner, "basic.test/killed:1")
            wait_for(lambda: (held, None) in lab.blob_requests, "the layer's request", PATIENCE_S)
            rig.shell("kill -9 $(pidof fetcher)")
            status, reply = pulling.result(PATIENCE_S)
        finally:
            lab.blob_gate.set()
    assert status >= 500 and "fetcher" in reply["message"], reply
    assert names(rig, owner) == []
    assert output(witness, "echo alive") == "alive\n"
    assert pulled(rig, owner, "basic.test/killed:1")["id"] == made.id


def test_entries_are_sealed_and_outlast_the_supervisor(rig, lab, allow, owner):
    made = lab.push("secret/kept:1", small())
    allow("token.test", hosts=["auth.test"], **LOGIN)
    assert rig.shell("cat /data/state.db* | grep -ac 'p@ss' || true").strip() == "0"
    rig.shell("kill -9 $(pidof supervisor)")
    wait_for(lambda: rig.request("GET", f"{OWN}/registries")[0] == 200, "a new supervisor")
    rig.wait_ready()
    assert pulled(rig, owner, "token.test/secret/kept:1")["id"] == made.id


@pytest.mark.soak
def test_an_uploaded_archive_is_never_replaced_by_a_pull(rig, lab, allow, owner, tmp_path):
    allow(OPEN, plainHTTP=True)
    lab.push("twin:1", small())
    own = images.assemble(images.root("bare"))
    (tmp_path / "own.tar").write_bytes(images.oci_archive(own, f"{OPEN}/twin:1"))
    create = ("template", "create-from-image", "--cpu-count", "1", "--memory-mb", "256")
    redoubt_ok(*create, "--no-cache", "--image", tmp_path / "own.tar")
    build(Template().from_image(f"{OPEN}/twin:1"), skip_cache=True)
    assert [image["id"] for image in json.loads(redoubt_ok("image", "ls", "--json"))] == [own.id]


def test_a_build_that_must_pull_again_does_not_settle_for_its_old_copy(rig, lab, allow, owner):
    allow(OPEN, plainHTTP=True)
    lab.push("stale:1", small(Labels={"unused": "\0"}))
    pulled(rig, owner, f"{OPEN}/stale:1")
    rig.request("DELETE", f"{OWN}/registries/{OPEN}")
    with pytest.raises(BuildException, match=f"redoubt registry add {OPEN}"):
        build(Template().from_image(f"{OPEN}/stale:1"), skip_cache=True)


def test_a_template_is_built_from_a_registry(rig, lab, allow, owner):
    allow("token.test", hosts=["auth.test"])
    lab.push("secret/box:1", images.make(images.root("busybox"), Env=["MODE=pulled"]))
    built = build(Template().from_image("token.test/secret/box:1", USER, PASSWORD))
    assert any("Downloading layer 1 of 1" in line for line in built.log)
    assert not any(PASSWORD in line for line in built.log)
    with Sandbox.create(built.name) as sandbox:
        assert output(sandbox, "echo $MODE") == "pulled\n"
    with own_team(rig) as other:
        refused(rig, other, "token.test/secret/box:1", 403, "it needs a login")
