"""Adds a release's fixtures to stored/. docs/formats.md says how, and what they hold."""

import base64
import contextlib
import gzip
import os
import re
import sqlite3
import sys
import tempfile
from pathlib import Path

from e2b import Sandbox, Template, Volume

from formats.archives import STORED, WRITERS, pack, require_new
from functional.support import OWN, Team, http_client
from rig import Rig
from rig.support import ROOT, run_tool
from snapshots.export_file import DISK, IMAGE, Export, zstd
from templates import images
from templates.support import build, own_team

UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
OWNED_TABLES = ("keys", "paused", "snapshots", "volumes", "builds", "images")
SECRET_TABLES = ("appliance", "registries", "ceilings", "secrets")


def populate(rig: Rig, team: Team) -> bytes:
    """Gives the team one of everything, with no program in any of it. Returns the export."""
    layer = images.layer(images.file("from-the-image", "in the image\n"))
    images.store(rig, team.key, "plain", images.assemble(layer))
    build(Template().from_image("plain").set_envs({"BUILT": "in"}), "tiny:v1")

    volume = Volume.create("kept")
    volume.write_file("/folder/short", "in the volume\n")
    volume.write_file("/long", "0123456789" * 30000)

    sandbox = Sandbox.create("tiny:v1", metadata={"purpose": "fixture"}, envs={"GIVEN": "once"})
    sandbox.files.write("/from-the-disk", "on the disk\n")
    whole = sandbox.create_snapshot(name="whole").snapshot_id
    with http_client(rig) as http:
        http.headers["X-API-Key"] = team.key
        options = {"memory": "false", "image": "true"}
        export = http.get(f"{OWN}/snapshots/whole/export", params=options).raise_for_status()
        path = f"{OWN}/snapshots/import"
        http.post(path, params={"name": "kept"}, content=export.content).raise_for_status()
    Sandbox.delete_snapshot(whole)
    sandbox.pause()
    return export.content


def fetch(rig: Rig, data: Path, *paths: str, source: str = "/data") -> None:
    for path in paths:
        (data / path).parent.mkdir(parents=True, exist_ok=True)
        encoded = rig.shell(f"gzip <{source}/{path} | base64", 600)
        (data / path).write_bytes(gzip.decompress(base64.b64decode(encoded)))


def keep_only(database: sqlite3.Connection, team: Team) -> None:
    """Nothing of the rig's own stays: no CA, no other key, and nothing that its vault sealed."""
    database.execute("DELETE FROM teams WHERE name != ?", (team.name,))
    for table in OWNED_TABLES:
        database.execute(f"DELETE FROM {table} WHERE team NOT IN (SELECT id FROM teams)")
    for table in SECRET_TABLES:
        database.execute(f"DELETE FROM {table}")
    database.execute("DELETE FROM tags WHERE build NOT IN (SELECT id FROM builds)")
    database.execute("VACUUM")


def write_sparse(export: Export, file: int, path: Path) -> None:
    with path.open("wb") as out:
        out.truncate(export.lens[file])
        for number, offset, packed in export.pieces:
            if number == file:
                os.pwrite(out.fileno(), zstd(packed, "-d"), offset)


def collect(rig: Rig, team: Team, export: Export, data: Path) -> None:
    fetch(rig, data, "state.db")
    with contextlib.closing(sqlite3.connect(data / "state.db", isolation_level=None)) as database:
        keep_only(database, team)
        [(saved, volume, built)] = database.execute(
            "SELECT snapshots.saved, volumes.id, builds.id FROM snapshots, volumes, builds"
        )
    fetch(rig, data, f"saved/{saved}/manifest", f"saved/{saved}/checksums")
    fetch(rig, data, f"volumes/{volume}/store", f"volumes/{volume}/log")
    fetch(rig, data, f"templates/teams/{built}/manifest")
    # The rescue shell would send every hole. The checksums prove that these are the same files.
    write_sparse(export, DISK, data / f"saved/{saved}/disk")
    write_sparse(export, IMAGE, data / f"saved/{saved}/image")
    (data / "member.key").write_text(team.key)


def collect_machine(rig: Rig, data: Path, machine: Path) -> None:
    """The paused sandbox's registers and devices, and none of its memory."""
    with contextlib.closing(sqlite3.connect(data / "state.db")) as database:
        [(record,)] = database.execute("SELECT record FROM paused")
    named = {found.decode() for found in re.findall(UUID, record)}
    [saved] = named & set(rig.shell("ls /data/saved | cat").split())
    fetch(rig, machine, "state", "manifest", source=f"/data/saved/{saved}")


def main(version: str) -> None:
    folder = STORED / version
    require_new(folder / "data.tar.zst")
    rig = Rig(os.environ.get("REDOUBT_RIG", ROOT / "build/rig"))
    with tempfile.TemporaryDirectory() as scratch:
        data, backup, machine = (Path(scratch, name) for name in ("data", "backup", "machine"))
        with own_team(rig) as team:
            os.environ.update(rig.env(), E2B_API_KEY=team.key)
            export = populate(rig, team)
            collect(rig, team, Export.parse(export), data)
            collect_machine(rig, data, machine)
        run_tool(WRITERS / "write", data, backup)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "export").write_bytes(export)
        (folder / "backup").write_bytes(backup.read_bytes())
        pack(data, folder / "data.tar.zst")
        pack(machine, folder / "machine.tar.zst")


if __name__ == "__main__":
    main(sys.argv[1])
