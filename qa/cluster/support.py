"""What the tests of clusters share."""

import contextlib
import os
import re
import shutil
import sqlite3
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from cluster.nodes import BareNode, Node
from cluster.site import Network
from formats.archives import STORED
from functional.support import OWN, http_client
from rig.support import run_tool
from templates import images

QUICK = ("--lost-after", "12")
PORTS = (2379, 2380, 7443)
NODE = "X-Redoubt-Node"
UUID = rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def names(node: Node, path: str, key: str | None = None) -> list[str]:
    return sorted(each["name"] for each in node.call("GET", path, key=key))


def refusal(node: Node, method: str, path: str, body: Any = None, key: str | None = None) -> str:
    status, reply = node.request(method, path, body, key)
    assert status >= 400, (status, reply)
    return f"{status} {reply['message']}"


def knock(
    network: Network, node: Node, port: int, credential: tuple[Path, Path] | None
) -> ssl.SSLSocket:
    """Gives a connection on which that port of the node has answered, or raises OSError."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if credential:
        context.load_cert_chain(*credential)
    plain = network.connect(node.link.address, port)
    plain.settimeout(30)
    with contextlib.ExitStack() as unless_answered:
        connection = unless_answered.enter_context(context.wrap_socket(plain))
        if port != 7443:  # which speaks first
            with contextlib.suppress(OSError):  # the alert is still to be read
                connection.send(b"GET /version HTTP/1.1\r\nHost: etcd\r\n\r\n")
        if not connection.recv(1 << 16):
            raise ConnectionResetError
        unless_answered.pop_all()
    return connection


def small_image(content: bytes) -> images.Image:
    return images.assemble(images.layer(images.file("content", content)))


@contextlib.contextmanager
def client(node: Node, key: str | None = None, **headers: str) -> Iterator[httpx.Client]:
    with http_client(node) as http:
        http.headers.update({"X-API-Key": key or node.key, **headers})
        yield http


def export_of(node: Node, key: str, snapshot: str) -> bytes:
    with client(node, key) as http:
        reply = http.get(f"{OWN}/snapshots/{snapshot}/export", params={"image": "true"})
        assert reply.status_code == 200, reply.text
        return reply.content


def query(node: BareNode, sql: str, *values: Any) -> list[tuple]:
    with contextlib.closing(sqlite3.connect(node.data / "state.db", timeout=60)) as database:
        return database.execute(sql, values).fetchall()


def give_past(node: BareNode) -> None:
    """The data of an appliance of the first release, with a team that has one of everything.

    The fixture has no files for its paused sandbox, which gets its snapshot's, nor for its build.
    """
    run_tool("tar", "-xSf", STORED / "0.1.0/data.tar.zst", "-C", node.data)
    shutil.rmtree(node.data / "audit")
    node.member_key = (node.data / "member.key").read_text()
    [(saved, team)] = query(node, "SELECT saved, team FROM snapshots")
    [(node.paused, record)] = query(node, "SELECT id, record FROM paused")
    for found in {each.decode() for each in re.findall(UUID, record)} - {team}:
        shutil.copytree(
            node.data / "saved" / saved, node.data / "saved" / found, copy_function=os.link
        )
