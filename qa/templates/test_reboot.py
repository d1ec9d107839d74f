"""A power cut, on an appliance of its own."""

import pytest
from e2b import Sandbox, Template, wait_for_port

from functional.support import output
from snapshots.support import appliance_time
from snapshots.test_reboot import appliance, boot, rig  # noqa: F401
from templates import images
from templates.support import build

pytestmark = [pytest.mark.templates, pytest.mark.soak]


def test_a_power_cut_loses_no_template_that_was_ready(rig, owner):  # noqa: F811
    images.store(rig, owner.key, "busybox", images.make(images.root("busybox")))
    built = build(
        Template()
        .from_image("busybox")
        .run_cmd("echo installed >/index.html")
        .set_start_cmd("httpd -f -p 8000", wait_for_port(8000)),
        tags=["v1"],
    )

    rig.cut_power()
    boot(rig)

    assert [(tag.tag, tag.build_id) for tag in Template.get_tags(built.name)] == [
        ("v1", built.info.build_id)
    ]
    sandbox = Sandbox.create(f"{built.name}:v1")
    assert output(sandbox, "wget -qO- localhost:8000") == "installed\n"
    earliest = appliance_time(rig)
    assert earliest - 2 <= int(output(sandbox, "date +%s")) <= appliance_time(rig) + 2
