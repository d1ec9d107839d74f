"""A site's OpenID Connect provider, served in the lab. It is as strict as the standard allows.

with contextlib.closing(Services(rig.lab)) as services:
    provider = Provider(services, folder)
    rig.request("PUT", SETTINGS, provider.settings(("staff", "default", "member")))
    back = provider.authorize(url, "ada", groups=["staff"])  # where the browser goes next
"""

import base64
import hashlib
import json
import secrets
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

from functional.support import OWN, PATIENCE_S, self_signed
from network.service import Services
from rig.support import find_tool, run_tool

SETTINGS = f"{OWN}/sign-in/provider"
NAME, ADDRESS = "id.test", "203.0.113.150"
LABEL = "Test ID"
# Both need escaping, in a URL and in a login.
CLIENT_ID, CLIENT_SECRET = "redoubt:console", "s3cret &+%=/:word"
REALM = "/realms/site"
RSA_EXPONENT = 65537

Answer = tuple[int, Any]  # a status and JSON, which for a redirect is its URL


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class SigningKey:
    def __init__(self, folder: Path) -> None:
        self.name = secrets.token_hex(4)
        self._file = folder / f"{self.name}.key"
        run_tool("openssl", "genrsa", "-out", self._file, "2048")
        modulus = run_tool("openssl", "rsa", "-in", self._file, "-noout", "-modulus")
        self.public = {
            "kty": "RSA",
            "kid": self.name,
            "n": encode(bytes.fromhex(modulus.strip().removeprefix("Modulus="))),
            "e": encode(RSA_EXPONENT.to_bytes(3)),
        }

    def sign(self, claims: dict[str, Any]) -> str:
        parts = ({"alg": "RS256", "kid": self.name}, claims)
        text = ".".join(encode(json.dumps(part).encode()) for part in parts)
        command = [find_tool("openssl"), "dgst", "-sha256", "-sign", self._file]
        signature = subprocess.check_output(command, input=text.encode(), timeout=PATIENCE_S)
        return f"{text}.{encode(signature)}"


@dataclass
class Grant:
    asked: dict[str, str]
    claims: dict[str, Any]
    user_info: dict[str, Any]


class Provider:
    """`host` may be NAME, if the lab's resolver has that. The attributes may be changed."""

    def __init__(self, services: Services, folder: Path, host: str = ADDRESS) -> None:
        self.issuer = f"https://{host}{REALM}"
        self.certificate, key = self_signed(folder, f"IP:{ADDRESS},DNS:{NAME}")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(self.certificate, key)
        self.key = SigningKey(folder)
        self._grants: dict[str, Grant] = {}  # by code
        self._users: dict[str, dict[str, Any]] = {}  # by the Authorization header
        self.secret: str | None = CLIENT_SECRET
        self.signer = self.key
        self.requests: list[str] = []  # the last segment of each path
        self.faults: dict[str, Callable[[], Answer]] = {}  # by that segment
        self.discovery = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize?tenant=site",
            "token_endpoint": f"{self.issuer}/token",
            "jwks_uri": f"{self.issuer}/keys",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
            "authorization_response_iss_parameter_supported": True,
        }
        services.tcp(ADDRESS, 443, self._serve)

    def settings(self, *mappings: tuple[str, str, str], **more: Any) -> dict[str, Any]:
        """The body of a PUT of SETTINGS. A mapping is a group, a team and a role."""
        return {
            "label": LABEL,
            "issuer": self.issuer,
            "clientID": CLIENT_ID,
            "clientSecret": CLIENT_SECRET,
            "ca": self.certificate.read_text(),
            "mappings": [dict(zip(("group", "team", "role"), m, strict=True)) for m in mappings],
            **more,
        }

    def authorize(
        self, url: str, user: str, user_info: dict[str, Any] | None = None, **claims: Any
    ) -> str:
        """Takes the place of the provider's own page. `claims` go in the ID token."""
        assert url.startswith(self.discovery["authorization_endpoint"] + "&"), url
        asked = dict(parse_qsl(urlsplit(url).query, strict_parsing=True))
        assert (asked["response_type"], asked["client_id"]) == ("code", CLIENT_ID)
        assert asked["code_challenge_method"] == "S256"
        assert "openid" in asked["scope"].split(" ")
        now, subject = int(time.time()), f"id-of-{user}"
        usual = {"iss": self.issuer, "aud": CLIENT_ID, "sub": subject, "nonce": asked["nonce"]}
        usual |= {"iat": now, "exp": now + 3600, "preferred_username": user}
        code = f"{secrets.token_hex(8)} &+="
        self._grants[code] = Grant(asked, usual | claims, {"sub": subject, **(user_info or {})})
        back = {"code": code, "state": asked["state"], "iss": self.issuer}
        return f"{asked['redirect_uri']}?{urlencode(back)}"

    def _serve(self, client: socket.socket) -> None:
        with self._tls.wrap_socket(client, server_side=True) as secure:
            Handler(secure, ("", 0), self)  # type: ignore[arg-type]

    def answer(self, method: str, path: str, authorization: str, form: dict[str, str]) -> Answer:
        self.requests.append(segment := path.rpartition("/")[2])
        if segment in self.faults:
            return self.faults[segment]()
        match method, path.removeprefix(REALM):
            case "GET", "/.well-known/openid-configuration":
                return 200, self.discovery
            case "GET", "/keys":
                return 200, {"keys": [self.key.public]}
            case "GET", "/userinfo" if authorization in self._users:
                return 200, self._users[authorization]
            case "POST", "/token":
                return self._redeem(authorization, form)
        return 404, {}

    def _is_client(self, authorization: str, form: dict[str, str]) -> bool:
        methods = self.discovery["token_endpoint_auth_methods_supported"]
        if self.secret and "client_secret_basic" in methods:
            login = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            return list(map(unquote_plus, login.split(":"))) == [CLIENT_ID, self.secret]
        given = (authorization, form.get("client_id"), form.get("client_secret"))
        return given == ("", CLIENT_ID, self.secret)

    def _redeem(self, authorization: str, form: dict[str, str]) -> Answer:
        if not self._is_client(authorization, form):
            return 401, {"error": "invalid_client"}
        grant = self._grants.pop(form["code"], None)
        challenge = encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (
            not grant
            or form["grant_type"] != "authorization_code"
            or form["redirect_uri"] != grant.asked["redirect_uri"]
            or challenge != grant.asked["code_challenge"]
        ):
            return 400, {"error": "invalid_grant", "error_description": "Code not valid"}
        token = secrets.token_urlsafe()
        self._users[f"Bearer {token}"] = grant.user_info
        tokens = {"id_token": self.signer.sign(grant.claims), "access_token": token}
        return 200, {"token_type": "Bearer", **tokens}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Provider

    def respond(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        authorization = self.headers.get("Authorization", "")
        status, document = self.server.answer(self.command, self.path, authorization, form)
        body = json.dumps(document).encode()
        self.send_response(status)
        if status // 100 == 3:
            self.send_header("Location", document)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.respond()

    def do_POST(self) -> None:
        self.respond()

    def log_message(self, *_: Any) -> None:
        pass
