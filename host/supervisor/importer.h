/*
 * importer.h - one run of the jailed program `importer`, from the supervisor's side.
 */
#pragma once

#include <pthread.h>

#include "lib/buf.h"
#include "lib/importer_protocol.h"

#define IMPORTERS_MAX 4 /* at once */
#define IMPORTER_MIB_S 120 /* for each MiB of its work */
#define IMPORTER_LIFE_HOURS 12

struct importer {
	unsigned number; /* names its uid and its cgroup */
	bool is_tree;
	bool is_pulled; /* how long its input may be silent is then for the fetcher to say */
	char name[IMAGE_REFERENCE_SIZE]; /* may be empty */
	int input; /* closed once the importer has it */
	int cancel; /* an eventfd */
	uint64_t room_mib;

	pthread_mutex_t lock; /* over these two, which the loop uses during the run */
	struct importer_progress progress;
	uint64_t used_mib;

	/* What it made. The digests and the names are well formed. */
	struct importer_result result;
	struct buf config;
	char root[65];
	uint64_t size_mib;
	int image; /* flushed, with no name */
};

/* Ends any that an earlier supervisor left. */
int importer_setup(struct error *err);
/* Blocks, until the process is dead and its image is hashed. */
int importer_run(struct importer *importer, struct error *err);

int importer_fail_cancelled(struct error *err);
int importer_fail_quota(uint64_t room_mib, struct error *err);
