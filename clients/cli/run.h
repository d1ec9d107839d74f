/*
 * run.h - runs a command in a sandbox, for the commands that are built on `run`.
 */
#pragma once

#include "workspace/commands.h"

extern const struct flag opt_template, opt_cwd;

/* What run_perform() reads for a new sandbox. */
#define RUN_FLAGS                                                                         \
	&opt_template, &opt_metadata, &opt_volume, &opt_allow, &opt_offline, &opt_secret, \
		&opt_env, &opt_timeout, &opt_user, &opt_cwd, &opt_include, &opt_protect,  \
		&opt_apply

struct run_plan {
	const char *id; /* NULL for a new sandbox, which ends with the command */
	const char *const *argv;
	bool terminal;
	const char *workspace; /* a local directory to copy to /workspace, or NULL */
	json_t *protects; /* patterns besides those of --protect, or NULL */
	/* If not NULL, it has the last word on a new sandbox's create request. */
	int (*amend)(const struct run_plan *plan, json_t *request, struct error *err);
	void *context;
};

/* Gives the command's status. Its variables are args->env. */
int run_perform(struct client *client, const struct arguments *args, const struct run_plan *plan,
		struct error *err);
