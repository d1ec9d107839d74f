"""Large transfers: the bytes are exact, and no program's memory grows with them."""

import hashlib
import random

import pytest

from functional import host
from functional.support import output

pytestmark = [pytest.mark.sdk, pytest.mark.soak]

MIB = 1 << 20
TIMEOUT_S = 3600


def guest_init_mib(sandbox) -> float:
    return int(output(sandbox, "grep VmHWM /proc/1/status").split()[1]) / 1024


@pytest.mark.parametrize(("http_version", "size_mib"), [("2", 1024), ("1.1", 256)])
def test_a_large_file_goes_up_and_down_in_little_memory(rig, new_sandbox, http_version, size_mib):
    made = new_sandbox(timeout=TIMEOUT_S, http_version=http_version)
    sent, received = hashlib.sha256(), hashlib.sha256()

    def chunks():
        for _ in range(size_mib):
            chunk = random.randbytes(MIB)
            sent.update(chunk)
            yield chunk

    rig.shell("for pid in $(pidof api); do echo 5 >/proc/$pid/clear_refs; done")  # resets VmHWM
    made.files.write("large", chunks())
    assert made.files.get_info("large").size == size_mib * MIB
    with made.files.read("large", format="stream") as stream:
        for chunk in stream:
            received.update(chunk)

    assert received.digest() == sent.digest()
    peak_mib = host.memory_mib(rig, "api", "VmHWM")
    print(f"api's peak: {peak_mib:.1f} MiB")
    assert peak_mib < 64
    assert guest_init_mib(made) < 16


def test_endless_output_takes_little_memory(rig, new_sandbox):
    made = new_sandbox(timeout=TIMEOUT_S)
    sizes = []
    made.commands.run(
        "head -c 200M /dev/zero",
        on_stdout=lambda text: sizes.append(len(text)),
        retain_output=False,
        timeout=TIMEOUT_S,
    )
    assert sum(sizes) == 200 * MIB
    assert host.memory_mib(rig, "api", "VmHWM") < 64
    assert guest_init_mib(made) < 16
