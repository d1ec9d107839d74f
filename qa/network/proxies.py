"""A site's forward proxy and a user's SOCKS5 proxy. Each remembers where it was asked to go."""

import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from network.service import Services
from rig.support import relay

HTTP_PORT, SOCKS_PORT = 3128, 1080
SOCKS_USER, SOCKS_PASSWORD = "proxy-user", "proxy@password"
SOCKS_VERSION, WITH_PASSWORD, BY_ADDRESS = 5, 2, 1


def take(client: socket.socket, length: int) -> bytes:
    data = client.recv(length, socket.MSG_WAITALL)
    if len(data) < length:
        raise ConnectionError("the client has left")
    return data


def take_counted(client: socket.socket) -> bytes:
    return take(client, take(client, 1)[0])


class Proxies:
    def __init__(self, services: Services, address: str, zone: Mapping[str, list[str]]) -> None:
        self.address = address
        self.asked: list[tuple[str, str, int]] = []  # protocol, host and port
        self._lab, self._zone = services.lab, zone
        services.tcp(address, HTTP_PORT, self._serve_http)
        services.tcp(address, SOCKS_PORT, self._serve_socks)

    def _dial(self, protocol: str, host: str, port: int) -> socket.socket:
        self.asked.append((protocol, host, port))
        address = self._zone.get(host, [host])[0]
        socket.inet_aton(address)  # a name must never reach this machine's own resolver
        server = self._lab.bind(self.address, 0)
        server.connect((address, port))
        return server

    def _serve_http(self, client: socket.socket) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += take(client, 1)
        method, target, rest = head.decode().split(" ", 2)
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        with self._dial("http", url.hostname or "", url.port or 80) as server:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(f"{method} {url.path} {rest}".encode())
            relay(client, server)

    def _serve_socks(self, client: socket.socket) -> None:
        if take(client, 1)[0] != SOCKS_VERSION or WITH_PASSWORD not in take_counted(client):
            return
        client.sendall(bytes([SOCKS_VERSION, WITH_PASSWORD]))
        take(client, 1)
        login = take_counted(client).decode(), take_counted(client).decode()
        if login != (SOCKS_USER, SOCKS_PASSWORD):
            client.sendall(b"\x01\x01")
            return
        client.sendall(b"\x01\x00")
        by_address = take(client, 4)[3] == BY_ADDRESS
        host = socket.inet_ntoa(take(client, 4)) if by_address else take_counted(client).decode()
        with self._dial("socks", host, int.from_bytes(take(client, 2))) as server:
            client.sendall(bytes([SOCKS_VERSION, 0, 0, BY_ADDRESS]) + bytes(6))
            relay(client, server)
