"""The targets, their seeds, and how one is run."""

import importlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fuzz.script import SEPARATOR

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]
BUILD = ROOT / "build/fuzz"
INPUT_MAX = 8192


@dataclass(frozen=True)
class Target:
    name: str
    folder: str

    @property
    def corpus(self) -> Path:
        """What `make fuzz` has found worth keeping."""
        return BUILD / "corpus" / self.name

    def write_seeds(self, folder: Path) -> list[Path]:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        seeds = importlib.import_module(f"fuzz.{self.folder}.seeds").SEEDS[self.name]
        for name, steps in seeds.items():
            (folder / name).write_bytes(SEPARATOR.join(steps))
        return [folder / name for name in seeds]

    def run(
        self, *arguments: str | Path, build: Path = BUILD, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """An input that fails is kept under build/fuzz/findings/."""
        findings = BUILD / "findings"
        findings.mkdir(parents=True, exist_ok=True)
        options = [
            f"-max_len={INPUT_MAX}",
            "-print_funcs=0",
            f"-artifact_prefix={findings}/{self.name}-",
        ]
        with tempfile.TemporaryDirectory() as scratch:
            return subprocess.run(
                [build / "bin" / self.name, *options, *arguments],
                cwd=scratch,
                env={
                    "PATH": os.environ["PATH"],
                    "TMPDIR": scratch,
                    "ASAN_OPTIONS": "quarantine_size_mb=32:malloc_context_size=12",
                    "UBSAN_OPTIONS": "print_stacktrace=1",
                    **variables,
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                check=False,
            )


TARGETS = {
    (name := path.name.removesuffix("_fuzz.c")): Target(name, path.parent.name)
    for path in sorted(FOLDER.glob("*/*_fuzz.c"))
}


def describe_failure(output: str) -> str:
    """Leaves out libFuzzer's lines of progress."""
    lines = [line for line in output.splitlines() if not line.startswith(("#", "INFO:"))]
    return "\n".join(lines[-100:])
