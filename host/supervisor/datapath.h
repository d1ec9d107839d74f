/*
 * datapath.h - the BPF programs and their maps. They are loaded once after each boot and pinned,
 * so they go on refusing while there is no supervisor. No call on a map blocks.
 */
#pragma once

#include "bpf/layout.h"
#include "lib/error.h"

enum datapath_program {
	PROGRAM_FROM_GUEST,
	PROGRAM_FROM_UPLINK,
	PROGRAM_FROM_PROXY,
	PROGRAM_ON_CONNECT,
	PROGRAM_ON_SEND,
	PROGRAM_HIDE_LISTENERS,
	PROGRAM_EXPIRE,
	PROGRAM_COUNT
};

enum datapath_map {
	MAP_GUESTS,
	MAP_BINDINGS,
	MAP_TABLES,
	MAP_FLOWS,
	MAP_REPLIES,
	MAP_MAPPINGS,
	MAP_ROUTES,
	MAP_NODES,
	MAP_RESERVED,
	MAP_HEARTBEAT,
	MAP_RECORDS,
	MAP_COUNT
};

/* Takes what is pinned in `pin_dir`, or loads the object. With `pin_dir` NULL it pins nothing. */
int datapath_open(const char *object_path, const char *pin_dir, struct error *err);
int datapath_program(enum datapath_program program);
int datapath_map(enum datapath_map map);

bool datapath_get(enum datapath_map map, const void *key, void *value);
int datapath_put(enum datapath_map map, const void *key, const void *value, struct error *err);
void datapath_delete(enum datapath_map map, const void *key);
/* Deletes each entry for which `keep` gives false. Keys are at most 16 bytes. */
void datapath_prune(enum datapath_map map, bool (*keep)(const void *key));

/* Lets traffic pass for as long as the descriptor that it gives stays open. */
int datapath_start(struct error *err);

/* These block. Attaching a program twice does nothing. */
int datapath_attach(enum datapath_program program, int ifindex, struct error *err);
int datapath_guard_sockets(const char *cgroup_dir, struct error *err);
/* Deletes the flows that have idled out or lost their sandbox, and gives how many are left. */
int datapath_expire(struct error *err);
