"""Images for tests: layers, whole images, the archives that hold them, and their upload."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from functional.support import OWN, PATIENCE_S, http_client
from rig import Rig
from rig.support import ROOT, run_tool

ROOTS = ROOT / "build/cache/test-roots"
MTIME = 1_700_000_000
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
OCI = "application/vnd.oci.image"
UMOCI_FLAGS = {
    "Env": "env",
    "User": "user",
    "WorkingDir": "workingdir",
    "Entrypoint": "entrypoint",
    "Cmd": "cmd",
    "ExposedPorts": "exposedports",
}

Entry = tuple[tarfile.TarInfo, bytes]


def entry(
    path: str, kind: bytes, content: bytes = b"", xattrs: Mapping[str, bytes] = {}, **more: Any
) -> Entry:
    """`more` are attributes of TarInfo, such as mode, uid, gid, mtime and linkname."""
    info = tarfile.TarInfo(path)
    info.type, info.size, info.mtime = kind, len(content), MTIME
    info.pax_headers = {
        f"SCHILY.xattr.{name}": value.decode(errors="surrogateescape")
        for name, value in xattrs.items()
    }
    for name, value in more.items():
        setattr(info, name, value)
    return info, content


def file(path: str, content: str | bytes = b"", **more: Any) -> Entry:
    data = content.encode() if isinstance(content, str) else content
    return entry(path, tarfile.REGTYPE, data, **more)


def directory(path: str, mode: int = 0o755, **more: Any) -> Entry:
    return entry(path, tarfile.DIRTYPE, mode=mode, **more)


def symlink(path: str, target: str, **more: Any) -> Entry:
    return entry(path, tarfile.SYMTYPE, linkname=target, mode=0o777, **more)


def hardlink(path: str, target: str) -> Entry:
    return entry(path, tarfile.LNKTYPE, linkname=target)


def whiteout(path: str) -> Entry:
    parent, slash, name = path.rpartition("/")
    return file(f"{parent}{slash}.wh.{name}")


def opaque(path: str) -> Entry:
    return file(f"{path}/.wh..wh..opq")


def layer(*entries: Entry) -> bytes:
    """A plain tar of exactly these entries, in this order."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for info, content in entries:
            tar.addfile(info, io.BytesIO(content))
    return out.getvalue()


def root(name: str) -> bytes:
    """A first layer, whose only account with a shell is root.

    bare      a static /hello, and nothing else: no shell, /etc or /tmp
    busybox   a static BusyBox with all its applets, and no bash
    alpine    that, a profile that resets PATH, musl's loader, and a /usr/bin/hello that needs it
    debian    bash, coreutils, find, grep, sed and tar, with Debian's profile; no apt
    """
    return (ROOTS / f"{name}.tar").read_bytes()


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def compress(content: bytes, compression: str) -> bytes:
    """With "gzip", "zstd" or "" for none."""
    if compression == "zstd":
        return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout
    return gzip.compress(content, 1, mtime=0) if compression else content


