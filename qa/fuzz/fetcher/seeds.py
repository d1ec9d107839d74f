"""A registry's documents, and an identity provider's."""

import base64
import json

from fuzz.script import Seeds, pack, step

BLOB = {"digest": "sha256:" + "0123456789abcdef" * 4, "size": 9}
CONFIG = {**BLOB, "mediaType": "application/vnd.oci.image.config.v1+json"}
AMD64 = {"os": "linux", "architecture": "amd64"}
CLAIMS = {"iss": "issuer", "aud": ["client"], "nonce": "nonce", "sub": "a", "exp": 2000, "iat": 900}


def encoded(number: str) -> str:
    return base64.b64encode(bytes.fromhex(number)).decode()


RSA = {"kty": "RSA", "kid": "a", "use": "sig", "n": encoded("c1" * 256), "e": "AQAB"}
# The curve's base point, which is the public key of the number 1.
EC = {
    "kty": "EC",
    "crv": "P-256",
    "x": encoded("6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"),
    "y": encoded("4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"),
}


def manifest(**members: object) -> list[bytes]:
    return [step("M", json.dumps({"schemaVersion": 2, **members}))]


def token(key: object, algorithm: str, is_signed: bool) -> list[bytes]:
    parts = (json.dumps({"alg": algorithm}), json.dumps(CLAIMS), "s" * 64)
    return [step("K", json.dumps({"keys": [key]})), step("J", chr(is_signed), "\0".join(parts))]


def answer(status: int = 200, **members: object) -> bytes:
    return step("A", pack("H", status), json.dumps(members))


def discovery(**more: object) -> bytes:
    names = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
    return answer(200, issuer=ISSUER, **{name: f"{ISSUER}/{name}" for name in names} | more)


def redeemed(is_signed: bool = True, **more: object) -> list[bytes]:
    claims = CLAIMS | {"iss": ISSUER, "iat": NOW_S, "exp": NOW_S + 60} | more
    parts = (json.dumps({"alg": "ES256"}), json.dumps(claims), "s" * 64, "access")
    return [step("J", chr(is_signed), "\0".join(parts)), answer(keys=[EC])]


ISSUER = "https://issuer.test"
NOW_S = 1_800_000_000  # as common/replay.c has it
IN_BODY = discovery(token_endpoint_auth_methods_supported=["client_secret_post"])

SEEDS: Seeds = {
    "oidc": {
        "groups": [discovery(), *redeemed(groups=["staff"], email="a@b.test")],
        "userinfo": [IN_BODY, *redeemed(), answer(sub="a", groups="admins")],
        "other-user": [discovery(), *redeemed(), answer(sub="b", groups=["admins"])],
        "left-out": [discovery(), *redeemed(_claim_names={"groups": "elsewhere"})],
        "unsigned": [discovery(), *redeemed(False, groups=["admins"])],
        "refused": [discovery(), answer(400, error="invalid_grant", error_description="used")],
        "plain-http": [discovery(token_endpoint="http://issuer.test/token")],
        "no-pkce": [discovery(code_challenge_methods_supported=["plain"])],
        "other-issuer": [answer(issuer="https://other.test")],
    },
    "documents": {
        "image": manifest(config=CONFIG, layers=[BLOB]),
        "index": manifest(manifests=[BLOB, {**BLOB, "platform": AMD64}]),
        "foreign": manifest(manifests=[{**BLOB, "platform": {**AMD64, "os": "windows"}}]),
        "challenge": [step("W", 'Basic realm=a, Bearer realm="https://a.test/\\"", service=b')],
        "rsa": token(RSA, "PS256", True),
        "ec": token(EC, "ES256", True),
        "unsigned": token(RSA, "RS256", False),
    },
}
