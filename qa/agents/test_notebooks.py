"""What needs the code interpreter, and so an appliance of its own: run_code, and the analyst."""

# ruff: noqa: F811

import base64
import os
import subprocess
import sys

import pytest

from agents.mcp import connected
from agents.model import Call, Model, steps
from agents.sample import KEY
from functional.support import PATIENCE_S, listed_ids
from rig.appliance import INTERPRETER
from rig.support import ROOT
from templates.interpreting import appliance, await_warming, rig  # noqa: F401

pytestmark = [pytest.mark.agents, pytest.mark.soak]

PNG = b"\x89PNG\r\n\x1a\n"


def test_run_code_keeps_variables_and_returns_plots_and_errors(rig, owner):
    await_warming(rig)
    with connected(rig, "v2", "http") as mcp:
        box = {"sandbox_id": mcp.data("create_sandbox", template=INTERPRETER)["sandbox_id"]}
        assert mcp.text("run_code", **box, code="x = 6") == "The code ran, with no output."
        assert mcp.text("run_code", **box, code="print('é'); x * 7") == "output:\né\n42\n"
        assert "ZeroDivisionError" in mcp.text("run_code", **box, code="1 / 0", fails=True)
        endless = {"code": "while True: pass", "timeout_seconds": 2}
        assert "interrupted after 2" in mcp.text("run_code", **box, **endless, fails=True)
        plot = "import matplotlib.pyplot as plt; plt.plot([1, x]); plt.show()"
        image = mcp.call("run_code", **box, code=plot)["content"][0]
        assert base64.b64decode(image["data"]).startswith(PNG)


def test_the_analyst_answers_from_the_data_and_saves_its_chart(rig, owner, tmp_path):
    await_warming(rig)
    (tmp_path / "sales.csv").write_text("region,sold\nnorth,5\nsouth,7\nnorth,4\n")
    cells = (
        "import pandas; table = pandas.read_csv('/home/user/data.csv'); table.profit",
        "sold = table.groupby('region').sold.sum(); print(sold.idxmax(), sold.max())",
        "sold.plot.bar();",
    )
    working = steps(*(Call("run_python", {"code": cell}) for cell in cells))
    with Model(
        lambda asked: working(asked) if len(asked.results) < 3 else asked.results[1]
    ) as model:
        said = subprocess.check_output(
            [sys.executable, ROOT / "clients/examples/analyst.py", "sales.csv", "Who sold most?"],
            cwd=tmp_path,
            env=os.environ | {"MODEL_URL": model.url, "MODEL": "script", "MODEL_KEY": KEY},
            text=True,
            timeout=3 * PATIENCE_S,
        )
    assert said.strip() == "north 9"
    assert "AttributeError" in model.requests[-1].results[0]
    assert (tmp_path / "chart-1.png").read_bytes().startswith(PNG)
    assert listed_ids(owner.key) == []
