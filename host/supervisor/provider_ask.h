/*
 * provider_ask.h - one question to the site's provider, put by a jailed `fetcher`.
 */
#pragma once

#include "lib/buf.h"
#include "uplink.h"

#define PROVIDER_ASK_URLS_MAX 3

struct provider_question {
	unsigned seat; /* see pull_jail.h */
	const char *task;
	struct buf order;
	char *urls[PROVIDER_ASK_URLS_MAX]; /* it can reach only their hosts; any may be NULL */
	struct resolvers resolvers;
	struct buf answer; /* not yet checked */
};

/* It blocks. */
int provider_ask(struct provider_question *question, struct error *err);
/* Leaves it zeroed. */
void provider_ask_free(struct provider_question *question);
