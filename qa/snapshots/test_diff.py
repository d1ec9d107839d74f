"""The files that differ between two states of a sandbox."""

from urllib.parse import urlencode

import pytest

from functional import host
from functional.support import OWN, PATIENCE_S, new_key, output, read_until, redoubt, redoubt_ok
from rig import wait_for
from snapshots.support import call

pytestmark = pytest.mark.snapshots

FIRST = """
mkdir -p /srv/tree/deep /run/mount; cd /srv
echo 1 >same; echo 1 >rewritten; echo 1 >edited; echo 1 >mode; echo 1 >tree/deep/leaf
ln -s a link; echo 1 >/tmp/scratch
echo more >>/etc/issue; cp -p /etc/issue.net /tmp/kept; rm /etc/issue.net
"""
SECOND = """
cd /srv
touch same; rm rewritten; echo 1 >rewritten; chmod +x mode; ln -sf b link; mv tree moved
touch -r edited /tmp/scratch; echo 2 >edited; touch -r /tmp/scratch edited; rm /tmp/scratch
mv /tmp/kept /etc/issue.net; touch /etc/debian_version
mv /etc/skel /etc/skel2; rm /etc/skel2/.profile; mkdir /etc/skel; cp -p /etc/skel2/.bashrc /etc/skel
rm -f /run/redoubt/hosts; mount -t tmpfs none /mnt; touch /mnt/elsewhere /dev/shm/elsewhere
"""
BETWEEN = [
    "added file /etc/issue.net",
    "removed file /etc/skel/.bash_logout",
    "removed file /etc/skel/.profile",
    "added directory /etc/skel2",
    "added file /etc/skel2/.bash_logout",
    "added file /etc/skel2/.bashrc",
    "changed file /srv/edited",
    "changed symlink /srv/link",
    "changed file /srv/mode",
    "added directory /srv/moved",
    "added directory /srv/moved/deep",
    "added file /srv/moved/deep/leaf",
    "removed directory /srv/tree",
    "removed directory /srv/tree/deep",
    "removed file /srv/tree/deep/leaf",
    "removed file /tmp/kept",
    "removed file /tmp/scratch",
]
# It writes through a mapping, which changes no time, and never syncs.
MAPPER = """python3 -uc "
import mmap, sys
file = open('mapped', 'w+b'); file.truncate(1); view = mmap.mmap(file.fileno(), 1)
for n in (1, 2): view[0] = n; print('wrote', n); sys.stdin.readline()"
"""


def ask(rig, sandbox, **query):
    return call(rig, sandbox, "GET", f"{OWN}/sandboxes/{{}}/diff?{urlencode(query)}")


def changes(rig, sandbox, **query):
    status, reply = ask(rig, sandbox, **query)
    assert (status, reply.get("truncated")) == (200, False), reply
    return [f"{each['change']} {each['type']} {each['path']}" for each in reply["changes"]]


def test_a_diff_names_exactly_what_differs(rig, new_sandbox, history):
    sandbox = new_sandbox()
    output(sandbox, f"set -e; {FIRST}", user="root")
    first = history(sandbox).checkpoint()
    output(sandbox, f"set -e; {SECOND}", user="root")
    assert changes(rig, sandbox, **{"from": first}) == BETWEEN
    assert changes(rig, sandbox, to=first, path="/etc") == [
        "changed file /etc/issue",
        "removed file /etc/issue.net",
    ]
    assert changes(rig, sandbox, **{"from": "image", "path": "/srv/moved/deep"}) == [
        "added directory /srv/moved/deep",
        "added file /srv/moved/deep/leaf",
    ]
    status, reply = ask(rig, sandbox, **{"from": "image", "limit": 2})
    assert (status, len(reply["changes"]), reply["truncated"]) == (200, 2, True)
    assert list(history(sandbox).entries()) == [0, first]


def test_the_command_shows_names_as_text_and_leaves_no_guest(rig, new_sandbox):
    sandbox = new_sandbox()
    output(sandbox, "mkdir new; touch $'new/\\e[2J\\n'")
    sandbox.pause()
    idle = host.settled_holdings(rig)["vmms"]
    shown = redoubt_ok("diff", sandbox.sandbox_id).splitlines()
    assert len(shown) == 2
    assert shown[0] == "A /home/user/new/"
    assert shown[1].startswith("A /home/user/new/\\")
    assert shown[1].isprintable()
    refused = redoubt("diff", sandbox.sandbox_id, "7")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "no checkpoint 7" in refused.stderr
    wait_for(lambda: len(host.pids(rig, "vmm")) <= idle, "the throwaways to end", PATIENCE_S)


def test_a_bad_diff_is_refused_by_name(rig, new_sandbox, team):
    sandbox = new_sandbox()
    for name, value in {"from": "x", "to": "-1", "limit": "0", "path": "home"}.items():
        status, reply = ask(rig, sandbox, **{name: value})
        assert (status, reply["message"].split()[0]) == (400, name)
    status, reply = ask(rig, sandbox, form="1")
    assert (status, "form" in reply["message"]) == (400, True)
    target = f"{OWN}/sandboxes/{sandbox.sandbox_id}/diff"
    assert rig.request("GET", target, key=team.key)[0] == 404
    assert rig.request("GET", target, key=new_key(rig, team.name, "read-only")["key"])[0] == 403


@pytest.mark.soak
def test_a_write_that_is_only_in_memory_is_seen(rig, new_sandbox, history):
    sandbox = new_sandbox()
    mapper = sandbox.commands.run(MAPPER, background=True, stdin=True, timeout=0)
    read_until(mapper, "wrote 1")
    first = history(sandbox).checkpoint()
    mapper.send_stdin("\n")
    read_until(mapper, "wrote 2")
    found = changes(rig, sandbox, **{"from": first, "path": "/home"})
    assert found == ["changed file /home/user/mapped"]


@pytest.mark.soak
def test_a_long_diff_is_whole(rig, new_sandbox):
    sandbox = new_sandbox()
    listed = output(sandbox, "find /usr/share; rm -r /usr/share", user="root").splitlines()
    found = changes(rig, sandbox, limit=100000)
    assert len(listed) > 2000
    assert [line.split(" ", 2)[2] for line in found] == sorted(
        listed, key=lambda path: path.encode().split(b"/")
    )
