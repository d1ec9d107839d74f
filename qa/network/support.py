"""What the network tests share, other than fixtures."""

import socket
from pathlib import Path
from typing import Any

from e2b import Sandbox

from functional.support import OWN, PATIENCE_S, http_client, output, routed
from network import probe
from network.resolver import HEADER, A, question
from network.server import ECHO_PORT
from network.site import OTHER, Site
from rig import Rig, wait_for
from rig.lab import APPLIANCE

EVERYWHERE = "0.0.0.0/0"
NO_SUCH_NAME = 3
# How a guest learns at once that it was refused. A dropped packet would be a TimeoutError.
AT_ONCE = {
    *("ECONNREFUSED", "ECONNRESET", "EHOSTUNREACH", "ENETUNREACH", "EADDRNOTAVAIL", "EPIPE"),
    *("gaierror", "SSLError", "SSLEOFError", "RemoteDisconnected"),
}


def refused(result: Any) -> bool:
    return isinstance(result, dict) and result["error"] in AT_ONCE


def only(*targets: str) -> Any:
    """The network options of a sandbox that may reach nothing else."""
    return {"allow_out": list(targets), "deny_out": [EVERYWHERE]}


def header_rule(host: str, value: str, name: str = "Authorization") -> Any:
    return {"rules": {host: [{"transform": {"headers": {name: value}}}]}}


def set_ceiling(rig: Rig, site: Site, *allow: str | dict[str, Any], **more: Any) -> None:
    """Replaces the policy of the administrator's team. A rule may be a bare name or network."""
    rules = [
        {"network" if rule[0].isdigit() else "host": rule} if isinstance(rule, str) else rule
        for rule in allow
    ]
    policy = {"allow": rules, "siteCA": site.authority.certificate.read_text(), **more}
    status, reply = rig.request("PUT", f"{OWN}/policy", policy)
    assert status == 200, reply


def call_in(site: Site, protocol: str, port: int) -> bytes:
    """Knocks at a port of the appliance from outside, and gives the answer."""
    kind = socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM
    with site.lab.bind(OTHER, 0, kind) as sock:
        sock.settimeout(PATIENCE_S)
        sock.connect((APPLIANCE, port))
        sock.send(b"knock")
        return sock.recv(16)


class Guest:
    """A sandbox in which probe.py runs. A `copy` of another has it running already."""

    def __init__(self, rig: Rig, sandbox: Sandbox, copy: bool = False) -> None:
        self.rig, self.sandbox, self.id = rig, sandbox, sandbox.sandbox_id
        self.http = http_client(rig)
        if copy:
            return
        sandbox.files.write("/tmp/probe.py", Path(probe.__file__).read_text())
        self.run("setsid -w python3 -S /tmp/probe.py >/tmp/probe.log 2>&1 </dev/null", user="root")

    def run(self, command: str, **options: Any) -> str:
        return output(self.sandbox, command, **options)

    def call(self, *call: Any) -> Any:
        reply = self.http.post("/", json=call, headers=routed(self.sandbox, probe.PORT))
        assert reply.status_code == 200, self.run("cat /tmp/probe.log")
        return reply.json()

    def echo(self, protocol: str, address: str, size: int = 16) -> Any:
        return self.call("echo", protocol, address, ECHO_PORT, size)

    def hold(self, name: str, protocol: str, address: str) -> Any:
        return self.call("hold", name, protocol, address, ECHO_PORT)

    def request(self, name: str, scheme: str = "https", **options: Any) -> Any:
        """Gives [status, body], or an error."""
        return self.call("request", name, scheme, options)

    def look_up(
        self, name: str, protocol: str = "udp", kind: int = A, server: str | None = None
    ) -> Any:
        """Gives the reply's code and its IPv4 address, if it has one; or an error."""
        result = self.call("dns", protocol, server, question(name, kind).hex())
        if isinstance(result, dict):
            return result
        reply = bytes.fromhex(result)
        _, flags, _, answers, _, _ = HEADER.unpack_from(reply)
        return flags & 15, socket.inet_ntoa(reply[-4:]) if answers else None

    def flows(self, after: int = 0) -> list[dict[str, Any]]:
        status, page = self.rig.request("GET", f"{OWN}/sandboxes/{self.id}/flows?after={after}")
        assert status == 200, page
        flows: list[dict[str, Any]] = page["flows"]
        return flows + self.flows(flows[-1]["number"]) if page["more"] else flows

    def recorded(self, **wanted: Any) -> dict[str, Any]:
        """Waits for a flow that has these fields."""

        def find() -> dict[str, Any] | None:
            return next((f for f in reversed(self.flows()) if f.items() >= wanted.items()), None)

        return wait_for(find, f"a record of {wanted}", PATIENCE_S / 6)


def slot_of(rig: Rig, sandbox: Sandbox) -> int:
    """The number of its TAP, its cgroup and its disk."""
    record = rig.shell(f"grep -l {sandbox.sandbox_id} /run/redoubt/slots/*.record")
    return int(Path(record.strip()).stem)
