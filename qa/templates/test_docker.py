"""Docker runs in a sandbox that is built from the recipe."""

import shutil

import pytest

from functional.support import output, redoubt_ok
from rig.support import ROOT
from templates.mirror import TARS, use_mirror
from templates.support import BUILD_PATIENCE_S

pytestmark = [pytest.mark.templates, pytest.mark.soak]

RECIPE = ROOT / "rootfs-build/templates/docker/Dockerfile"
BUSYBOX = ROOT / "build/cache/test-roots/busybox.tar"


def test_docker_runs_a_container_with_a_published_port(owner, new_sandbox, tmp_path):
    shutil.copy(TARS / "docker.tar", tmp_path)
    offline = f"USER root\nCOPY docker.tar /tmp/\nRUN {use_mirror('/tmp/docker.tar')}\n"
    (tmp_path / "Dockerfile").write_text(RECIPE.read_text().replace("USER root\n", offline))
    options = ("--name", "docker", "--cpu-count", "1", "--memory-mb", "1024")
    redoubt_ok("template", "build", *options, tmp_path, timeout=3 * BUILD_PATIENCE_S)
    sandbox = new_sandbox("docker")

    sandbox.files.write("busybox.tar", BUSYBOX.read_bytes())
    output(sandbox, "docker import busybox.tar busybox")
    assert output(sandbox, "docker info --format '{{.Driver}}'") == "overlay2\n"
    serve = "echo pid $$ >/tmp/index.html; httpd -f -h /tmp"
    output(sandbox, f"docker run --detach --memory 64m --publish 8000:80 busybox sh -c '{serve}'")
    fetch = "curl -sf --retry 60 --retry-delay 1 --retry-all-errors 127.0.0.1:8000"
    assert output(sandbox, fetch) == "pid 1\n"
