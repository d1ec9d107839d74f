"""Templates and builds when a program of the host ends."""

import pytest
from e2b import Sandbox, Template

from functional import host
from functional.support import PATIENCE_S, output
from rig import wait_for
from templates import images
from templates.support import Order, build, run_step

pytestmark = [pytest.mark.templates, pytest.mark.soak]


def slow_build(rig, key: str) -> Order:
    order = Order(rig, key)
    assert order.start(fromImage="busybox", steps=[run_step("echo begun; sleep 3600")])[0] == 202
    order.await_line("begun")
    return order


def team_folders(rig) -> set[str]:
    return set(rig.shell("ls /data/templates/teams").split())


@pytest.fixture(autouse=True)
def busybox(rig, owner) -> None:
    images.store(rig, owner.key, "busybox", images.make(images.root("busybox")))


def test_a_new_supervisor_keeps_templates_and_ends_builds(rig, owner):
    kept, doomed = (
        build(Template().from_image("busybox").set_envs({"NAME": name}), name)
        for name in ("kept", "doomed")
    )
    Template.assign_tags("kept", "v1")
    orphan = Sandbox.create("doomed", timeout=3600)
    Template.delete("doomed")
    before = team_folders(rig)
    order = slow_build(rig, owner.key)

    host.crash(rig, "supervisor")

    status, reply = rig.request("GET", f"{order.path}/status", key=owner.key)
    assert (status, "build again" in reply["message"]) == (404, True)
    assert (host.pids(rig, "builder"), team_folders(rig) - before) == (set(), set())
    assert Template.get_build_status(kept.info).status == "ready"
    assert output(Sandbox.create("kept:v1"), "echo $NAME") == "kept\n"
    assert not Template.exists("doomed")

    # A deleted template's files go with its last sandbox, and a snapshot does without them.
    snapshot = orphan.create_snapshot().snapshot_id
    orphan.kill()
    wait_for(lambda: doomed.info.build_id not in team_folders(rig), "its files to go", PATIENCE_S)
    assert output(Sandbox.create(snapshot), "echo $NAME") == "doomed\n"


def test_a_build_outlasts_api_and_reports_its_builders_end(rig, owner):
    order = slow_build(rig, owner.key)
    host.crash(rig, "api")
    assert order.status()["status"] == "building"

    (builder,) = host.pids(rig, "builder")
    assert "Seccomp:\t2" in rig.shell(f"cat /proc/{builder}/status")
    rig.shell(f"kill -9 {builder}")

    assert "its builder crashed" in order.await_end()["reason"]["message"]
    build_id = order.path.rpartition("/")[2]
    assert not [name for name in team_folders(rig) if name.startswith(build_id)]
