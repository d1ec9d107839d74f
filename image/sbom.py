"""Prints the ISO's bill of materials, in SPDX 2.3. Its one argument is Redoubt's version.

A licence is given as Debian's whole notice, since reducing one to an SPDX expression would be a
guess. The same packages give the same bytes.
"""

import hashlib
import json
import re
import sys
import time
from typing import Any
from urllib.parse import quote

from image import contents
from image.contents import Package

Entry = dict[str, Any]

PRODUCT = "SPDXRef-redoubt"


def identifier(prefix: str, name: str, content: str) -> str:
    digest = hashlib.sha256(content.encode()).hexdigest()[:12]
    return f"{prefix}-{re.sub('[^A-Za-z0-9.]', '-', name)}-{digest}"


def package_url(package: Package) -> str:
    name, version = quote(package.name), quote(package.version, safe=":")
    if package.is_from_npm:
        return f"pkg:npm/{name}@{version}"
    return f"pkg:deb/debian/{name}@{version}?arch={package.architecture}&distro=debian-13"


def licence_id(package: Package) -> str:
    return identifier("LicenseRef", package.sources[0].name, package.notice)


def describe(package: Package) -> Entry:
    url = package_url(package)
    sources = ", ".join(f"{each.name} {each.version}" for each in package.sources)
    checksums = [{"algorithm": "SHA256", "checksumValue": package.sha256}]
    return {
        "SPDXID": identifier("SPDXRef", package.name, url),
        "name": package.name,
        "versionInfo": package.version,
        "supplier": "NOASSERTION" if package.is_from_npm else "Organization: Debian",
        "downloadLocation": "NOASSERTION",
        "filesAnalyzed": False,
        "sourceInfo": f"built package from: {sources}",
        "licenseDeclared": licence_id(package),
        "externalRefs": [
            {
                "referenceCategory": "PACKAGE-MANAGER",
                "referenceType": "purl",
                "referenceLocator": url,
            }
        ],
        **({"checksums": checksums} if package.sha256 else {}),
    }


def own(spdx_id: str, name: str, version: str) -> Entry:
    return {
        "SPDXID": spdx_id,
        "name": name,
        "versionInfo": version,
        "downloadLocation": "NOASSERTION",
        "filesAnalyzed": False,
    }


def relation(subject: str, kind: str, related: str) -> Entry:
    return {"spdxElementId": subject, "relationshipType": kind, "relatedSpdxElement": related}


def notices(packages: list[Package]) -> list[Entry]:
    texts = {licence_id(each): (each.sources[0].name, each.notice) for each in packages}
    for name, text in contents.common_licences().items():
        texts[identifier("LicenseRef", name, text)] = (f"/{contents.LICENCES}/{name}", text)
    return [
        {"licenseId": key, "name": name, "extractedText": text}
        for key, (name, text) in sorted(texts.items())
    ]


def document(version: str) -> Entry:
    packages = contents.packages()
    entries = {PRODUCT: own(PRODUCT, "redoubt", version)}
    relations = [relation("SPDXRef-DOCUMENT", "DESCRIBES", PRODUCT)]
    for package in packages:
        part, entry = f"{PRODUCT}-{package.part}", describe(package)
        if part not in entries:
            entries[part] = own(part, f"redoubt-{package.part}", version)
            relations.append(relation(PRODUCT, "CONTAINS", part))
        entries.setdefault(entry["SPDXID"], entry)
        relations.append(relation(part, "CONTAINS", entry["SPDXID"]))
    newest = time.gmtime(max(package.notice_time for package in packages))
    return {
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": "SPDXRef-DOCUMENT",
        "name": f"redoubt-{version}",
        "documentNamespace": identifier("urn:redoubt:sbom", version, json.dumps(entries)),
        "creationInfo": {
            "created": time.strftime("%Y-%m-%dT%H:%M:%SZ", newest),
            "creators": [f"Tool: redoubt-{version}"],
            "comment": "It is dated by its newest notice, so that it can be built again.",
        },
        "packages": list(entries.values()),
        "relationships": relations,
        "hasExtractedLicensingInfos": notices(packages),
    }


if __name__ == "__main__":
    json.dump(document(sys.argv[1]), sys.stdout, indent=1)
