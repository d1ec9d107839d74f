"""What the security tests share, other than fixtures."""

import contextlib
from collections.abc import Iterator
from typing import Any

from functional.support import OWN, Team
from rig import Rig
from templates import support as templates


def expect(reply: tuple[int, Any], status: int) -> Any:
    """Gives the JSON of a reply from Rig.request, which must have this status."""
    assert reply[0] == status, reply
    return reply[1]


@contextlib.contextmanager
def own_team(rig: Rig, **quota: int) -> Iterator[Team]:
    """A new team, which is deleted with all that it has, volumes included."""
    with templates.own_team(rig, **quota) as team:
        try:
            yield team
        finally:
            for volume in expect(rig.request("GET", "/volumes", key=team.key), 200):
                rig.request("DELETE", f"/volumes/{volume['volumeID']}", key=team.key)


def set_policy(rig: Rig, team: Team, **policy: Any) -> None:
    expect(rig.request("PUT", f"{OWN}/teams/{team.name}/policy", policy), 200)
