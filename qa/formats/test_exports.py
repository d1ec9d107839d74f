"""Each release's export starts on this build. native/ opens the other fixtures."""

import pytest
from e2b import Sandbox

from formats.archives import STORED
from functional.support import OWN, PATIENCE_S, http_client
from templates.support import own_team

pytestmark = pytest.mark.snapshots

FIRST_RELEASE = "0.1.0"


@pytest.mark.parametrize("release", sorted({FIRST_RELEASE, *(f.name for f in STORED.iterdir())}))
def test_a_stored_export_boots_with_its_image_and_its_disk(rig, release):
    content = (STORED / release / "export").read_bytes()
    with own_team(rig) as team, http_client(rig) as http:
        headers = {"X-API-Key": team.key}
        reply = http.post(f"{OWN}/snapshots/import", content=content, headers=headers)
        assert reply.status_code == 201, reply.text
        sandbox = Sandbox.create("whole", api_key=team.key, request_timeout=PATIENCE_S)
        assert sandbox.files.read("/from-the-image") == "in the image\n"
        assert sandbox.files.read("/from-the-disk") == "on the disk\n"
