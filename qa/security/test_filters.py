"""The allow lists as they are written. test_jails.py tries them as they run."""

import re

import pytest

from rig.support import ROOT
from security.filters import parse_rules, read_rules

pytestmark = pytest.mark.hostile

# With any of these a program could name a file, start a process, or reach into another.
NEVER = """
    open openat openat2 creat mkdir mkdirat mknod mknodat link linkat symlink symlinkat rename
    renameat renameat2 unlink unlinkat chmod fchmod fchmodat mount move_mount open_tree chroot
    pivot_root open_by_handle_at memfd_create bind listen sendmmsg fork vfork clone3 execve
    unshare setns setuid setresuid kill ptrace process_vm_readv process_vm_writev pidfd_getfd bpf
    io_uring_setup userfaultfd perf_event_open init_module finit_module keyctl personality
    pkey_mprotect shmat
"""
# etcd is a stock program. It keeps files and listens, in a root that has only what is its own.
OF_ETCD = "host/init/etcd.c: rules"
ETCD_MAY = {"openat", "mkdirat", "renameat", "unlinkat", "fchmod", "fchmodat", "bind", "listen"}
DIALLING = {"host/supervisor/egress_filter.c: rules", "host/supervisor/node/courier.c: rules"}


def test_every_allowed_call_has_its_reason():
    assert [f"{rule.place}: {rule.text}" for rule in read_rules() if not rule.reason] == []


def test_a_rule_with_no_reason_is_noticed():
    table = """
        /* above */
        { .call = "read" },
        { .call = "write" },
        IOCTL(KVM_RUN), /* beside */
        { "ioctl", JAIL_ARG_IS(1, FIONREAD) }, /* */
    """
    assert [rule.reason for rule in parse_rules("", table)] == ["above", "", "beside", ""]


def test_no_filter_is_compiled_from_rules_that_are_not_read_here():
    compiling = {
        str(path.relative_to(ROOT))
        for path in (ROOT / "host").rglob("*.c")
        if not path.stem.endswith("_test") and re.search(r"\bjail_compile\(", path.read_text())
    }
    assert {rule.place.partition(":")[0] for rule in read_rules()} == compiling


def test_no_list_allows_what_no_program_may_do():
    allowed = [rule for rule in read_rules() if rule.allows]
    forbidden = {(rule.place, rule.call) for rule in allowed if rule.call in NEVER.split()}
    assert forbidden == {(OF_ETCD, call) for call in ETCD_MAY}
    dialling = {rule.place for rule in allowed if rule.call in ("socket", "connect")}
    assert dialling == DIALLING | {OF_ETCD}
