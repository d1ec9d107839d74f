"""The bill of materials agrees with what the appliance runs."""

import json

import pytest

from functional.support import output, redoubt_ok
from rig.support import ROOT

pytestmark = pytest.mark.appliance


@pytest.fixture(scope="module")
def sbom(rig):
    served = redoubt_ok("sbom", "-", env=rig.env())
    assert served == (ROOT / "build/redoubt.spdx.json").read_text()
    return json.loads(served)


def contents(sbom, part):
    inside = {
        each["relatedSpdxElement"]
        for each in sbom["relationships"]
        if each["spdxElementId"] == f"SPDXRef-redoubt-{part}"
    }
    return {each["name"]: each for each in sbom["packages"] if each["SPDXID"] in inside}


def test_it_lists_exactly_the_packages_of_base_with_their_notices(sbom, new_sandbox):
    sandbox, listed = new_sandbox(), contents(sbom, "base")
    installed = output(sandbox, "dpkg-query -Wf '${Package} ${Version}\\n'").splitlines()
    assert {f"{name} {each['versionInfo']}" for name, each in listed.items()} == set(installed)
    texts = {
        each["licenseId"]: each["extractedText"] for each in sbom["hasExtractedLicensingInfos"]
    }
    for name in ("bash", "libgcc-s1"):  # the second's is a link
        notice = sandbox.files.read(f"/usr/share/doc/{name}/copyright")
        assert texts[listed[name]["licenseDeclared"]] == notice
    assert all(texts[each["licenseDeclared"]] for each in sbom["packages"] if "supplier" in each)
    assert sandbox.files.read("/usr/share/common-licenses/GPL-2") in texts.values()


def test_it_has_the_systems_own_parts_and_the_interpreters(rig, sbom):
    system = contents(sbom, "system")
    assert f"linux-image-{rig.shell('uname -r').strip()}" in system
    assert rig.shell("mkfs.xfs -V").split()[-1] in system["xfsprogs"]["versionInfo"]
    assert {"busybox", "ca-certificates", "isolinux", "musl", "openssl"} <= set(system)
    assert "python3-pandas" in contents(sbom, "code-interpreter-v1")


def test_it_has_the_consoles_libraries_but_not_its_bundler(sbom):
    console = contents(sbom, "console")
    wanted = json.loads((ROOT / "host/console/package.json").read_text())["dependencies"]
    assert {name: console[name]["versionInfo"] for name in wanted} == wanted
    assert "esbuild" not in console
    url = console["@xterm/xterm"]["externalRefs"][0]["referenceLocator"]
    assert url == f"pkg:npm/%40xterm/xterm@{wanted['@xterm/xterm']}"
