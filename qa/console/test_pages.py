"""The lists and the administrator's pages, in a browser."""

import contextlib
import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from e2b import Sandbox, Secret, Volume
from playwright.sync_api import expect

from console.provider import CLIENT_ID, CLIENT_SECRET, LABEL, SETTINGS, Provider
from functional.support import (
    CLI,
    OWN,
    PATIENCE_S,
    attempt,
    listed_ids,
    new_key,
    output,
    unique,
)
from network.service import Services
from network.site import Site
from rig.support import ROOT
from templates import images

pytestmark = pytest.mark.console

FIRST_LOAD_MAX = 500_000
PAGES = ["", "sandboxes", "network", "templates", "volumes", "secrets", "start"]
ADMINISTRATION = ["teams", "keys", "sso", "audit", "cluster", "system"]


def test_every_page_loads_from_the_appliance_alone_within_the_budget(new_console, rig):
    console = new_console(color_scheme="dark")
    asked = []
    console.page.on("request", lambda request: asked.append(request))
    console.page.goto(rig.url)
    expect(console.field("API key")).to_be_focused()
    console.photograph("sign-in")
    console.field("API key").fill("e2b_wrong")
    console.button("Sign in").click()
    expect(console.page.get_by_role("alert")).to_contain_text("API key")
    console.sign_in(f" {rig.key} ")
    for page in PAGES + ADMINISTRATION:
        console.go(page)
        current = console.field("Sections").locator("[aria-current]")
        expect(current).to_have_attribute("href", f"#/{page}")
        expect(console.page.get_by_text("Loading…")).to_have_count(0)
        assert console.page.get_by_role("alert").all_inner_texts() == []
        console.photograph(f"dark-{page or 'overview'}")

    assert {urlsplit(request.url).netloc for request in asked} == {urlsplit(rig.url).netloc}
    files = {each.url: each for each in asked if re.search(r"/console/.*\.(js|css)$", each.url)}
    assert 0 < sum(each.sizes()["responseBodySize"] for each in files.values()) < FIRST_LOAD_MAX
    body = console.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(15, 19, 25)")
    console.button("Light theme").click()
    console.page.reload()
    expect(body).to_have_css("background-color", "rgb(245, 246, 248)")


def test_the_policy_stops_markup_even_from_the_consoles_own_code(new_console, rig):
    console = new_console()
    console.page.goto(f"{rig.url}/console")
    assert console.page.url == console.url
    with pytest.raises(Exception, match="TrustedHTML"):
        console.page.evaluate("document.body.innerHTML = '<b>'")
    console.page.evaluate(f"fetch('{rig.plain_url}/health').catch(() => {{}})")
    expect(console.field("API key")).to_be_visible()
    while len(console.faults) < 2:
        console.page.wait_for_timeout(50)
    assert [fault.split(":")[0] for fault in console.faults] == [
        "require-trusted-types-for",
        "connect-src",
    ]
    console.faults.clear()


def test_a_sandbox_is_made_paused_forked_and_killed_by_keyboard(console, owner):
    keys = console.page.keyboard
    console.button("Create sandbox").focus()
    keys.press("Enter")
    expect(console.field("Template")).to_be_focused()
    keys.press("Escape")
    expect(console.button("Create sandbox")).to_be_focused()
    keys.press("Enter")
    expect(console.field("Template")).to_be_focused()
    keys.press("Tab")
    keys.type("5\n")
    expect(console.button("Pause")).to_be_visible()
    (first,) = listed_ids(owner.key)
    info = Sandbox.get_info(first)
    assert round((info.end_at - info.started_at).total_seconds() / 60) == 5

    console.go("sandboxes")
    row = console.row("Sandboxes", first)
    console.button("Pause", row).press("Enter")
    expect(row).to_contain_text("paused")
    expect(console.button("Resume", row)).to_be_focused()
    keys.press("Tab")
    keys.press("Enter")
    console.answer("Fork", {"Copies": "2"})
    expect(console.row("Sandboxes", "running")).to_have_count(2)
    console.photograph("sandboxes")
    console.button("Resume", row).press("Enter")
    console.answer("Resume")
    expect(row).to_contain_text("running")
    console.button("Kill", row).press("Enter")
    console.answer("Kill")
    expect(row).to_have_count(0)
    assert first not in listed_ids(owner.key)
    console.go(f"sandboxes/{first}")
    expect(console.row("Log", "sandbox.ended")).to_contain_text("killed on request")


