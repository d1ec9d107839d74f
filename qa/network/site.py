"""Everything that the appliance can reach in the lab."""

import ssl
from pathlib import Path

from network import packages
from network.certificates import Authority
from network.proxies import Proxies
from network.resolver import Resolver
from network.server import Server
from network.service import Services
from rig.lab import DISTANT, ROUTER, Lab

ALLOWED, OTHER, PROXY = "203.0.113.10", "203.0.113.20", "203.0.113.50"
UNREACHABLE_IPV6 = "2001:db8::10"
ZONE = {
    "allowed.test": [ALLOWED, UNREACHABLE_IPV6],
    "other.test": [OTHER],
    "notallowed.test": [OTHER],
    "allowed.test.other.test": [OTHER],
    "untrusted.test": ["203.0.113.30"],
    "misnamed.test": ["203.0.113.31"],
    "mirror.test": ["203.0.113.40"],
    "proxy.test": [PROXY],
    "distant.test": [DISTANT],
}


class Site:
    def __init__(self, lab: Lab, folder: Path) -> None:
        self.lab = lab
        self.services = Services(lab)
        self.files = folder / "files"
        self.authority = Authority(folder, "site-ca")
        self.resolver = Resolver(self.services, ROUTER, ZONE)
        self.proxies = Proxies(self.services, PROXY, ZONE)
        self._servers: list[Server] = []
        packages.publish(self.files, "https://mirror.test")

        self.allowed = self._host("allowed.test")
        self.other = self._host("other.test")
        self.mirror = self._host("mirror.test")
        self.distant = self._host("distant.test")
        stranger = Authority(folder, "stranger")
        self.untrusted = self._host("untrusted.test", stranger.server("untrusted.test"))
        self.misnamed = self._host("misnamed.test", self.authority.server("elsewhere.test"))

    def _host(self, name: str, tls: ssl.SSLContext | None = None) -> Server:
        tls = tls or self.authority.server(name)
        self._servers.append(Server(self.services, name, ZONE[name][0], tls, self.files))
        return self._servers[-1]

    def forget(self) -> None:
        """Empties every record, and undoes changes to the zone."""
        self.resolver.heard.clear()
        self.resolver.zone = dict(ZONE)
        self.proxies.asked.clear()
        for server in self._servers:
            server.forget()

    def close(self) -> None:
        self.services.close()
