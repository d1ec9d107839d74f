"""Trees, `docker save` archives and OCI layouts."""

import gzip
import io
import json
import stat
import tarfile

from fuzz.script import Seeds, pack, step


def entry(
    path: str, kind: int = stat.S_IFREG, link: str = "", xattr: str = "", size: int = 0
) -> bytes:
    device = 0x10003 if kind == stat.S_IFCHR else 0
    fields = (
        path,
        link,
        xattr,
        "value" * bool(xattr),
        "data" * (kind == stat.S_IFREG and not link),
    )
    return step("E", pack("IIIqQ", kind | 0o755, 1000, device, 1700000000, size), "\0".join(fields))


def document(name: str, value: object) -> bytes:
    """A length stands as the string "@N", which loses its quotes."""
    text = json.dumps(value)
    for number in range(10):
        text = text.replace(f'"@{number}"', f"@{number}")
    return step("J", name, "\0", text)


def blob(number: int, **more: object) -> dict[str, object]:
    return {"digest": f"#{number}", "size": f"@{number}", **more}


def configuration(*layers: int) -> bytes:
    run = {"User": "u", "Env": ["A=b"], "Cmd": "sh", "ExposedPorts": {"80/tcp": {}}}
    root = {"diff_ids": [f"#{layer}" for layer in layers]}
    return document("config", {**AMD64, "config": run, "rootfs": root})


def small_tar() -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as tar:
        tar.addfile(tarfile.TarInfo("a"))
    return out.getvalue()[:1536]


AMD64 = {"os": "linux", "architecture": "amd64"}
ARM64 = {"os": "linux", "architecture": "arm64"}
NAMED = {"org.opencontainers.image.ref.name": "one"}
LOWER = [
    entry("d", stat.S_IFDIR, xattr="user.a"),
    entry("d/e/file", xattr="security.capability"),
    entry("hard", link="d/e/file"),
    entry("soft", stat.S_IFLNK, "../d/./e"),
    entry("soft/through"),
    entry("long", stat.S_IFLNK, "/" + "a" * 80),
    entry("null", stat.S_IFCHR),
    entry("pipe", stat.S_IFIFO),
    entry("sparse", size=1 << 20),
]
UPPER = [entry("d/new"), entry("d/.wh..wh..opq"), entry(".wh.hard"), entry("soft", stat.S_IFDIR)]
DOCKER = {"Config": "config", "RepoTags": ["a.test/b:1"], "Layers": ["one", "two", "same"]}
PACKED = gzip.compress(small_tar(), mtime=0)
MANIFESTS = [blob(4, platform=ARM64), blob(4, platform=AMD64)]

SEEDS: Seeds = {
    "image": {
        "tree": LOWER,
        "wide": [entry(f"{number:0200}") for number in range(24)],
        "bytes": [step("R", small_tar()), step("R", PACKED)],
        "docker": [
            *(*LOWER[:5], step("L", "one"), *UPPER, step("L", "two"), step("K", "same\0two")),
            *(configuration(0, 1, 1), document("manifest.json", [DOCKER])),
        ],
        "several": [
            *(step("L", "one"), configuration(0), step("W", "a.test/b:1")),
            document("manifest.json", [{**DOCKER, "Layers": ["one"]}, {"Config": "other"}]),
        ],
        "oci": [
            *(step("B", "plain\0", small_tar()), step("B", "\0", PACKED), configuration(0)),
            document("", {**AMD64, "rootfs": {"diff_ids": ["#0"]}}),
            document("", {"config": blob(3), "layers": [blob(1)]}),
            document("", {"manifests": MANIFESTS}),
            document("index.json", {"manifests": [blob(5, annotations=NAMED)]}),
            step("W", "b:one"),
        ],
    }
}
