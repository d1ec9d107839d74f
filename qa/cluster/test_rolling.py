"""Three installed appliances are updated one by one, under a sandbox that goes on running."""

import dataclasses

import pytest
from e2b import Sandbox

from appliance import installing, releases
from cluster.nodes import await_etcd
from cluster.sandboxes import LOST_S, ask_server, await_agreed, await_ready, serve, through
from functional.support import output
from pointing import point_at

pytestmark = [pytest.mark.cluster, pytest.mark.soak]

UPDATE_PATIENCE_S = 7200
MOTD = "readlink /motd || true"


def test_a_rolling_update_ends_no_sandbox(appliances, tmp_path, monkeypatch):
    nodes, publisher = appliances, releases.Site(tmp_path)
    bundle = publisher.update("0.2.0", **publisher.other_base("new"))
    machines = [dataclasses.replace(installing.PLAIN, lab=True, mac=n.link.mac) for n in nodes]
    for node, machine in zip(nodes, machines, strict=True):
        installing.begin_install(node, publisher, machine, node.leg)
    for node, machine in zip(nodes, machines, strict=True):
        installing.finish_install(node)
        node.start(machine)
    for node in nodes:
        node.wait_ready()
        node.await_answer()
    nodes[0].found("--lost-after", str(LOST_S), wait=True)
    for node in nodes[1:]:
        node.join(nodes[0], wait=True)
    await_ready(nodes)
    await_etcd(nodes, 3)
    point_at(nodes[0], monkeypatch)
    sandbox = Sandbox.create(timeout=2 * UPDATE_PATIENCE_S, **through(nodes[0]))
    token = serve(sandbox, nodes[1])

    done = nodes[0].cli("cluster", "update", bundle, "--yes", timeout=UPDATE_PATIENCE_S)
    print(done.stderr)
    assert done.returncode == 0
    assert "will be ENDED" not in done.stderr

    await_ready(nodes)
    for node in nodes:
        assert installing.last_update(node)["state"] == "applied"
        await_agreed(nodes, node, "active")
        assert ask_server(sandbox, node) == (200, token)
    point_at(nodes[0], monkeypatch)  # its connections did not outlast the restart
    assert output(Sandbox.connect(sandbox.sandbox_id, **through(nodes[0])), MOTD) == ""
    assert output(Sandbox.create(**through(nodes[1])), MOTD) == "new\n"
