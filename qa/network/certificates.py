"""The site's CA, and its servers' certificates."""

import ssl
from pathlib import Path

from rig.support import run_tool


def make(stem: Path, *options: str | Path) -> tuple[Path, Path]:
    certificate, key = Path(f"{stem}.pem"), Path(f"{stem}.key")
    run_tool(
        *("openssl", "req", "-x509", "-noenc", "-days", "30", "-config", "/dev/null"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={stem.name}"),
        *("-addext", "subjectKeyIdentifier=hash", "-keyout", key, "-out", certificate, *options),
    )
    return certificate, key


class Authority:
    """Its certificates pass Python 3.13's strict checks."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self.certificate, self._key = make(
            folder / name,
            *("-addext", "basicConstraints=critical,CA:TRUE"),
            *("-addext", "keyUsage=critical,keyCertSign"),
        )

    def server(self, name: str) -> ssl.SSLContext:
        files = make(
            self._folder / name,
            *("-CA", self.certificate, "-CAkey", self._key),
            *("-addext", f"subjectAltName=DNS:{name}"),
            *("-addext", "authorityKeyIdentifier=keyid"),
            *("-addext", "extendedKeyUsage=serverAuth"),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*files)
        return context