def test_two_thousand_sandboxes_are_searched_with_one_page_in_the_document(console, rig, owner):
    """The rig cannot hold so many, so the list of one is repeated on its way to the browser."""
    Sandbox.create()
    (real,) = rig.request("GET", "/sandboxes", key=owner.key)[1]
    many = [real | {"sandboxID": f"s{at:020}", "metadata": {"n": f"{at}."}} for at in range(2000)]
    console.page.route("**/sandboxes?*", lambda route: route.fulfill(json=many))
    expect(console.main).to_contain_text("1 to 50 of 2,000")
    assert console.row("Sandboxes", "running").count() == 50
    console.button("Next").click()
    expect(console.row("Sandboxes", "running").first).to_contain_text("n=50.")
    console.field("Search sandboxes").fill("BASE n=1999.")
    expect(console.row("Sandboxes", "running")).to_have_text([re.compile("^s0+1999")])


def test_a_denied_name_is_seen_and_turned_into_a_rule(admin, rig, owner, tmp_path):
    with contextlib.closing(Site(rig.lab, tmp_path)):
        assert rig.request("PUT", f"{OWN}/teams/{owner.name}/policy", {"maxFlows": 99})[0] == 200
        sandbox = Sandbox.create(timeout=1800)
        admin.go("network")
        expect(admin.main).to_contain_text("There has been no traffic")
        fetch = "curl -sS -o /dev/null -w '%{http_code}' http://allowed.test/"
        assert attempt(sandbox, fetch).exit_code != 0
        denied = admin.row("Flows", "denied").filter(has_text="allowed.test").first
        expect(denied).to_contain_text(sandbox.sandbox_id)
        admin.go("")
        admin.button("Allow", admin.row("Denied flows", "allowed.test")).click()
        expect(admin.field("Name or address")).to_have_value("allowed.test")
        admin.photograph("allow")
        admin.answer("Allow", {"Downloads only: GET and HEAD": True})
        assert output(sandbox, fetch) == "200"
        assert output(sandbox, f"{fetch} -d up") == "403"
        expect(admin.field("Chart: Start times")).to_contain_text(re.compile(r"Mean[\d.,]+ ms"))
        expect(admin.field("Chart: Memory")).to_contain_text(re.compile(r"Shared[1-9].* [MG]iB"))
        admin.photograph("overview")

        of_team = f"{OWN}/teams/{owner.name}/flows"
        assert sandbox.sandbox_id in str(rig.request("GET", of_team))
        assert sandbox.sandbox_id not in str(rig.request("GET", f"{OWN}/flows"))

        admin.go("network")
        expect(admin.row("Flows", "GET /")).to_contain_text("team allow")
        admin.photograph("network")
        admin.button("Remove", admin.row("Rules", "allowed.test")).click()
        admin.answer("Remove")
        policy = rig.request("GET", f"{OWN}/policy", key=owner.key)[1]
        assert (policy["allow"], policy["maxFlows"]) == ([], 99)


def test_a_read_only_key_is_offered_nothing_and_can_change_nothing(new_console, rig, owner):
    sandbox = Sandbox.create(timeout=1800)
    attempt(sandbox, "getent hosts denied.test")
    Volume.create("data")
    Secret.create("token", "value")
    console = new_console().sign_in(new_key(rig, owner.name, "read-only")["key"])
    own = f"sandboxes/{sandbox.sandbox_id}"
    shown = {
        "": "denied.test",
        "sandboxes": sandbox.sandbox_id,
        f"{own}/summary": "Details",
        f"{own}/terminal": "no such tab",
        "network": "denied.test",
        "templates": "built in",
        "volumes": "data",
        "volumes/data": "for members",
        "secrets": "token",
        **dict.fromkeys(ADMINISTRATION, "for administrators"),
    }
    for page, text in shown.items():
        console.go(page)
        expect(console.main).to_contain_text(text)
        assert set(console.main.get_by_role("button").all_inner_texts()) <= {"Hold"}, page

    changes = [
        ("POST", "/v2/sandboxes"),
        ("DELETE", f"/{own}"),
        ("POST", f"/{own}/pause"),
        ("POST", f"{OWN}/{own}/checkpoints/0/rollback"),
        ("PUT", f"{OWN}/policy"),
        ("DELETE", "/volumes/data"),
        ("POST", f"{OWN}/keys"),
    ]
    script = """changes => Promise.all(changes.map(async ([method, path]) => (await fetch(path, {
        method, body: '{"templateID": "base"}',
        headers: {"X-Redoubt-Proof": localStorage["redoubt.proof"]}})).status))"""
    assert console.page.evaluate(script, changes) == [403] * len(changes)
    assert listed_ids(owner.key) == [sandbox.sandbox_id]


