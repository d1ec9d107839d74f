"""Archives that must be refused, each with the words that name the cause."""

import gzip
import json
import random
import tarfile
from typing import Any

from templates.images import (
    OCI,
    Entry,
    Image,
    archive,
    assemble,
    compress,
    digest_of,
    directory,
    docker_archive,
    docker_members,
    entry,
    file,
    hardlink,
    index,
    layer,
    oci_archive,
    oci_members,
    symlink,
)

LAYER = layer(file("noise", random.Random(1).randbytes(20_000)))
OTHER_LAYER = layer(file("other", "other"))
GOOD, OTHER = assemble(LAYER), assemble(OTHER_LAYER)
WHOLE = oci_archive(GOOD)
GOOD_BLOB = f"blobs/{GOOD.manifest['layers'][0]['digest'].replace(':', '/')}"
GOOD_DOCKER_LAYER = f"{0:064x}/layer.tar"


def of_entries(*entries: Entry) -> bytes:
    return oci_archive(assemble(layer(*entries)))


def with_manifest(image: Image, **changes: Any) -> Image:
    changed = Image(dict(image.blobs))
    changed.descriptor = changed.add(f"{OCI}.manifest.v1+json", {**image.manifest, **changes})
    return changed


def with_blob(image: Image, blob: bytes) -> bytes:
    """Its one layer is replaced, and only its configuration still has the old digest."""
    changed = Image(dict(image.blobs), image.descriptor)
    return oci_archive(with_manifest(changed, layers=[changed.add(f"{OCI}.layer.v1.tar", blob)]))


def without_end_mark(tar: bytes) -> bytes:
    return tar[: (len(tar.rstrip(b"\0")) + 511) // 512 * 512]


def header_of_size(size: int) -> bytes:
    return file("huge", size=size)[0].tobuf(tarfile.PAX_FORMAT) + bytes(4096)


def two_images() -> bytes:
    first, second = docker_members(GOOD, "one:1"), docker_members(OTHER, "two:2")
    [other] = json.loads(second["manifest.json"])
    listing = [*json.loads(first["manifest.json"]), {**other, "Layers": ["other.tar"]}]
    return archive(
        {**second, **first, "other.tar": OTHER_LAYER, "manifest.json": json.dumps(listing).encode()}
    )


ARM = assemble(LAYER, platform="linux/arm64")
SHORT_LAYER = {**GOOD.manifest["layers"][0], "size": 1}

BAD: dict[str, tuple[bytes, str]] = {
    "empty": (b"", "the archive is empty"),
    "no tar": (b"<html>Sign in</html>\n" * 100, "not a tar archive"),
    "a root file system": (LAYER, "neither index.json nor the manifest.json"),
    "cut in a header": (WHOLE[:1100], "truncated"),
    "cut in a blob": (WHOLE[:15_000], "truncated"),
    "cut before its end mark": (without_end_mark(WHOLE), "truncated"),
    "cut gzip": (gzip.compress(WHOLE)[:10_000], "truncated"),
    "cut zstd": (compress(WHOLE, "zstd")[:10_000], "truncated"),
    "cut layer": (oci_archive(assemble(LAYER[:20_500])), "layer 1: .*truncated"),
    "cut compressed layer": (with_blob(GOOD, gzip.compress(LAYER)[:9000]), "layer 1: .*truncated"),
    "damaged header": (WHOLE[:1024] + b"X" + WHOLE[1025:], "damaged"),
    "changed blob": (
        archive({**oci_members(GOOD), GOOD_BLOB: gzip.compress(OTHER_LAYER)}),
        f"wrong digest: expected {GOOD.manifest['layers'][0]['digest']}",
    ),
    "changed configuration": (
        archive({**docker_members(GOOD), f"{GOOD.id[7:]}.json": OTHER.blobs[OTHER.id]}),
        f"wrong digest: expected {GOOD.id}",
    ),
    "changed plain layer": (
        archive({**docker_members(GOOD), GOOD_DOCKER_LAYER: OTHER_LAYER}),
        f"layer 1: wrong digest: expected {digest_of(LAYER)}, but it is {digest_of(OTHER_LAYER)}",
    ),
    "changed compressed layer": (
        with_blob(GOOD, compress(OTHER_LAYER, "zstd")),
        f"layer 1: wrong digest: expected {digest_of(LAYER)}, but it is {digest_of(OTHER_LAYER)}",
    ),
    "wrong size": (oci_archive(with_manifest(GOOD, layers=[SHORT_LAYER])), "layer 1: wrong size"),
    "missing layer": (
        archive({path: blob for path, blob in oci_members(GOOD).items() if path != GOOD_BLOB}),
        "layer 1: the archive lacks",
    ),
    "unlisted layer": (oci_archive(with_manifest(GOOD, layers=[])), "has 0 layers"),
    "no JSON": (archive({"index.json": b"{"}), "index.json is not JSON"),
    "wrong type": (oci_archive(assemble(LAYER, Env=[1])), "Env is not a list of strings"),
    "several images": (two_images(), "several images: give the name of one, such as one:1"),
    "NUL": (oci_archive(assemble(LAYER, Env=["A=\0"])), "Env is not a list of strings"),
    "arm64": (oci_archive(ARM), "wrong architecture: the image is for linux/arm64"),
    "arm64 by its configuration": (docker_archive(ARM), "the image is for linux/arm64"),
    "arm64 in an index": (oci_archive(index(ARM)), "the image is for linux/arm64"),
    "windows": (oci_archive(assemble(LAYER, platform="windows/amd64")), "for windows/amd64"),
    "escaping path": (of_entries(file("a/../../etc/passwd")), '"a/../../etc/passwd": .*escapes'),
    "escaping hard link": (of_entries(hardlink("a", "../etc/passwd")), "hard link: .*escapes"),
    "escaping whiteout": (of_entries(file("a/.wh...")), "the whiteout names no file"),
    "escaping member": (archive({"../index.json": b"{}"}), "escapes"),
    "hard link to nothing": (of_entries(hardlink("a", "b")), '"b", which is not in the image'),
    "hard link to a directory": (of_entries(directory("d"), hardlink("a", "d")), "a directory"),
    "loop of links": (of_entries(symlink("a", "a"), file("a/b")), "too many symbolic links"),
    "file under a file": (of_entries(file("a"), file("a/b")), '"a" is not a directory'),
    "file for a root": (of_entries(file(".")), "the root must be a directory"),
    "bad access list": (
        of_entries(file("a", xattrs={"system.posix_acl_access": b"\2\0\0\0x"})),
        "system.posix_acl_access is malformed",
    ),
    "bad device": (of_entries(entry("a", tarfile.CHRTYPE, devmajor=4096)), "device number"),
    "large archive": (header_of_size(65 << 30), "over the limit of 64 GiB"),
    "large layer": (oci_archive(assemble(header_of_size(65 << 30))), "over the limit of 64 GiB"),
    "many layers": (oci_archive(assemble(*[OTHER_LAYER] * 257)), "257 layers, over the limit"),
    "many names": (docker_archive(GOOD, *(f"a:{n}" for n in range(17))), "limit of 16 names"),
    "long name": (of_entries(file("n" * 256)), "over the limit of 255 bytes"),
    "deep": (of_entries(file("d/" * 257 + "f")), "over the limit of 256 deep"),
    "large attributes": (of_entries(file("a", xattrs={"user.a": bytes(5000)})), "4060 bytes"),
    "large variables": (oci_archive(assemble(LAYER, Env=["A=" + "a" * 99_000])), "of 96 KiB"),
}
