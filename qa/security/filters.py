"""The seccomp allow lists, as the sources state them: every table of struct jail_rule."""

import re
from dataclasses import dataclass

from rig.support import ROOT

TABLE = re.compile(r"struct jail_rule (\w+)\[\w*\] = \{\n(.*?)\n\};", re.DOTALL)
PIECE = re.compile(
    r"(?P<rule>(?:\{[^{}]*\}|IOCTL\(\w+\)),)(?: */\*(?P<beside>.*?)\*/)?"
    r"|/\*(?P<above>.*?)\*/|(?P<stray>\S)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Rule:
    place: str
    text: str
    reason: str

    @property
    def call(self) -> str:
        name = re.search(r'"(\w+)"', self.text)
        return name[1] if name else "ioctl"

    @property
    def allows(self) -> bool:
        return "refuse_with" not in self.text


def parse_rules(place: str, table: str) -> list[Rule]:
    """A reason is a comment after its rule, or on the line above it: one reason, one rule."""
    rules, above = [], ""
    for piece in PIECE.finditer(table):
        assert not piece["stray"], f"{place}: {table[piece.start() :][:60]!r} is not understood"
        if piece["rule"]:
            rules.append(Rule(place, piece["rule"], (piece["beside"] or above).strip()))
        above = piece["above"] or ""
    return rules


def read_rules() -> list[Rule]:
    sources = [path for path in (ROOT / "host").rglob("*.c") if not path.stem.endswith("_test")]
    return [
        rule
        for path in sorted(sources)
        for name, table in TABLE.findall(path.read_text())
        for rule in parse_rules(f"{path.relative_to(ROOT)}: {name}", table)
    ]