def test_teams_quotas_and_keys_are_managed_and_a_revoked_key_is_signed_out(admin, new_console, rig):
    name = unique("team")
    admin.go("teams")
    admin.button("Create team").click()
    admin.answer("Create", {"Name": name, "Sandboxes": "3"})
    admin.field("Search teams").fill(name)
    admin.button("Quotas", admin.row("Teams", name)).click()
    choices = {
        "When memory runs out, pause rather than end the largest": True,
        "Give it its own copies of templates, so that it shares none of their pages": True,
    }
    admin.answer("Save", {"Memory, MiB": "2048", "I/O of each, MiB/s": "50", **choices})
    expect(admin.row("Teams", name)).to_contain_text(re.compile("0 of 3.*0 B of 2 GiB"))
    expect(admin.row("Teams", name)).to_contain_text("its own")
    saved = next(each for each in rig.request("GET", f"{OWN}/teams")[1] if each["name"] == name)
    assert (saved["pauseOnPressure"], saved["quota"]["sandboxDiskMBPerSecond"]) == (True, 50)
    admin.photograph("teams")

    admin.go("keys")
    admin.button("Create key").click()
    admin.answer("Create", {"Name": "ci", "Team": name, "Days until it expires": "2"})
    key = admin.field("Key").inner_text()
    admin.button("Close").click()
    _, made = rig.request("GET", f"{OWN}/whoami", key=key)
    assert (made["teamName"], made["role"], bool(made["expiresAt"])) == (name, "member", True)
    other = new_console().sign_in(key)
    expect(other.page.get_by_role("heading", level=1)).to_have_text("Get started")
    admin.field("Search keys").fill(name)
    admin.button("Revoke", admin.row("Keys", name)).click()
    admin.answer("Revoke")
    expect(other.field("API key")).to_be_visible()
    expect(other.page.get_by_role("alert")).to_contain_text("revoked")

    admin.go("teams")
    admin.field("Search teams").fill(name)
    admin.button("Delete", admin.row("Teams", name)).click()
    admin.answer("Delete")
    assert name not in [each["name"] for each in rig.request("GET", f"{OWN}/teams")[1]]
    admin.button("Sign out").click()
    expect(admin.field("API key")).to_be_visible()
    assert admin.context.cookies() == []


def test_volumes_and_secrets_are_managed(console, rig, owner):
    console.go("volumes")
    console.button("Create volume").click()
    console.fill({"Name": "no good", "Size, MiB": "64"})
    console.button("Create").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("name")
    console.answer("Create", {"Name": "data"})
    expect(console.row("Volumes", "data")).to_contain_text("64 MiB")
    console.photograph("volumes")
    console.follow("data")
    console.button("New file").click()
    console.answer("Create", {"Name": "a.txt"})
    console.field("File content").fill("kept")
    console.button("Save").click()
    expect(console.page.get_by_text("Saved /a.txt")).to_be_visible()
    console.button("Close").click()
    assert Volume.connect(Volume.list()[0].volume_id).read_file("/a.txt") == "kept"
    assert console.download(console.button("Download")) == b"kept"

    console.go("secrets")
    console.button("Create secret").click()
    console.answer("Create", {"Name": "token", "Value": "s3cret", "Hosts": "a.test, b.test"})
    console.button("Replace").click()
    console.answer("Replace", {"Value": "newer"})
    _, secret = rig.request("GET", "/secrets/token", key=owner.key)
    assert (secret["currentVersion"], secret["hosts"]) == (2, ["a.test", "b.test"])
    console.photograph("secrets")
    console.button("Delete").click()
    console.answer("Delete")
    expect(console.main).to_contain_text("Your team has no secrets")


