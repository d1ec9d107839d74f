"""The site's name server. It remembers every question."""

import socket
import struct
from collections.abc import Mapping

from network.service import Services

A, AAAA = 1, 28
HEADER = struct.Struct(">HHHHHH")
ANSWER, NO_SUCH_NAME = 0x8180, 0x8183
THE_QUESTIONS_NAME = 0xC00C


def question(name: str, kind: int = A) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return HEADER.pack(1, 0x0100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


class Resolver:
    def __init__(self, services: Services, address: str, zone: Mapping[str, list[str]]) -> None:
        self.zone = dict(zone)
        self.heard: list[str] = []
        services.udp(address, 53, lambda query, _: self._answer(query))
        services.tcp(address, 53, self._serve_stream)

    def _serve_stream(self, client: socket.socket) -> None:
        with client.makefile("rb") as stream:
            while length := stream.read(2):
                reply = self._answer(stream.read(int.from_bytes(length)))
                client.sendall(len(reply).to_bytes(2) + reply)

    def _answer(self, query: bytes) -> bytes:
        labels, at = [], HEADER.size
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode().lower())
            at += 1 + length
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        self.heard.append(name)
        found = [
            socket.inet_pton(socket.AF_INET6 if kind == AAAA else socket.AF_INET, address)
            for address in self.zone.get(name, [])
            if kind == (AAAA if ":" in address else A)
        ]
        flags = ANSWER if name in self.zone else NO_SUCH_NAME
        reply = HEADER.pack(int.from_bytes(query[:2]), flags, 1, len(found), 0, 0)
        reply += query[HEADER.size : at + 5]
        for address in found:
            reply += struct.pack(">HHHIH", THE_QUESTIONS_NAME, kind, 1, 0, len(address)) + address
        return reply
