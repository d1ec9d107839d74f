"""A registry's documents, and an identity provider's."""

import base64
import json

from fuzz.script import Seeds, step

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


SEEDS: Seeds = {
    "documents": {
        "image": manifest(config=CONFIG, layers=[BLOB]),
        "index": manifest(manifests=[BLOB, {**BLOB, "platform": AMD64}]),
        "foreign": manifest(manifests=[{**BLOB, "platform": {**AMD64, "os": "windows"}}]),
        "challenge": [step("W", 'Basic realm=a, Bearer realm="https://a.test/\\"", service=b')],
        "rsa": token(RSA, "PS256", True),
        "ec": token(EC, "ES256", True),
        "unsigned": token(RSA, "RS256", False),
    }
}
