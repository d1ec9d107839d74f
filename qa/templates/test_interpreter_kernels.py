"""A kernel that is not built in: R's."""

import base64

import e2b
import pytest
from e2b_code_interpreter import Sandbox

from functional.support import PATIENCE_S, output
from templates.interpreting import appliance, await_warming, rig, run, shown, succeed  # noqa: F401
from templates.mirror import TARS, use_mirror

pytestmark = [pytest.mark.templates, pytest.mark.soak]

INSTALL = "apt-get update && apt-get install -y --no-install-recommends r-cran-irkernel"


def check_r(box):
    succeed(box, "x <- 7", "r")
    assert shown(box, "cat(x * 6)", "R") == "42"
    assert "too far" in run(box, "stop('too far')", "r").error.value
    (plot,) = succeed(box, "plot(1:3)", "r").results
    assert base64.b64decode(plot.png).startswith(b"\x89PNG")

    variable = "cat(Sys.getenv('ONCE', 'unset'))"
    assert shown(box, variable, "r", envs={"ONCE": 'é "a"'}) == 'é "a"'
    assert shown(box, variable, "r") == "unset"

    with pytest.raises(e2b.TimeoutException):
        run(box, "repeat {}", "r", timeout=10)
    assert shown(box, "cat(x)", "r") == "7"


def test_r_runs_once_it_is_installed(rig):  # noqa: F811
    await_warming(rig)
    with Sandbox.create(timeout=3600, request_timeout=PATIENCE_S) as box:
        with pytest.raises(e2b.SandboxException, match='no kernel for "r"'):
            run(box, "1", "r")
        box.files.write("/tmp/r.tar", (TARS / "r.tar").read_bytes(), request_timeout=PATIENCE_S)
        output(box, f"{use_mirror('/tmp/r.tar')} && {INSTALL}", user="root", timeout=1800)
        check_r(box)

        succeed(box, "set.seed(1)", "r")
        snapshot = box.create_snapshot(request_timeout=PATIENCE_S).snapshot_id
        with Sandbox.create(snapshot, request_timeout=PATIENCE_S) as clone:
            Sandbox.delete_snapshot(snapshot)
            assert shown(box, "cat(runif(1))", "r") == "0.2655087"
            assert shown(clone, "cat(runif(1))", "r") != "0.2655087"
