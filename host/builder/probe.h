/*
 * probe.h - the ready commands that the SDKs' helpers write. They are carried out through
 * guest-init, so the image needs no ss, pgrep, curl or shell.
 */
#pragma once

#include "lib/error.h"

enum probe_kind {
	PROBE_COMMAND, /* none of the others: it has to be run */
	PROBE_PORT,
	PROBE_PROCESS,
	PROBE_FILE,
	PROBE_URL, /* plain HTTP to the guest itself */
	PROBE_SLEEP,
};

struct probe {
	enum probe_kind kind;
	char *subject; /* a process's name, a file, or a URL from its host onwards */
	uint32_t number; /* a port, or seconds */
	uint32_t status; /* that a URL should give */
};

struct probe probe_parse(const char *line);
void probe_free(struct probe *probe);
#define AUTO_PROBE __attribute__((cleanup(probe_free)))

/* For a port, a process, a file or a URL. "Not yet" is ERR_UNAVAILABLE. */
int probe_try(const struct probe *probe, int gate, const char *workdir, struct error *err);
