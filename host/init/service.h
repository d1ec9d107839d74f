/*
 * service.h - a program that is started again whenever it ends.
 */
#pragma once

#include "child.h"
#include "lib/loop.h"

struct service {
	const char *name;
	/* Starts `child`. ERR_NOT_FOUND says that what it served has gone, and ends it. */
	int (*launch)(struct service *service, struct error *err);

	struct child child;
	struct timer restart;
	uint64_t started_ms, delay_ms;
	bool is_replaced;
};

/* Does nothing to a service that is running or waiting to restart. */
void service_start(struct service *service);
/* Kills it if it is running, and starts it with no wait. That counts as no failure. */
void service_replace(struct service *service);
/* From now on nothing is started. */
void service_retire_all(void);

/* The wait before a restart, given the wait before the last one and how long that run lasted. */
uint64_t service_next_delay_ms(uint64_t last_delay_ms, uint64_t ran_ms);
