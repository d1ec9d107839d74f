"""The one key that signs a release: its kernels for Secure Boot, and its update bundle."""

import shutil
import subprocess
import tempfile
from pathlib import Path

PUBLIC_KEY_LEN = 451  # in PEM, of the only kind that every UEFI must take


class ReleaseError(Exception):
    """The message is meant for the user."""


def run(*command: str | Path, given: bytes | None = None) -> bytes:
    if not shutil.which(command[0]):
        raise ReleaseError(f"{command[0]} is not installed")
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise ReleaseError(f"{command[0]} failed: {said}")
    return done.stdout


def make_keys(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        (folder / "release.key").touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        raise ReleaseError(f"{folder} has a release.key already") from None
    run(
        *("openssl", "req", "-x509", "-noenc", "-days", "7300", "-config", "/dev/null"),
        *("-newkey", "rsa:2048", "-subj", "/CN=Redoubt release"),
        *("-addext", "extendedKeyUsage=codeSigning"),
        *("-keyout", folder / "release.key", "-out", folder / "release.pem"),
    )


class Certificate:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.der = run("openssl", "x509", "-in", path, "-outform", "DER")
        self.public_key = run("openssl", "x509", "-in", path, "-pubkey", "-noout")
        if len(self.public_key) != PUBLIC_KEY_LEN:
            raise ReleaseError(f"{path} is not for an RSA key of 2048 bits")

    def has_signed(self, message: bytes, signature: bytes) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            key, signed = Path(folder, "key"), Path(folder, "signature")
            key.write_bytes(self.public_key)
            signed.write_bytes(signature)
            verify = ["openssl", "dgst", "-sha256", "-verify", str(key), "-signature", str(signed)]
            done = subprocess.run(verify, input=message, capture_output=True, check=False)
        return done.returncode == 0

    def check_program(self, program: Path) -> None:
        try:
            with tempfile.NamedTemporaryFile() as pem:
                run("openssl", "x509", "-in", self.path, "-out", pem.name)
                run("sbverify", "--cert", pem.name, program)
        except ReleaseError as error:
            raise ReleaseError(f"a kernel is not signed by {self.path}: {error}") from None


class Signer(Certificate):
    """A folder with release.key and release.pem."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "release.pem")
        self._key = folder / "release.key"
        if run("openssl", "pkey", "-in", self._key, "-pubout") != self.public_key:
            raise ReleaseError(f"{self._key} is not the key of {self.path}")

    def sign(self, message: bytes) -> bytes:
        return run("openssl", "dgst", "-sha256", "-sign", self._key, given=message)

    def sign_program(self, program: Path) -> None:
        run("sbsign", "--key", self._key, "--cert", self.path, "--output", program, program)
