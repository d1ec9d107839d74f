"""Finds the installed kernels, in the places where Jupyter looks."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from . import sandbox
from .refusal import Refusal
from .wire import EXTENSION, Json

ALIASES = {"js": "javascript", "ts": "typescript"}
SYSTEM_FOLDERS = ("/usr/local/share/jupyter", "/usr/share/jupyter")
USER_FOLDER = ".local/share/jupyter"


@dataclass(frozen=True)
class KernelSpec:
    folder: Path
    language: str
    argv: list[str]
    env: dict[str, str]
    interrupts_by_message: bool
    is_ours: bool

    @property
    def name(self) -> str:
        return self.folder.name.lower()


def canonical(language: str) -> str:
    language = language.strip().lower()
    return ALIASES.get(language, language)


def parse(folder: Path) -> KernelSpec:
    spec: Json = json.loads((folder / "kernel.json").read_bytes())
    if not isinstance(spec, dict) or not spec.get("argv") or not isinstance(spec["argv"], list):
        raise ValueError('it has no list "argv"')
    return KernelSpec(
        folder=folder,
        language=canonical(str(spec.get("language", ""))),
        argv=[str(word) for word in spec["argv"]],
        env={name: str(value) for name, value in dict(spec.get("env") or {}).items()},
        interrupts_by_message=spec.get("interrupt_mode") == "message",
        is_ours=EXTENSION in (spec.get("metadata") or {}),
    )


def folders() -> list[Path]:
    homes = (sandbox.ACCOUNT.pw_dir, "/home/user")
    roots = [
        *filter(None, sandbox.variables().get("JUPYTER_PATH", "").split(os.pathsep)),
        *(os.path.join(home, USER_FOLDER) for home in homes),
        *SYSTEM_FOLDERS,
    ]
    return [
        file.parent for root in roots for file in sorted(Path(root).glob("kernels/*/kernel.json"))
    ]


def find(language: str) -> KernelSpec:
    """A kernel of that name, or else the first for that language."""
    installed = []
    for folder in folders():
        try:
            spec = parse(folder)
        except (OSError, TypeError, ValueError) as error:
            if folder.name.lower() == language:
                raise Refusal(400, f"{folder}/kernel.json is not valid: {error}") from error
            continue
        if spec.name == language:
            return spec
        installed.append(spec)
    for spec in installed:
        if spec.language == language:
            return spec
    names = ", ".join(sorted({spec.name for spec in installed}))
    raise Refusal(400, f'no kernel for "{language}" is installed; there are: {names}')