@dataclass
class Image:
    """A manifest or an index, with all that it refers to."""

    blobs: dict[str, bytes] = field(default_factory=dict)  # by digest
    descriptor: dict[str, Any] = field(default_factory=dict)

    def add(self, media_type: str, content: bytes | dict[str, Any]) -> dict[str, Any]:
        """Stores a blob, and gives its descriptor."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.blobs[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    @property
    def digest(self) -> str:
        return str(self.descriptor["digest"])

    @property
    def manifest(self) -> Any:
        return json.loads(self.blobs[self.digest])

    @property
    def id(self) -> str:
        return str(self.manifest["config"]["digest"])


def make(*layers: bytes, **config: Any) -> Image:
    """Has umoci make one. `config` is as in the specification: Env=[…], User="app", Cmd=[…]."""
    flags = [
        f"--config.{UMOCI_FLAGS[name]}={value}"
        for name, values in {**config, "Env": [PATH, *config.get("Env", [])]}.items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    with tempfile.TemporaryDirectory() as folder:
        layout, tar = Path(folder, "layout"), Path(folder, "layer.tar")
        image = f"--image={layout}:made"
        run_tool("umoci", "init", f"--layout={layout}")
        run_tool("umoci", "new", image)
        for content in layers:
            tar.write_bytes(content)
            run_tool("umoci", "raw", "add-layer", image, tar)
        run_tool("umoci", "config", image, *flags)
        run_tool("umoci", "gc", f"--layout={layout}")
        [descriptor] = json.loads((layout / "index.json").read_text())["manifests"]
        blobs = {f"sha256:{blob.name}": blob.read_bytes() for blob in layout.glob("blobs/*/*")}
    del descriptor["annotations"]
    return Image(blobs, {**descriptor, "platform": {"os": "linux", "architecture": "amd64"}})


def assemble(
    *layers: bytes, compression: str = "gzip", platform: str = "linux/amd64", **config: Any
) -> Image:
    """As make(), by hand: the same arguments give the same digests, and nothing is checked."""
    image, named = Image(), dict(zip(("os", "architecture"), platform.split("/"), strict=True))
    rootfs = {"type": "layers", "diff_ids": [digest_of(content) for content in layers]}
    layer_type = f"{OCI}.layer.v1.tar+{compression}".rstrip("+")
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": image.add(f"{OCI}.config.v1+json", {**named, "config": config, "rootfs": rootfs}),
        "layers": [image.add(layer_type, compress(content, compression)) for content in layers],
    }
    image.descriptor = {**image.add(f"{OCI}.manifest.v1+json", manifest), "platform": named}
    return image


def index(*images: Image) -> Image:
    """A multi-platform index."""
    whole = Image({digest: blob for image in images for digest, blob in image.blobs.items()})
    media_type, manifests = f"{OCI}.index.v1+json", [image.descriptor for image in images]
    whole.descriptor = whole.add(
        media_type, {"schemaVersion": 2, "mediaType": media_type, "manifests": manifests}
    )
    return whole


def oci_members(image: Image, name: str | None = None) -> dict[str, bytes]:
    """The files of an OCI layout."""
    annotations = {"org.opencontainers.image.ref.name": name} if name else {}
    listing = {"schemaVersion": 2, "manifests": [{**image.descriptor, "annotations": annotations}]}
    return {
        "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
        "index.json": json.dumps(listing).encode(),
        **{f"blobs/{digest.replace(':', '/')}": blob for digest, blob in image.blobs.items()},
    }


def docker_members(image: Image, *names: str) -> dict[str, bytes]:
    """The files of `docker save` before Docker 25, of an image whose layers are gzip."""
    config = f"{image.id.removeprefix('sha256:')}.json"
    layers = {
        f"{number:064x}/layer.tar": gzip.decompress(image.blobs[descriptor["digest"]])
        for number, descriptor in enumerate(image.manifest["layers"])
    }
    listing = [{"Config": config, "RepoTags": names or None, "Layers": list(layers)}]
    return {**layers, config: image.blobs[image.id], "manifest.json": json.dumps(listing).encode()}


def archive(members: Mapping[str, bytes]) -> bytes:
    return layer(*(file(path, content) for path, content in members.items()))


def oci_archive(image: Image, name: str | None = None) -> bytes:
    return archive(oci_members(image, name))


def docker_archive(image: Image, *names: str) -> bytes:
    return archive(docker_members(image, *names))


def write_layout(folder: Path, image: Image, name: str) -> None:
    for path, content in oci_members(image, name).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def upload(
    rig: Rig, key: str, content: bytes | Iterable[bytes], name: str | None = None
) -> tuple[int, Any]:
    """Sends an archive; gives the status and the JSON of the reply."""
    with http_client(rig) as http:
        reply = http.post(
            f"{OWN}/images",
            params={"name": name} if name else {},
            headers={"X-API-Key": key},
            content=content,
            timeout=10 * PATIENCE_S,
        )
    return reply.status_code, reply.json()


def store(rig: Rig, key: str, name: str, image: Image) -> Any:
    """Puts an image in the team's catalogue, for Template().from_image(name)."""
    status, reply = upload(rig, key, oci_archive(image), name)
    assert status == 201, reply
    return reply
