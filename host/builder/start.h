/*
 * start.h - bringing the final microVM to the state in which every sandbox will begin.
 */
#pragma once

#include "description.h"
#include "output.h"

#define READY_PATIENCE_MS 600000

struct start {
	int gate;
	const struct description *description;
	const json_t *argv; /* if not NULL, it is run in place of the description's start line */
	uint64_t patience_ms;
	struct output *output; /* what explains a failure is left in it */
};

/* Gives the guest its defaults, runs the start command, and waits until it is ready. */
int start_run(const struct start *start, struct error *err);
