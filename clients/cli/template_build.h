/*
 * template_build.h - builds a template, from a Dockerfile or from an image alone.
 */
#pragma once

#include "client.h"

struct template_build {
	const char *name; /* with an optional :TAG */
	json_t *tags; /* more of them, or NULL */

	const char *image; /* or else: */
	const char *dockerfile; /* its text */
	const char *path; /* where that came from, or NULL */
	const char *context; /* the folder that COPY reads, or NULL */
	json_t *build_args; /* an object, or NULL */

	uint64_t vcpus, memory_mib, disk_mib; /* 0 for the appliance's default */
	/* These replace the Dockerfile's. An empty one is none. */
	const char *start_cmd, *ready_cmd;
	json_t *ports;
	bool starts_image; /* with no other start command, run the image's ENTRYPOINT and CMD */
	bool skips_cache, is_quiet;
};

/*
 * Gives the build once it is ready, or NULL. Its log goes to standard error; if `is_quiet`, only
 * after a failure. SIGINT, SIGTERM and SIGHUP cancel the build and then end the program.
 */
json_t *template_build(struct client *client, const struct template_build *build,
		       struct error *err);

/* Gives the ready build that NAME[:TAG] stands for, or NULL. One that is missing is ERR_NOT_FOUND.
 */
json_t *template_inspect(struct client *client, const char *name, struct error *err);
/* Gives 1, 0 or -1. */
int template_exists(struct client *client, const char *name, struct error *err);
