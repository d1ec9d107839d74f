"""The tables of docs/limits.md, and the tests that the documents name."""

import re
from dataclasses import dataclass

from rig.support import ROOT

LIMITS = ROOT / "docs/limits.md"
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


@dataclass(frozen=True)
class Limit:
    of: str
    figure: str
    beyond: str
    test: str

    @property
    def written(self) -> int:
        """The figure's first number."""
        return int(re.search(r"\d[\d,]*", self.figure)[0].replace(",", ""))

    @property
    def value(self) -> int:
        """The same, in bytes if it is a size."""
        return self.written * next((UNITS[unit] for unit in UNITS if unit in self.figure), 1)

    def check_refusal(self, status: int, message: str) -> None:
        """It has the documented status, and gives the documented figure."""
        assert status == int(self.beyond[:3]), message
        assert re.search(rf"\b({self.value}|{self.written})\b", message), message


def read_limits() -> list[Limit]:
    rows = re.findall(r"(?m)^\| (?!Of \|)(.*) \|$", LIMITS.read_text())
    return [Limit(*row.split(" | ")) for row in rows]


def limits_held_by(kind: str) -> dict[str, Limit]:
    return {limit.of: limit for limit in read_limits() if limit.test == kind}


def defined_tests() -> set[str]:
    """The functions of pytest's files, and the unit tests' cases."""
    names = set()
    for path in (ROOT / "qa").glob("*/test_*.py"):
        names.update(re.findall(r"(?m)^(?:async )?def (test_\w+)", path.read_text()))
    for folder in ("host", "guest-init", "clients", "qa/formats"):
        for path in (ROOT / folder).rglob("*_test.c"):
            case = r"(?m)^TEST\((\w+)\)|^static void\s+(\w+)\((?:UNUSED )?void \*\*state\)"
            names.update(map("".join, re.findall(case, path.read_text())))
    return names
