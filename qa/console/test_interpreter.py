"""The cell runner, with the real code interpreter."""

import pytest
from e2b import Sandbox
from playwright.sync_api import expect

from functional.support import PATIENCE_S
from rig.appliance import INTERPRETER
from templates.interpreting import appliance, await_warming, rig  # noqa: F401

pytestmark = [pytest.mark.console, pytest.mark.soak]

PLOT = """import matplotlib.pyplot as plt, pandas
sales = pandas.DataFrame({"month": ["May", "June", "July"], "sold": [3, 7, 5]})
sales.plot.bar(x="month", figsize=(5, 2)); plt.show()
sales"""


def test_a_plot_a_table_an_error_and_an_interrupt(console, rig):  # noqa: F811
    await_warming(rig)
    sandbox = Sandbox.create(INTERPRETER, timeout=1800, request_timeout=PATIENCE_S)
    console.go(f"sandboxes/{sandbox.sandbox_id}/cells")

    def run(code):
        expect(console.button("Run")).to_be_visible()
        console.field("Cell").fill(code)
        console.button("Run").click()

    run(PLOT)
    plot = console.field("Run 1").get_by_role("img", name="Plot")
    expect(plot).to_have_js_property("complete", True)
    assert plot.evaluate("plot => plot.naturalWidth") > 300
    table = console.field("Run 1").locator("iframe").content_frame
    expect(table.get_by_role("row").last).to_contain_text("July")
    console.photograph("cells")

    run("print('begun', flush=True); import time; time.sleep(900)")
    expect(console.field("Run 2").locator(".stdout")).to_have_text("begun")
    console.button("Interrupt").click()
    run("sales.sold.sum() / undefined")
    expect(console.field("Run 3").locator(".stderr")).to_contain_text("NameError: name 'undefined'")
    console.field("Language").select_option("bash")
    run("echo $((6 * 7))")
    expect(console.field("Run 4").locator(".stdout")).to_have_text("42")
