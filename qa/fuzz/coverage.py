"""Which lines of the device and protocol code the seeds and the corpus reach."""

import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from fuzz.targets import ROOT, TARGETS, Target, describe_failure

BUILD = ROOT / "build/fuzz-coverage"

# Whole files. One that no target links is an error.
GROUPS = {
    "Devices": "host/vmm/virtio/*.c host/vmm/serial.c host/vmm/x86_64/ioapic.c",
    "Wire protocols": "host/lib/reader.c host/lib/guest_protocol.c host/lib/message.c"
    " host/lib/policy.c host/vmm/guest_link.c host/vmm/guest_control.c host/api/call.c"
    " host/supervisor/call.c host/supervisor/vm_link.c guest-init/call.c guest-init/control.c"
    " guest-init/service.c guest-init/worker.c guest-init/process_calls.c",
    "Snapshots and bundles": "host/vmm/layer.c host/vmm/machine.c host/vmm/x86_64/platform.c"
    " host/vmm/x86_64/msr.c host/vmm/x86_64/cpu_state.c"
    " host/vmm/x86_64/cpuid.c host/bundle/description.c host/bundle/records.c"
    " host/bundle/seal.c host/bundle/unpack.c host/supervisor/intake.c",
    "HTTP, Connect and multipart": "host/api/conn.c host/api/http1.c host/api/http2.c"
    " host/api/request.c host/api/reply.c host/api/port_headers.c"
    " host/api/route.c host/api/sandbox_route.c host/api/port_proxy.c host/api/url.c"
    " host/api/text.c host/api/field.c host/api/envd/*.c",
    "DNS, the TLS hello and inspected HTTP": "host/egress/dns.c host/egress/query.c"
    " host/egress/tls.c host/egress/credential.c"
    " host/egress/sniff.c host/egress/http.c host/egress/exchange.c host/egress/upstream.c",
    "Images": "host/importer/tarball.c host/importer/layer.c host/importer/tree.c"
    " host/importer/path.c host/importer/members.c host/importer/choice.c"
    " host/importer/configuration.c host/importer/attributes.c host/builder/flatten.c",
    "Volumes": "host/volume/client.c host/volume/mount.c host/volume/operations.c"
    " host/volume/content.c host/volume/path.c host/volume/tree.c host/volume/data.c",
    "The supervisor, hearing jailed programs": "host/supervisor/egress.c"
    " host/supervisor/importer.c host/supervisor/pull.c host/supervisor/pull_jail.c"
    " host/supervisor/provider_ask.c host/supervisor/workshop.c host/supervisor/errand.c",
    "The supervisor, hearing the cluster": "host/lib/cluster_protocol.c"
    " host/supervisor/node/peer.c host/supervisor/node/forward.c host/supervisor/node/gather.c"
    " host/supervisor/node/census.c host/supervisor/node/council.c host/supervisor/node/news.c"
    " host/supervisor/node/entry.c",
    "Lookups, sign-in, restoring and settings": "host/egress/resolver.c host/egress/lookup.c"
    " host/fetcher/oidc.c host/steward/archive.c host/lib/conf.c",
}

Lines = dict[Path, dict[int, bool]]


def files_of(patterns: str) -> list[Path]:
    found = [path for pattern in patterns.split() for path in sorted(ROOT.glob(pattern))]
    return [path for path in found if not path.name.endswith("_test.c")]


def trace(target: Target, folder: Path) -> str:
    """Runs each input once, and gives the counts in lcov's format."""
    target.write_seeds(folder / "seeds")
    inputs = [path for path in (folder / "seeds", target.corpus) if path.is_dir()]
    raw, merged = folder / "counts.profraw", folder / "counts.profdata"
    result = target.run("-runs=0", *inputs, build=BUILD, LLVM_PROFILE_FILE=str(raw))
    if result.returncode:
        raise SystemExit(describe_failure(result.stdout))
    subprocess.run(["llvm-profdata-19", "merge", raw, "-o", merged], check=True)
    export = ["llvm-cov-19", "export", "-format=lcov", f"-instr-profile={merged}"]
    return subprocess.check_output([*export, BUILD / "bin" / target.name], text=True)


def add_lines(lcov: str, lines: Lines) -> None:
    for record in lcov.splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            of_file = lines[Path(value).resolve()]
        elif kind == "DA":
            number, count = map(int, value.split(",")[:2])
            of_file[number] = of_file.get(number, False) or count > 0


def show(label: str, reached: list[bool]) -> None:
    print(f"{sum(reached) / len(reached):7.1%} {sum(reached):5} of {len(reached):5}  {label}")


def report() -> int:
    lines: Lines = defaultdict(dict)
    for target in TARGETS.values():
        with tempfile.TemporaryDirectory() as folder:
            add_lines(trace(target, Path(folder)), lines)
    whole, missed = [], []
    for group, patterns in GROUPS.items():
        of_group: list[bool] = []
        for path in files_of(patterns):
            name = path.relative_to(ROOT)
            if not lines[path]:
                raise SystemExit(f"no target links {name}")
            show(f"  {name}", list(lines[path].values()))
            of_group += lines[path].values()
            missed += [f"{name}:{n}\n" for n, hit in sorted(lines[path].items()) if not hit]
        show(f"{group}\n", of_group)
        whole += of_group
    show("In all", whole)
    (BUILD / "missed.txt").write_text("".join(missed))
    return 0
