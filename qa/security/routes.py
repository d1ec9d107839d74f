"""The routes of host/api/route.c, and who may call each.

Only a route's method, pattern and kind of body are read from the table. Who may call it is stated
here by rules, from docs/api.md's account of the roles, so a new route has an expectation at once.
"""

import re
from dataclasses import dataclass
from enum import IntEnum

from functional.support import OWN
from rig.support import ROOT

TABLE = ROOT / "host/api/route.c"
ROW = re.compile(r'SERVED\("(\w+)",\s*(OWN )?"([^"]+)",\s*\w+,\s*\w+,\s*([\w| ]+)\)')


class Rank(IntEnum):
    NOBODY = 0
    READ_ONLY = 1
    MEMBER = 2
    ADMINISTRATOR = 3


# Each of these is matched with a route's name, such as "GET ~/teams/:team".
PUBLIC = r"GET (/|/health|/ca\.pem|/console.*|~/sign-in/methods)|POST ~/sign-in(/begin|/finish)?"
BY_TOKEN = r"\w+ /volumecontent/.*|PUT ~/uploads|POST ~/cluster/redeem"
OF_THE_APPLIANCE = (
    r"\w+ ~/(teams|keys|certificate|audit|syslog|sign-in/provider"
    r"|update|backup|restore|support|clock|reset|cluster)(/.*)?"
)
SETS_A_CEILING = r"(?!GET)\w+ ~/(policy|registries)(/.*)?"
# A read-only key sees no content and no token.
REVEALS = r"GET .*/(diff|export|ports/:port|files/:hash)"
# A tool of the MCP server comes back through the table.
CHANGES_NOTHING_SHARED = r"GET .*|\w+ ~/sign-in|POST /mcp"


@dataclass(frozen=True)
class Route:
    method: str
    pattern: str
    takes_json: bool

    def __str__(self) -> str:
        return f"{self.method} {self.pattern.replace(OWN, '~')}"

    def matches(self, *rules: str) -> bool:
        return any(re.fullmatch(rule, str(self)) for rule in rules)

    @property
    def needs(self) -> Rank:
        if self.matches(PUBLIC, BY_TOKEN):
            return Rank.NOBODY
        if self.matches(OF_THE_APPLIANCE, SETS_A_CEILING):
            return Rank.ADMINISTRATOR
        if self.matches(CHANGES_NOTHING_SHARED) and not self.matches(REVEALS):
            return Rank.READ_ONLY
        return Rank.MEMBER


def read_routes() -> list[Route]:
    table = TABLE.read_text().partition("routes[] = {")[2].partition("\n};")[0]
    rows = re.findall(r"(?m)^\t(?!/\*|UNBUILT\()(\S.*)", table)
    routes = []
    for row in rows:
        found = ROW.match(row)
        assert found, f"this row of {TABLE.name} is not understood: {row}"
        method, own, pattern, flags = found.groups()
        routes.append(Route(method, (OWN if own else "") + pattern, "TAKES_JSON" in flags))
    assert routes
    return routes
