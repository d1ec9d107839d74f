/*
 * flow_log.h - the newest FLOWS_KEPT records of each sandbox, in a file under /run: they outlive
 * the supervisor and for a while the sandbox, but not a reboot. For the event loop's thread only.
 */
#pragma once

#include "lib/control_protocol.h"

/* It costs nothing until its first record. */
struct flow_log {
	char name[UUID_SIZE + SANDBOX_ID_SIZE];
	int fd;
	uint64_t last; /* the number of the newest record */
};

int flow_log_setup(const char *dir, struct error *err);

/* With an empty `id`, the log of all the team's sandboxes. */
struct flow_log flow_log_of(const char *team, const char *id);
/* Fills in the record's number and time. */
void flow_log_add(struct flow_log *log, struct control_flow *flow);
/* For a running sandbox's that may have been left by an earlier one: it is not to be deleted. */
void flow_log_keep(struct flow_log *log);
/* Its sandbox has stopped. The oldest such logs are deleted. */
void flow_log_retire(struct flow_log *log);

/*
 * Visits at most `limit` records after number `after`. Gives 1 if there are more, 0 if not, and -1
 * if there is no such log.
 */
int flow_log_read(const char *team, const char *id, uint64_t after, uint32_t limit,
		  void (*visit)(const struct control_flow *, void *), void *context);
