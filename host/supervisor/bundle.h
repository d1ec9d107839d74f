/*
 * bundle.h - one run of the jailed program `bundle`, from the supervisor's side.
 */
#pragma once

#include "lib/bundle_protocol.h"
#include "saved.h"

#define BUNDLES_MAX 4 /* at once */
#define BUNDLE_MIB_S 120 /* for each MiB of a snapshot, in however many pieces */
#define BUNDLE_LIFE_HOURS 12

enum bundle_job { BUNDLE_EXPORT, BUNDLE_IMPORT };

struct bundle {
	enum bundle_job job;
	char team[UUID_SIZE];
	unsigned number; /* names its uid and its cgroup */
	int pidfd, reports;
	uint64_t due_ms, mib_due_ms;
	uint64_t moved; /* since `mib_due_ms` was set */
	uint64_t reserved_mib; /* of the team's quota, for an import that is being stored */
};

/* Ends any that an earlier supervisor left. */
int bundle_setup(struct error *err);

/*
 * These three are for the event loop's thread. A team has at most one of each job at a time, and
 * its second never takes the last place.
 */
int bundle_take(struct bundle *bundle, enum bundle_job job, const char *team, struct error *err);
void bundle_give_back(const struct bundle *bundle);
uint64_t bundle_reserved_mib(const char *team);

/* The rest block. `more_fds` become its descriptors from BUNDLE_FD_SNAPSHOT on. */
int bundle_start(struct bundle *bundle, int stream_fd, const int *more_fds, size_t count,
		 struct error *err);
/* Kills it and waits. It does nothing to one that is not running. */
void bundle_stop(struct bundle *bundle);

/* Gives 1 for a report of that kind, and 0 for BUNDLE_DONE. */
int bundle_await(struct bundle *bundle, enum bundle_report_kind kind, struct bundle_piece *piece,
		 struct error *err);
/* These take the bytes that follow a report. The kernel moves those of a piece. */
int bundle_read(struct bundle *bundle, void *to, size_t len, struct error *err);
int bundle_splice(struct bundle *bundle, const struct bundle_piece *piece, int file_fd,
		  struct error *err);
/* Gives -1, with the error for a report that it should not have made. */
int bundle_reject(struct error *err);

/* The name, in a saved machine, of the file with this number. */
struct path bundle_file_name(uint32_t file);
