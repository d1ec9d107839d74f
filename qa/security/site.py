"""Three hosts and a resolver in the lab, at addresses that no other suite has."""

from pathlib import Path
from typing import Any

from network.certificates import Authority
from network.resolver import Resolver
from network.server import Server
from network.service import Services
from rig.lab import Lab

RESOLVER = "203.0.113.153"
ZONE = {
    "api.test": ["203.0.113.110"],
    "mirror.test": ["203.0.113.120"],
    "attacker.test": ["203.0.113.166"],
}


class Site:
    def __init__(self, lab: Lab, folder: Path) -> None:
        self._services, self._authority = Services(lab), Authority(folder, "site-ca")
        self.files = folder / "files"
        self.files.mkdir()
        self.resolver = Resolver(self._services, RESOLVER, ZONE)
        self.api, self.mirror, self.attacker = (
            Server(self._services, name, address, self._authority.server(name), self.files)
            for name, (address,) in ZONE.items()
        )

    def policy(self, *allow: dict[str, Any]) -> dict[str, Any]:
        """A team's policy that has these rules, and the site's resolver and CA."""
        authority = self._authority.certificate.read_text()
        return {"allow": allow, "resolvers": [RESOLVER], "siteCA": authority}

    def close(self) -> None:
        self._services.close()