@pytest.mark.soak
def test_a_failed_build_shows_its_log_and_its_cause(console, tmp_path):
    console.go("templates")
    (tmp_path / "junk.tar").write_text("junk")
    console.button("Upload an image").click()
    console.fill({"Archive": tmp_path / "junk.tar"})
    console.button("Upload").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("archive")
    console.button("Cancel").click()

    console.button("Build a template").click()
    console.answer("Build", {"Name": "broken", "Commands": "echo said$((6 * 7))\nexit 3"})
    expect(console.field("Build log")).to_contain_text("said42")
    expect(console.page.get_by_role("alert")).to_contain_text("3")
    console.photograph("build")
    console.go("templates")
    expect(console.row("Builds", "broken")).to_contain_text("error")
    console.photograph("templates")


@pytest.mark.soak
def test_an_uploaded_image_becomes_a_template_and_a_snapshot_travels(console, owner, tmp_path):
    archive = tmp_path / "app.tar"
    archive.write_bytes(images.docker_archive(images.make(images.root("busybox")), "corp/app:1"))
    console.go("templates")
    console.button("Upload an image").click()
    console.answer("Upload", {"Archive": archive})
    console.button("Build on it", console.row("Images", "corp/app:1")).click()
    console.answer("Build", {"Name": "app", "Commands": "echo built >/mark"})
    expect(console.main.locator(".badge")).to_have_text("ready")
    console.go("templates")
    console.follow("app")
    expect(console.row("Builds", "ready")).to_contain_text("default")
    console.go("templates")
    console.button("Create sandbox", console.row("Templates", "app")).click()
    console.answer("Create")
    console.follow("Terminal")
    expect(console.page.locator(".xterm-rows")).to_contain_text(re.compile(r"[#$]"))
    console.page.keyboard.type("cat /mark\n")
    expect(console.page.locator(".xterm-rows")).to_contain_text("built")

    console.button("Snapshot").click()
    console.answer("Take", {"Name": "kept"})
    console.go("templates")
    exported = tmp_path / "kept.snapshot"
    exported.write_bytes(console.download(console.page.get_by_role("link", name="Export")))
    console.button("Import a snapshot").click()
    console.answer("Import", {"Exported file": exported, "Name": "again"})
    assert Sandbox.create("again").files.read("/mark") == "built\n"
    for table, name in (("Snapshots", "kept"), ("Templates", "app"), ("Images", "corp/app")):
        console.button("Delete", console.row(table, name)).click()
        console.answer("Delete")
        expect(console.row(table, name)).to_have_count(0)


def test_the_audit_log_is_verified_in_the_browser_and_a_forged_one_is_not(admin):
    sandbox = Sandbox.create()
    admin.go("audit")
    expect(admin.row("Records", sandbox.sandbox_id)).to_contain_text("sandbox.created")
    admin.button("Verify").click()
    admin.answer("Verify")
    head = admin.field("Head").inner_text()
    admin.photograph("audit")
    sandbox.kill()
    admin.button("Verify").click()
    admin.answer("Verify", {"An earlier head": head.replace(" ", "\n  ", 3)})
    expect(admin.main).to_contain_text("agree with your earlier head")

    lines = admin.download(admin.page.get_by_role("link", name="Export")).decode().splitlines()
    at = next(at for at, line in enumerate(lines) if sandbox.sandbox_id in line)
    number, heads = lines[at].split()[0], [n for n in range(at) if "redoubt-audit-1" in lines[n]]
    flipped = lines[-1][:-1] + ("0" if lines[-1][-1] != "0" else "1")
    forgeries = {
        f"record {number} has been changed": [*lines[:at], lines[at].replace("sandbox.", "x.")],
        "are unsigned": lines[: at + 1],
        f"record {number} is missing|not those that": [*lines[:at], *lines[at + 1 :]],
        "signature of its head is wrong": [*lines[:-1], flipped],
        "is cut: it ends at": lines[: heads[-1] + 1],
    }
    admin.button("Verify").click()
    admin.fill({"An earlier head": head})
    for fault, forged in forgeries.items():
        body = "".join(f"{line}\n" for line in forged)
        admin.page.route("**/export", lambda route, _, body=body: route.fulfill(body=body), times=1)
        admin.button("Verify", admin.dialog).click()
        expect(admin.dialog.get_by_role("alert")).to_contain_text(re.compile(fault))


