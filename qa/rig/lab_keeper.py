"""The process that holds the lab's namespaces. lab.py starts it, in a new one."""

import contextlib
import ctypes
import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rig.lab import APPLIANCE, DISTANT, DISTANT_MTU, DISTANT_ROUTER, MESSAGE_MAX, ROUTER, SERVERS
from rig.support import relay

CLONE_NEWNET = 0x40000000
TUNSETIFF, IFF_TAP, IFF_NO_PI, IFF_VNET_HDR = 0x400454CA, 0x2, 0x1000, 0x4000
DHCP_COOKIE = bytes([99, 130, 83, 99])
DHCP_ANSWERS = {1: 2, 3: 5}  # an offer to a discovery, an acknowledgement to a request


def run(script: str) -> str:
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    done = subprocess.run(
        ["/bin/sh", "-ec", script], env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise OSError(done.stderr.strip())
    return done.stdout


def in_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def make_router() -> int:
    if any(json.loads(run("ip -j route show table all") or "[]")):
        raise OSError("this is not a new network namespace")
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", b"tap", IFF_TAP | IFF_NO_PI | IFF_VNET_HDR))
    run(f"""
        ip link set lo up
        ip address add {SERVERS} dev lo
        ip address add {ROUTER}/24 dev tap
        ip link set tap up
        echo 1 >/proc/sys/net/ipv4/ip_forward
    """)
    return tap


def make_distant() -> None:
    """Moves the calling thread to a namespace of its own."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET) < 0:
        raise OSError(ctypes.get_errno(), "make the distant server's namespace")
    run(f"""
        ip link add near mtu {DISTANT_MTU} type veth peer far mtu {DISTANT_MTU} netns {os.getpid()}
        ip address add {DISTANT}/24 dev near
        ip link set near up
        ip route add default via {DISTANT_ROUTER}
    """)


def dhcp_reply(request: bytes) -> bytes | None:
    """BusyBox's client puts the message's type first among its options."""
    if request[236:242] != DHCP_COOKIE + bytes([53, 1]) or request[242] not in DHCP_ANSWERS:
        return None
    router = socket.inet_aton(ROUTER)
    options = {
        53: bytes([DHCP_ANSWERS[request[242]]]),
        54: router,
        51: (7 * 86400).to_bytes(4),
        1: socket.inet_aton("255.255.255.0"),
        3: router,
        6: router,
    }
    head = b"\x02" + request[1:16] + socket.inet_aton(APPLIANCE) + request[20:240]
    return head + b"".join(bytes([k, len(v)]) + v for k, v in options.items()) + b"\xff"


def serve_dhcp() -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"tap")
        sock.bind(("", 67))
        while True:
            if reply := dhcp_reply(sock.recv(MESSAGE_MAX)):
                sock.sendto(reply, ("<broadcast>", 68))


def carry(client: socket.socket, port: int) -> None:
    with client, contextlib.suppress(OSError), socket.socket() as appliance:
        appliance.settimeout(10)
        appliance.connect((APPLIANCE, port))
        appliance.settimeout(None)
        relay(client, appliance)


def forward(listener: socket.socket, port: int) -> None:
    while True:
        in_background(carry, listener.accept()[0], port)


def answer(client: socket.socket, request: dict[str, Any]) -> None:
    try:
        if "script" in request:
            client.sendall(json.dumps({"output": run(request["script"])}).encode())
            return
        with socket.socket(type=request["kind"]) as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            sock.bind(tuple(request["bind"]))
            socket.send_fds(client, [b'{"output": ""}'], [sock.fileno()])
    except OSError as error:
        client.sendall(json.dumps({"error": str(error)}).encode())


def serve_requests(listener: socket.socket, distant: ThreadPoolExecutor) -> None:
    while True:
        with listener.accept()[0] as client, contextlib.suppress(OSError, ValueError):
            request = json.loads(client.recv(MESSAGE_MAX))
            if request["distant"]:
                distant.submit(answer, client, request).result()
            else:
                answer(client, request)


def main() -> None:
    lifeline = socket.socket(fileno=sys.stdin.fileno())
    tap = make_router()
    distant = ThreadPoolExecutor(1)
    distant.submit(make_distant).result()
    run(f"ip address add {DISTANT_ROUTER}/24 dev far; ip link set far up")
    Path("lab.sock").unlink(missing_ok=True)
    in_background(serve_requests, socket.create_server("lab.sock", family=socket.AF_UNIX), distant)
    in_background(serve_dhcp)
    for port, descriptor in json.loads(sys.argv[1]):
        in_background(forward, socket.socket(fileno=descriptor), port)
    socket.send_fds(lifeline, [b"."], [tap])
    lifeline.recv(1)


if __name__ == "__main__":
    try:
        main()
    except OSError as failure:
        sys.exit(str(failure))
