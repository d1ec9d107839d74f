/*
 * setup.h - what the supervisor started this program with. It never changes.
 */
#pragma once

#include "lib/buf.h"

struct identity {
	const char *ca, *certificate, *key; /* in PEM */
};

struct setup {
	const char *cluster;
	uint64_t lease;
	uint32_t lease_s;
	struct identity node, etcd;
	const char *roots;
};

extern struct setup setup;
