/*
 * command.h - running a command in the build's microVM.
 */
#pragma once

#include "description.h"
#include "output.h"
#include "stream.h"

struct command {
	const char *user;
	const json_t *argv;
	uint64_t timeout_ms; /* 0: none */
};

/*
 * Gives the argv that runs `line`: in a login shell as the SDKs do, or with /bin/sh as Docker does.
 * In an image with no shell, a line of plain words is run by itself. NULL on failure.
 */
json_t *command_of_line(int gate, const char *line, bool as_docker, struct error *err);

/* It has the description's working directory and variables. */
int command_start(struct stream *stream, int gate, const struct command *command,
		  const struct description *description, struct error *err);

enum command_state { COMMAND_RUNNING, COMMAND_SUCCEEDED, COMMAND_FAILED };

/* Takes one frame of a command's stream. Gives its state, with why in `err` if it failed; or -1. */
int command_take(const struct frame *frame, struct output *output, struct error *err);
/* Starts it and waits. It is an error if the command fails. */
int command_run(int gate, const struct command *command, const struct description *description,
		struct output *output, struct error *err);
