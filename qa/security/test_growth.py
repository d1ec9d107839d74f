"""At ten times the usual size, time and memory grow no faster than the work.

Time is the whole appliance's CPU time, guests included, so that waiting for this machine counts for
little. Memory is the rise of the peak of api and the supervisor, which every request passes, and
of the jailed program that does the work, if there is one.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from e2b import Sandbox, Volume

from functional import host
from functional.support import OWN, PATIENCE_S, http_client, listed_ids, new_key, output, unique
from rig import wait_for
from snapshots.support import History
from templates import images
from templates.support import own_team

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

FACTOR = 10
GROWTH_MAX = 25  # what grew with the square would grow a hundred times
MEMORY_FLOOR_KIB = 512  # a rise that is less is the allocator's doing, and is counted as this
MIB = 1 << 20

SERVICES = "for pid in $(pidof api supervisor)"
READ = f"""awk '/^usage_usec/ {{ print $2 }}' /sys/fs/cgroup/cpu.stat
    {SERVICES}; do cat /proc/$pid/status; done |
        awk '/^VmHWM/ {{ kib += $2 }} END {{ print kib }}'"""

READ_JAILED = """for pid in $(pidof importer volume); do cat /proc/$pid/status; done 2>/dev/null |
    awk '/^VmHWM/ { kib += $2 } END { print kib + 0 }'"""


@dataclass
class Cost:
    cpu_us: int
    memory_kib: int


def jailed_peak_kib(rig, work: Callable[[], object]) -> int:
    """An importer's figure goes with it, so it is read while the work goes on."""
    done = threading.Event()

    def watch() -> int:
        peak = 0
        while not done.wait(0.5):
            peak = max(peak, int(rig.shell(READ_JAILED)))
        return peak

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch)
        try:
            work()
        finally:
            done.set()
    return watching.result()


def measure(rig, work: Callable[[], object]) -> Cost:
    host.settled_holdings(rig)
    before = rig.shell(f"{SERVICES}; do echo 5 >/proc/$pid/clear_refs; done; {READ}").split()
    jailed_kib = jailed_peak_kib(rig, work)
    cpu_us, kib = (int(b) - int(a) for a, b in zip(before, rig.shell(READ).split(), strict=True))
    return Cost(cpu_us, kib + jailed_kib)


def keys(rig, http, size):
    def work():
        for number in range(size):
            assert http.post(f"{OWN}/keys", json={"name": f"key-{number}"}).status_code == 201
        assert len(http.get(f"{OWN}/keys").json()) > size

    return work


def secrets(rig, http, size):
    def work():
        for number in range(size):
            secret = {"name": f"s{number}", "value": "v" * 100, "hosts": ["a.test"]}
            assert http.post("/secrets", json=secret).status_code == 201

    return work


def sandboxes(rig, http, size):
    def is_pool_full() -> bool:
        status = http.get(f"{OWN}/status").json()
        return status["pooled"] == status["poolSize"]

    def work():
        made = [Sandbox.create(timeout=3600) for _ in range(size)]
        assert [output(each, "echo ok") for each in made] == ["ok\n"] * size
        assert len(listed_ids(http.headers["X-API-Key"])) == size
        assert all(each.kill() for each in made)
        wait_for(is_pool_full, "the pool, which served the first few, to fill", PATIENCE_S, 0.5)

    return work


def checkpoints(rig, http, size):
    history = History(rig, Sandbox.create(timeout=3600))

    def work():
        history.rollback([history.checkpoint() for _ in range(size)][-1])

    return work


def file_bytes(rig, http, size):
    sandbox = Sandbox.create(timeout=3600)

    def work():
        sandbox.files.write("file", bytes(size), request_timeout=PATIENCE_S)
        assert len(sandbox.files.read("file", "bytes", request_timeout=PATIENCE_S)) == size

    return work


def output_bytes(rig, http, size):
    sandbox = Sandbox.create(timeout=3600)

    def work():
        assert len(output(sandbox, f"yes 0123456789 | head -c {size}")) == size

    return work


def listed_files(rig, http, size):
    sandbox = Sandbox.create(timeout=3600)
    output(sandbox, f"mkdir many; cd many; seq {size} | xargs touch")

    def work():
        assert len(sandbox.files.list("many", request_timeout=PATIENCE_S)) == size

    return work


def image_files(rig, http, size):
    layer = images.layer(*(images.file(f"many/{n}", str(n)) for n in range(size)))
    image = images.assemble(layer)
    return lambda: images.store(rig, http.headers["X-API-Key"], "many", image)


def volume_files(rig, http, size):
    volume = Volume.create(unique("volume"))

    def work():
        for number in range(size):
            volume.write_file(f"/{number}", "content")
        assert len(volume.list("/")) == size

    return work


# Each prepares, and gives the work. Its usual size is one that costs more than measuring does.
USUAL = {
    keys: 100,
    secrets: 25,
    sandboxes: 5,
    checkpoints: 10,
    file_bytes: 4 * MIB,
    output_bytes: MIB,
    listed_files: 2000,
    image_files: 5000,
    volume_files: 50,
}


@pytest.mark.parametrize("prepare", USUAL, ids=lambda prepare: prepare.__name__)
def test_ten_times_the_work_costs_about_ten_times_as_much(rig, monkeypatch, prepare):
    def cost(size: int) -> Cost:
        with own_team(rig) as team, http_client(rig) as http:
            monkeypatch.setenv("E2B_API_KEY", team.key)
            http.headers["X-API-Key"] = new_key(rig, team.name, "administrator")["key"]
            return measure(rig, prepare(rig, http, size))

    usual, large = cost(USUAL[prepare]), cost(FACTOR * USUAL[prepare])
    print(f"{prepare.__name__}: {usual} -> {large}")
    assert large.cpu_us <= GROWTH_MAX * usual.cpu_us
    assert large.memory_kib <= GROWTH_MAX * max(usual.memory_kib, MEMORY_FLOOR_KIB)
