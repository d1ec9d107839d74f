"""Three installed appliances are updated one by one, under a sandbox that goes on running."""

import dataclasses
from contextlib import ExitStack

import pytest
from e2b import Sandbox

from appliance import installing, releases
from cluster.nodes import Node, await_etcd
from functional.support import PATIENCE_S, output
from pointing import point_at

pytestmark = [pytest.mark.cluster, pytest.mark.soak]


def test_a_rolling_update_ends_no_sandbox(site, tmp_path, monkeypatch):
    publisher = releases.Site(tmp_path)
    nodes = [Node(site, number) for number in (1, 2, 3)]
    with ExitStack() as held:
        for node in nodes:
            held.callback(node.data_disk.unlink, missing_ok=True)
            held.callback(node.cut_power)
            machine = dataclasses.replace(installing.PLAIN, lab=True, mac=node.link.mac)
            installing.install(node, publisher, machine, node.leg)
            installing.boot(node, machine)
            node.await_answer()
        nodes[0].found("--lost-after", "60", wait=True)
        for node in nodes[1:]:
            node.join(nodes[0], wait=True)
        await_etcd(nodes, 3)
        point_at(nodes[0], monkeypatch)
        sandbox = Sandbox.create(timeout=7200, request_timeout=PATIENCE_S)
        sandbox.files.write("/dev/shm/kept", "in memory")

        bundle = publisher.update("0.2.0", **publisher.other_base("new"))
        named = ",".join(node.id for node in nodes)
        nodes[0].run("cluster", "update", bundle, "--node", named, "--yes", timeout=7200)

        assert [installing.last_update(node)["state"] for node in nodes] == ["applied"] * 3
        assert {each["state"] for each in nodes[0].status()["nodes"]} == {"active"}
        assert output(sandbox, "cat /dev/shm/kept") == "in memory"
