"""Many sandboxes live and end in every way, and the appliance is left as it began."""

import contextlib
import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import Sandbox

from fault.conftest import rounds
from functional import host
from functional.support import OWN, PATIENCE_S, attempt, listed_ids, output, trust
from rig import wait_for

pytestmark = [pytest.mark.hostile, pytest.mark.soak]

LIVES = rounds("LIVES", 10_000)
AT_ONCE = 4
PROGRESS_EVERY = 250
WARMING = LIVES // 100  # beyond one of each kind
# Of the supervisor's, 2.6 are for its ring of events to fill.
SLACK_MIB = {"disk": 32, "memory": 48, "supervisor": 4, "supervisor_heap": 1, "api": 4}
CONNECTIONS_MAX = 4 * AT_ONCE  # that the SDK keeps open


def create(**options):
    return Sandbox.create(**{"timeout": 600, "request_timeout": PATIENCE_S, **options})


def untouched(rig):
    create().kill()


def command(rig):
    with create() as sandbox:
        assert output(sandbox, "echo $((6 * 7))") == "42\n"


def files(rig):
    with create() as sandbox:
        sandbox.files.write("note", "x" * 100_000)
        assert len(sandbox.files.read("note")) == 100_000


def killed_at_work(rig):
    with create() as sandbox:
        sandbox.commands.run("exec sleep 600", background=True).disconnect()


def timed_out(rig):
    create(timeout=1)


def abandoned(rig):
    """Its client leaves at once. If the reply was sent first, the timeout ends it."""
    body = json.dumps({"templateID": "base", "timeout": 1})
    head = f"Host: 127.0.0.1\r\nX-API-Key: {rig.key}\r\nContent-Length: {len(body)}"
    plain = socket.create_connection(("127.0.0.1", rig.port), PATIENCE_S)
    with trust(rig).wrap_socket(plain, server_hostname="127.0.0.1") as secure:
        secure.sendall(f"POST /v2/sandboxes HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())


def refused_traffic(rig):
    with create() as sandbox:
        assert attempt(sandbox, "exec 3<>/dev/tcp/denied.test/80").exit_code == 1


def paused(rig):
    with create() as sandbox:
        sandbox.files.write("note", "kept")
        sandbox.pause(request_timeout=PATIENCE_S)
        assert sandbox.connect(request_timeout=PATIENCE_S).files.read("note") == "kept"


def rolled_back(rig):
    with create() as sandbox:
        route = f"{OWN}/sandboxes/{sandbox.sandbox_id}/checkpoints"
        assert rig.request("POST", route, {})[0] == 201
        assert rig.request("POST", f"{route}/1/rollback", {})[0] == 204


def forked(rig):
    with create() as sandbox:
        for fork in sandbox.fork(request_timeout=PATIENCE_S):
            fork.kill()


WEIGHTS = {
    **dict.fromkeys((untouched, command, files), 8),
    **dict.fromkeys((killed_at_work, timed_out, abandoned), 4),
    **dict.fromkeys((refused_traffic, paused, rolled_back, forked), 1),
}


def live(rig, count, seed):
    """One of each kind, and then `count` more."""
    lives = [*WEIGHTS, *random.Random(seed).choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)]
    pool = ThreadPoolExecutor(AT_ONCE)
    with contextlib.ExitStack() as stack:
        stack.callback(pool.shutdown, cancel_futures=True)
        for ended, _ in enumerate(pool.map(lambda life: life(rig), lives), 1):
            if ended % PROGRESS_EVERY == 0:
                sizes = {name: round(mib, 2) for name, mib in sizes_mib(rig).items()}
                print(f"{time.strftime('%X')} {ended} lives have ended; MiB: {sizes}", flush=True)
    wait_for(lambda: not listed_ids(rig.key), "the last timeouts", PATIENCE_S)


def map_entries(rig):
    script = """
        cd /sys/fs/bpf
        for map in guests bindings tables flows replies mappings; do
            cat $map >/dev/null || exit
            echo map_$map $(grep -vc '^#' $map)
        done
    """
    return dict(numbers(rig.shell(script)))


def counts(rig):
    """Flow logs are left out: they outlast their sandboxes, up to a bound of their own."""
    wait_for(lambda: not host.pids(rig, "egress"), "the idle resolver to end", PATIENCE_S, 2)
    found = host.settled_holdings(rig) | map_entries(rig)
    found["files"] -= int(rig.shell("ls /run/redoubt/flows | wc -l"))
    return found


def sizes_mib(rig):
    """Less the logs, for the same reason."""
    script = """
        used() { df -k $1 | awk 'END { print $(NF - 3) }'; }
        echo disk $(($(used /data) - $(du -sk /data/audit | cut -f1)))
        echo logs $(used /run)
    """
    kib = dict(numbers(rig.shell(script)))
    return {
        "disk": kib["disk"] / 1024,
        "memory": -host.available_mib(rig) - kib["logs"] / 1024,
        **{program: host.memory_mib(rig, program) for program in ("supervisor", "api")},
        "supervisor_heap": host.memory_mib(rig, "supervisor", "RssAnon"),
    }


def numbers(text):
    return ((name, int(number)) for name, number in map(str.split, text.splitlines()))


def api_descriptors(rig):
    return int(rig.shell("ls /proc/$(pidof api)/fd | wc -l"))


def expect_counts(rig, before):
    with contextlib.suppress(TimeoutError):  # flows end by themselves
        wait_for(lambda: counts(rig) == before, "all to be given back", PATIENCE_S, 5)
    assert counts(rig) == before


def expect_sizes(rig, before):
    grown = {name: round(size - before[name], 2) for name, size in sizes_mib(rig).items()}
    print(f"grown by MiB: {grown}")
    assert {name: mib for name, mib in grown.items() if mib > SLACK_MIB[name]} == {}


def test_what_a_new_supervisor_adopts_is_given_back(rig):
    """Apart from the long run, in which a restart would hide what the supervisor had leaked."""
    with create():  # from its first adoption on, a team has a page for the rate of its disks
        host.crash(rig, "supervisor")
    live(rig, 0, "warming")
    before, sizes = counts(rig), sizes_mib(rig)

    live(rig, 100, "before")
    plain, dialling, rewound, sleeping, expiring = (create() for _ in range(5))
    attempt(dialling, "exec 3<>/dev/tcp/denied.test/80")
    assert rig.request("POST", f"{OWN}/sandboxes/{rewound.sandbox_id}/checkpoints", {})[0] == 201
    sleeping.pause(request_timeout=PATIENCE_S)
    expiring.set_timeout(20)
    abandoned(rig)
    host.crash(rig, "supervisor")
    for adopted in (plain, dialling, rewound, sleeping):
        assert adopted.kill()
    live(rig, 100, "after")

    expect_counts(rig, before)
    expect_sizes(rig, sizes)


def test_all_is_given_back(rig):
    host.crash(rig, "supervisor")  # the memory that a first boot took could hide a leak
    with create():
        in_use = map_entries(rig)
    live(rig, WARMING, "warming")
    before, sizes, descriptors = counts(rig), sizes_mib(rig), api_descriptors(rig)
    print(f"at rest: {before}; MiB: {sizes}")
    assert in_use["map_bindings"] > before["map_bindings"]

    began = time.monotonic()
    live(rig, LIVES - len(WEIGHTS), "lives")
    print(f"{LIVES} lives took {time.monotonic() - began:.0f} s")

    expect_counts(rig, before)
    expect_sizes(rig, sizes)
    assert api_descriptors(rig) <= descriptors + CONNECTIONS_MAX
