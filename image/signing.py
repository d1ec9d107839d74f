"""Signs a release of Redoubt again with your own key. It needs no network and builds nothing.

It uses openssl and Debian's sbsigntool; for an ISO, also dosfstools, mtools and xorriso.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from image import bundle, medium, uki
from image.keys import Certificate, ReleaseError, Signer, make_keys


def sign_bundle(source: Path, out: Path, signer: Signer, publisher: Certificate) -> None:
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        facts = bundle.unpack(source, Path(scratch), publisher)
        parts = {name: Path(scratch, name) for name in bundle.PARTS}
        uki.unsign(parts["boot"])
        uki.unsign(parts["loader"])
        bundle.write(out, facts, parts, signer)


def check_tools(files: Path, publisher: Certificate) -> None:
    for name in medium.TOOLS:
        signature = (files / f"{name}.sig").read_bytes()
        if not publisher.has_signed((files / name).read_bytes(), signature):
            raise ReleaseError(f"the ISO's {name} is not signed by {publisher.path}")


def sign(source: Path, folder: Path, signer: Signer, publisher: Certificate) -> list[Path]:
    """Gives what it has written. Nothing gets its name until all is done."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = [Path(scratch, medium.BUNDLE)]
        if bundle.is_bundle(source):
            sign_bundle(source, made[0], signer, publisher)
        else:
            files, live = Path(scratch, "files"), Path(scratch, "live")
            made.append(Path(scratch, "redoubt.iso"))
            medium.unpack(source, files, live)
            publisher.check_program(live)
            check_tools(files, publisher)
            uki.unsign(live)
            sign_bundle(files / medium.BUNDLE, made[0], signer, publisher)
            (files / medium.BUNDLE).unlink()
            medium.write(made[1], files, made[0], live, signer)
        return [path.replace(folder / path.name) for path in made]


def main() -> None:
    parser = argparse.ArgumentParser(prog="sign.pyz", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    keys = commands.add_parser("keys", help="make release.key and release.pem")
    keys.add_argument("folder", type=Path)
    again = commands.add_parser("sign", help="sign an ISO or an update bundle")
    again.add_argument("--keys", type=Path, required=True, help="has release.key and release.pem")
    again.add_argument(
        "--publisher", type=Path, required=True, help="the certificate that it is signed by now"
    )
    again.add_argument("source", type=Path, help="redoubt.iso or redoubt.update")
    again.add_argument("folder", type=Path, help="gets the new files")
    options = parser.parse_args()
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    try:
        if options.command == "keys":
            make_keys(options.folder)
            print(f"Made a signing key in {options.folder}. Updates need it: keep a copy safe.")
        else:
            signer, publisher = Signer(options.keys), Certificate(options.publisher)
            print(*sign(options.source, options.folder, signer, publisher), sep="\n")
    except (ReleaseError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