def test_the_lines_of_the_first_run_page_work_as_pasted(admin, tmp_path):
    admin.go("start")
    ca = admin.download(admin.page.get_by_role("link", name="Download the CA"))
    (tmp_path / "redoubt-ca.pem").write_bytes(ca)
    (tmp_path / "node_modules").symlink_to(ROOT / "qa/node_modules")
    admin.button("Create a key for these lines").click()
    admin.answer("Create", {"Name": "first"})
    expect(admin.field("Variables")).to_contain_text("E2B_API_KEY=e2b_")
    admin.photograph("start")
    variables = admin.field("Variables").inner_text()
    path = f"{sys.prefix}/bin:{ROOT}/build/tools/bin:{CLI.parent}:/usr/bin:/bin"
    for way, word in (("Python", "python3"), ("JavaScript", "node"), ("CLI", "redoubt")):
        admin.follow(way)
        expect(admin.field("Run a command")).to_contain_text(re.compile(f"^{word} "))
        script = f"{variables}\n{admin.field('Run a command').inner_text()}\n"
        printed = subprocess.check_output(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env={"PATH": path, "HOME": tmp_path},
            timeout=PATIENCE_S,
        )
        assert printed.strip() == b"hello"
    for way in ("Pi", "OpenCode"):
        admin.follow(way)
        expect(admin.main).to_contain_text(f"redoubt run {way.lower()} .")


def test_a_backup_and_the_bill_of_materials_are_downloaded(admin):
    admin.go("system")
    expect(admin.main).to_contain_text("This appliance runs from its ISO")
    backup = admin.download(admin.page.get_by_role("link", name="Download a backup"))
    assert backup.startswith(b"RDBT-BAK")
    sbom = admin.download(admin.page.get_by_role("link", name="Bill of materials"))
    assert json.loads(sbom)["spdxVersion"] == "SPDX-2.3"


@pytest.fixture
def provider(rig, tmp_path):
    with contextlib.closing(Services(rig.lab)) as services:
        yield Provider(services, tmp_path)
    assert rig.request("DELETE", SETTINGS)[0] == 204


def test_a_provider_is_set_up_and_its_user_signs_in(admin, new_console, owner, provider):
    admin.go("sso")
    admin.button("Set up").click()
    admin.button("Add a group").click()
    admin.fill(
        {
            "Name on the button": LABEL,
            "Issuer": provider.issuer,
            "Client ID": CLIENT_ID,
            "Client secret": CLIENT_SECRET,
            "Its CA, in PEM": provider.certificate.read_text(),
            **{"Group 1": "staff", "Team 1": "default", "Role 1": "read-only"},
            **{"Group 2": "research", "Team 2": owner.name},
        }
    )
    admin.photograph("provider-form")
    admin.answer("Save")
    # Saved again, it keeps the secret that the form does not show.
    admin.button("Change").click()
    admin.answer("Save", {"Seconds signed in": "3600"})
    expect(admin.row("Groups", "research")).to_contain_text(f"{owner.name}member")
    admin.photograph("sso")

    def authorize(route):
        back = provider.authorize(route.request.url, "ada", groups=["staff", "research"])
        route.fulfill(content_type="text/html", body=f'<a href="{back}">Log in</a>')

    user = new_console()
    user.page.route(f"{provider.issuer}/**", authorize)
    user.go("volumes")
    user.button(f"Continue with {LABEL}").click()
    user.page.get_by_role("link", name="Log in").click()
    expect(user.button("Create volume")).to_be_visible()
    assert user.page.url == f"{user.url}#/volumes"
    expect(user.field("Your team")).to_have_value(owner.name)
    user.field("Your team").select_option("default")
    expect(user.button("Create volume")).to_have_count(0)
