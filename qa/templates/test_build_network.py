"""A build's steps have the network that its team's policy allows, and no more."""

import re
from collections.abc import Iterator

import pytest

from functional.support import OWN, redoubt_ok
from network.site import OTHER, Site
from templates import images
from templates.support import Order, run_step

pytestmark = pytest.mark.templates


@pytest.fixture
def site(rig, tmp_path) -> Iterator[Site]:
    assert rig.lab.is_up(), "this test needs a rig on the lab's network: see docs/building.md"
    servers = Site(rig.lab, tmp_path)
    yield servers
    servers.close()


def test_a_step_reaches_only_what_the_team_may(rig, owner, site):
    images.store(rig, owner.key, "busybox", images.make(images.root("busybox")))
    policy = {"allow": [{"host": "allowed.test"}]}
    assert rig.request("PUT", f"{OWN}/teams/{owner.name}/policy", policy)[0] == 200
    order = Order(rig, owner.key)
    steps = [
        run_step("wget -qO- http://allowed.test/"),
        run_step(f"wget -qO- http://other.test/ || wget -qO- http://{OTHER}/"),
    ]

    assert order.run(fromImage="busybox", steps=steps)["reason"]["step"] == "2"

    assert "allowed.test" in order.log()
    assert (len(site.allowed.requests), site.other.peers) == (1, [])
    (hint,) = re.findall(r"redoubt (net log \w+)", "\n".join(order.log()))
    assert "other.test" in redoubt_ok(*hint.split())
