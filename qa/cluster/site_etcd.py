"""An etcd that a site runs for itself: one member, which the test can stop, restore and read."""

import contextlib
import http.client
import json
import re
import ssl
from pathlib import Path
from typing import Any

from cluster.site import SERVER, Site
from functional.support import self_signed
from rig.support import ROOT, run_tool, wait_for

PORT = 12379
URL = f"https://{SERVER}:{PORT}"


class SiteEtcd:
    def __init__(self, site: Site, folder: Path) -> None:
        self._site, self._folder = site, folder
        self._log = folder / "etcd.log"
        self._certificate, self._key = self_signed(folder, f"IP:{SERVER}")
        self.data = folder / "data/etcd"
        self.options = ("--etcd", URL, "--etcd-ca", self._certificate)
        self.options += ("--etcd-cert", self._certificate, "--etcd-key", self._key)
        run_tool("tar", "-xzf", ROOT / "build/cache/etcd/etcd.tar.gz", "-C", folder)

    def start(self) -> None:
        root, certificate = self._folder, self._certificate
        self._log.unlink(missing_ok=True)
        self.process = self._site.start(
            *(root / "lib64/ld-linux-x86-64.so.2", "--library-path"),
            *(root / "lib/x86_64-linux-gnu", root / "usr/bin/etcd", f"--data-dir={self.data}"),
            *(f"--listen-client-urls={URL}", f"--advertise-client-urls={URL}"),
            *(f"--cert-file={certificate}", f"--key-file={self._key}", "--client-cert-auth"),
            f"--trusted-ca-file={certificate}",
            log=self._log,
        )
        wait_for(lambda: "serving client traffic" in self._log.read_text(), "etcd")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def _request(self, method: str, path: str, body: str | None = None) -> str:
        context = ssl.create_default_context(cafile=self._certificate)
        context.load_cert_chain(self._certificate, self._key)
        with contextlib.closing(http.client.HTTPConnection(SERVER)) as etcd:
            etcd.sock = context.wrap_socket(
                self._site.connect(SERVER, PORT), server_hostname=SERVER
            )
            etcd.request(method, path, body)
            return etcd.getresponse().read().decode()

    def call(self, path: str, **request: Any) -> dict[str, Any]:
        return json.loads(self._request("POST", f"/v3/{path}", json.dumps(request)))

    def count(self, *metrics: str) -> list[float]:
        """The sum of each: of all lines of etcd's own metrics that begin with that pattern."""
        lines = self._request("GET", "/metrics")
        return [sum(map(float, re.findall(rf"(?m)^{each}.* (\S+)$", lines))) for each in metrics]

    def compact(self) -> None:
        """All history, up to a change of a key that is no cluster's."""
        now = self.call("kv/put", key="YQ==")["header"]["revision"]
        assert "header" in self.call("kv/compaction", revision=now, physical=True)
