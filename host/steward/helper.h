/*
 * helper.h - the jailed `bundle`, which is the first to read whatever comes from outside.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

struct helper {
	pid_t pid;
	int complaints;
};

/* bundle_protocol.h has the jobs. After this has worked, call helper_finish(). */
int helper_start(struct helper *helper, const char *job, int in_fd, int out_fd, int key_fd,
		 struct error *err);
int helper_finish(struct helper *helper, struct error *err);
