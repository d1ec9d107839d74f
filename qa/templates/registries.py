"""Debian's docker-registry in the lab, three times over one store, and what stands around it.

open.test:5000   plain HTTP, for anyone
basic.test       TLS and a Basic login; it redirects each blob to blobs.test
token.test       TLS and tokens from auth.test, which gives anyone those of public/
"""

import base64
import contextlib
import http.server
import json
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx

from functional.support import PATIENCE_S
from network.certificates import Authority
from network.resolver import Resolver
from network.service import Services
from rig.lab import APPLIANCE, ROUTER, Lab
from rig.support import connect_unix, find_tool, relay, run_tool, wait_for
from templates.images import Image

USER, PASSWORD = "ci", "p@ss: wörd"
OPEN = "open.test:5000"
ZONE = {
    **{
        f"{name}.test": [f"203.0.113.{number}"]
        for number, name in enumerate(("open", "basic", "token", "auth", "blobs", "closed"), 100)
    },
    "appliance.test": [APPLIANCE],
}

Answer = tuple[int, bytes]


def bcrypt(password: str) -> str:
    return run_tool("perl", "-e", "print crypt($ARGV[0], '$2b$04$' . '.' x 22)", password)


def encode(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


class Registries:
    def __init__(self, lab: Lab, folder: Path, held: contextlib.ExitStack) -> None:
        self._folder, self._held = folder, held
        self._services = Services(lab)
        held.callback(self._services.close)
        self.authority = Authority(folder, "registry-ca")
        self.blob_requests: list[tuple[str, str | None]] = []  # a digest, and its Authorization
        self.blob_gate = threading.Event()  # blobs.test holds back large blobs until it is set
        self.blob_gate.set()
        self.damaged: set[str] = set()  # digests of blobs of which blobs.test changes a byte
        Resolver(self._services, ROUTER, ZONE)
        self._serve_https("auth.test", self._give_token)
        self._serve_https("blobs.test", self._give_blob)
        run_tool(
            *("openssl", "req", "-x509", "-noenc", "-config", "/dev/null", "-subj", "/CN=tokens"),
            *(
                "-newkey",
                "rsa:2048",
                "-keyout",
                folder / "tokens.key",
                "-out",
                folder / "tokens.pem",
            ),
        )
        (folder / "htpasswd").write_text(f"{USER}:{bcrypt(PASSWORD)}\n")
        self._start("open.test", 5000)
        self._start(
            "basic.test",
            443,
            auth={"htpasswd": {"realm": "lab", "path": "htpasswd"}},
            middleware={
                "storage": [{"name": "redirect", "options": {"baseurl": "https://blobs.test"}}]
            },
        )
        token = {"realm": "https://auth.test/token", "service": "token.test", "issuer": "lab"}
        self._start("token.test", 443, auth={"token": {**token, "rootcertbundle": "tokens.pem"}})
        wait_for(lambda: len(list(folder.glob("*.sock"))) == 3, "the registries to listen")

    def _start(self, name: str, port: int, **settings: Any) -> None:
        """It listens on a Unix socket, so nothing but the lab can reach it."""
        listening: dict[str, Any] = {"net": "unix", "addr": f"{name}.sock", "relativeurls": True}
        if port == 443:
            self.authority.server(name)
            listening["tls"] = {"certificate": f"{name}.pem", "key": f"{name}.key"}
        storage = {"filesystem": {"rootdirectory": str(self._folder / "store")}}
        file = self._folder / f"{name}.yml"
        file.write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": listening, **settings})
        )
        with (self._folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [find_tool("docker-registry"), "serve", file],
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        self._held.enter_context(process)
        self._held.callback(process.kill)

        def carry(client: socket.socket) -> None:
            with connect_unix(self._folder / f"{name}.sock", PATIENCE_S) as registry:
                relay(registry, client)

        self._services.tcp(ZONE[name][0], port, carry)

    def _serve_https(self, name: str, answer: Callable[[str, str | None], Answer]) -> None:
        tls = self.authority.server(name)

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self) -> None:
                status, body = answer(self.path, self.headers["Authorization"])
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def serve(client: socket.socket) -> None:
            with tls.wrap_socket(client, server_side=True) as secure:
                Handler(secure, ("lab", 0), None)  # type: ignore[arg-type]

        self._services.tcp(ZONE[name][0], 443, serve)

    def _give_blob(self, path: str, authorization: str | None) -> Answer:
        digest = f"sha256:{path.split('/')[-2]}"
        content = bytearray((self._folder / "store" / path.lstrip("/")).read_bytes())
        self.blob_requests.append((digest, authorization))
        if len(content) > 1 << 16:
            self.blob_gate.wait(PATIENCE_S)
        if digest in self.damaged:
            content[4] ^= 1  # gzip's time, which only the digest covers
        return 200, bytes(content)

    def _give_token(self, path: str, authorization: str | None) -> Answer:
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))
        _, repository, action = query["scope"].split(":")
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if authorization not in (None, login):
            return 401, b""
        actions = [action] if authorization or repository.startswith("public/") else []
        certificate = ssl.PEM_cert_to_DER_cert((self._folder / "tokens.pem").read_text())
        head = {"typ": "JWT", "alg": "RS256", "x5c": [base64.b64encode(certificate).decode()]}
        claims = {
            "iss": "lab",
            "aud": query["service"],
            "exp": int(time.time()) + 3600,
            "access": [{"type": "repository", "name": repository, "actions": actions}],
        }
        signed = ".".join(encode(json.dumps(part).encode()) for part in (head, claims))
        signature = subprocess.run(
            ["openssl", "dgst", "-sha256", "-sign", self._folder / "tokens.key"],
            input=signed.encode(),
            capture_output=True,
            check=True,
        ).stdout
        return 200, json.dumps({"token": f"{signed}.{encode(signature)}"}).encode()

    def push(self, name: str, image: Image) -> Image:
        """Stores it as REPOSITORY:TAG, in all three."""
        repository, tag = name.split(":")
        transport = httpx.HTTPTransport(uds=str(self._folder / "open.test.sock"))
        with httpx.Client(
            transport=transport, base_url="http://open.test", timeout=PATIENCE_S
        ) as registry:

            def put(descriptor: dict[str, Any], name: str) -> None:
                content = image.blobs[descriptor["digest"]]
                document = json.loads(content)
                for entry in document.get("manifests", []):
                    put(entry, entry["digest"])
                for blob in (
                    [document["config"], *document["layers"]] if "config" in document else []
                ):
                    begun = registry.post(f"/v2/{repository}/blobs/uploads/").raise_for_status()
                    where = f"{begun.headers['Location']}&digest={blob['digest']}"
                    registry.put(where, content=image.blobs[blob["digest"]]).raise_for_status()
                stored = registry.put(
                    f"/v2/{repository}/manifests/{name}",
                    content=content,
                    headers={"Content-Type": descriptor["mediaType"]},
                )
                assert stored.is_success, stored.text

            put(image.descriptor, tag)
        return image
