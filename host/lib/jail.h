/*
 * jail.h - the one launcher of unprivileged programs.
 *
 * A jailed program is confined from its first instruction. It has a uid and gid of its own, no
 * capabilities and no way to gain any; its own PID, mount, IPC, UTS and cgroup namespaces; an
 * empty, read-only root; unless it must dial out, a network namespace with no interface up; only
 * the descriptors that it is handed; and a seccomp allow list, beyond which it is killed.
 */
#pragma once

#include <sys/types.h>

#include "lib/buf.h"
#include "lib/error.h"

#define JAIL_UID_API 100
#define JAIL_UID_CLUSTER 101
#define JAIL_UID_ETCD 102
#define JAIL_UID_BUNDLE_FIRST 200
#define JAIL_UID_BUNDLE_OF_STEWARD 299
#define JAIL_UID_IMPORTER_FIRST 300
#define JAIL_UID_BUILDER_FIRST 500
#define JAIL_UID_FETCHER_FIRST 700
#define JAIL_UID_VOLUME_FIRST 40000
#define JAIL_UID_VMM_FIRST 100000
#define JAIL_FDS_MAX 48
/* For every program but a vmm: the kernel ends it only at its own cgroup's limit. */
#define JAIL_OOM_LAST (-999)

/* Allows a system call, if argument `arg` & `mask` == `value`. A zero mask allows any arguments. */
struct jail_rule {
	const char *call;
	unsigned arg;
	uint64_t mask, value;
	unsigned zero_arg; /* if not 0, that argument must be 0 as well */
	int refuse_with; /* if not 0, the call fails with this errno instead */
};

#define JAIL_ARG_IS(n, v) .arg = (n), .mask = UINT32_MAX, .value = (uint32_t)(v)
#define JAIL_ARG_LACKS(n, bits) .arg = (n), .mask = (bits), .value = 0
#define JAIL_ARG_HAS(n, bits) .arg = (n), .mask = (bits), .value = (bits)

/*
 * Compiles `rules` to a BPF program. Every filter also allows what musl needs to allocate, lock,
 * read clocks, log and exit. With `launch`, it also allows what starts a program and its threads.
 */
int jail_compile(const struct jail_rule *rules, size_t count, bool launch, struct buf *filter,
		 struct error *err);
/* For a jailed program: stacks a further filter on all of its threads. */
int jail_tighten(const struct buf *filter, struct error *err);

struct jail {
	const char *path; /* of a static program */
	char *const *argv;
	uid_t uid;
	int cgroup_fd; /* the directory of the cgroup to start in */
	const int *fds; /* fds[n] becomes descriptor n; -1 leaves n closed */
	size_t fd_count;
	unsigned max_open_files;
	int oom_score_adj;
	bool host_network; /* it may dial out, as far as its filter and the cgroup programs allow */
	const struct buf *filter; /* compiled with `launch` */
	/* For etcd alone: a read-only root in which `path` is found, and what it has as /data. */
	const char *root, *store;
};

/*
 * Once, before any thread starts: makes the empty namespaces that jails begin from. It needs /proc,
 * and a root that is not the kernel's own rootfs mount.
 */
int jail_prepare(struct error *err);
/* Gives a pidfd once the program has been executed. The caller is its parent. Thread-safe. */
int jail_spawn(const struct jail *jail, pid_t *pid, struct error *err);
