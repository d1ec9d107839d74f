"""What the site's mirror holds: a wheel, an npm package and a git repository."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

from rig.support import run_tool

GREETING = "hello from the mirror"


def write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def publish_wheel(root: Path) -> None:
    name, about = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info"
    write(root / "simple/greeting/index.html", f'<a href="{name}">{name}</a>')
    with zipfile.ZipFile(root / "simple/greeting" / name, "w") as wheel:
        wheel.writestr("greeting.py", f"print({GREETING!r})")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")


def publish_npm(root: Path, url: str) -> None:
    manifest = {"name": "greeting", "version": "1.0.0"}
    files = {"package.json": json.dumps(manifest), "index.js": f"console.log({GREETING!r})"}
    archive = root / "npm/greeting-1.0.0.tgz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    digest = base64.b64encode(hashlib.sha512(archive.read_bytes()).digest()).decode()
    dist = {"tarball": f"{url}/npm/{archive.name}", "integrity": f"sha512-{digest}"}
    versions = {"1.0.0": {**manifest, "dist": dist}}
    listing = {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    write(root / "npm/greeting/index.json", json.dumps(listing))


def publish_repository(root: Path) -> None:
    folder = root / "git/greeting"
    write(folder / "README", GREETING)
    git = ("git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.com")
    run_tool(*git, "init", "--quiet")
    run_tool(*git, "add", "README")
    run_tool(*git, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=Greet")


def publish(root: Path, url: str) -> None:
    publish_wheel(root)
    publish_npm(root, url)
    publish_repository(root)
