"""Debian's Chromium, pointed at the rig and at nothing else."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from functional.support import PATIENCE_S
from rig import Rig
from rig.support import ROOT, find_tool

SCREENSHOTS = ROOT / "build/screenshots"
ARGUMENTS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Anything that runs calls this. No text from a guest may ever do so.
MARKUP = "<img src=x onerror=alarm()><script>alarm()<\\script>"


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_tool("chromium"), args=ARGUMENTS)


class Console:
    """One user's browser. `faults` has whatever no page may ever do."""

    def __init__(self, browser: Browser, rig: Rig, **options) -> None:
        self.url = f"{rig.url}/console/"
        self.faults: list[str] = []
        self.context = browser.new_context(
            ignore_https_errors=True, viewport={"width": 1360, "height": 850}, **options
        )
        self.context.set_default_timeout(PATIENCE_S * 1000)
        self.context.expose_function("alarm", lambda: self.faults.append("a guest's text ran"))
        self.context.expose_function("violated", self.faults.append)
        self.context.add_init_script("""
            if (window === top) addEventListener("securitypolicyviolation", (event) =>
                violated(`${event.violatedDirective}: ${event.blockedURI} ${event.sample}`));
        """)
        self.page: Page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(f"{error}\n{error.stack}"))

    def sign_in(self, key: str, place: str = "") -> "Console":
        self.page.goto(f"{self.url}#/{place}")
        self.field("API key").fill(key)
        self.page.keyboard.press("Enter")
        expect(self.button("Sign out")).to_be_visible()
        expect(self.page.get_by_role("heading", level=1)).to_be_visible()
        return self

    def go(self, place: str) -> None:
        self.page.goto(f"{self.url}#/{place}")

    def follow(self, name: str, within: Locator | None = None) -> None:
        (within or self.main).get_by_role("link", name=name, exact=True).click()

    def button(self, name: str, within: Locator | None = None) -> Locator:
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label, exact=True)

    def row(self, table: str, text: str) -> Locator:
        rows = self.page.get_by_role("table", name=table, exact=True).get_by_role("row")
        return rows.filter(has_text=text)

    @property
    def main(self) -> Locator:
        return self.page.get_by_role("main")

    @property
    def dialog(self) -> Locator:
        return self.page.get_by_role("dialog")

    def fill(self, fields: dict) -> None:
        """Fills in the open dialog. A value is text, a box's state, or a file."""
        for label, value in fields.items():
            field = self.dialog.get_by_label(label, exact=True)
            if isinstance(value, bool):
                field.set_checked(value)
            elif isinstance(value, Path):
                field.set_input_files(value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(value)
            else:
                field.fill(value)

    def answer(self, verb: str, fields: dict | None = None) -> None:
        """Fills in the open dialog, and waits until it has been carried out."""
        self.fill(fields or {})
        pressed = self.button(verb, self.dialog)
        pressed.click()
        refusal = self.dialog.get_by_role("alert")
        expect(pressed.and_(self.page.locator("[aria-busy=true]"))).to_have_count(0)
        assert refusal.all_inner_texts() == []
        expect(pressed).to_have_count(0)

    def download(self, control: Locator) -> bytes:
        with self.page.expect_download() as started:
            control.click()
        return Path(started.value.path()).read_bytes()

    def photograph(self, name: str) -> None:
        """With SCREENSHOTS=1, for a person to look at."""
        if os.environ.get("SCREENSHOTS"):
            expect(self.page.get_by_text("Loading…")).to_have_count(0)
            self.page.screenshot(path=SCREENSHOTS / f"{name}.png")
