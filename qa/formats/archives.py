"""What the programs that add fixtures share."""

import sys
from pathlib import Path

from rig.support import ROOT, run_tool

STORED = Path(__file__).parent / "stored"
CLUSTERS = Path(__file__).parent / "clusters"
WRITERS = ROOT / "build/unit/qa/formats/native"


def require_new(path: Path) -> None:
    if path.exists():
        sys.exit(f"{path} exists, and a release's fixtures never change")


def pack(folder: Path, archive: Path) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    anonymous = ("--owner=0", "--group=0", "--numeric-owner")
    run_tool("tar", "-cSf", archive, "--zstd", *anonymous, "-C", folder, ".")
