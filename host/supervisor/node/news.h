/*
 * news.h - bringing the database into line with etcd, one batch of changes to a transaction.
 * Both of these block.
 */
#pragma once

#include "node/entry.h"

struct news {
	/* What was known before, and then what is. `head` is the revision of the last commit. */
	uint64_t revision, head;
	bool has_sandboxes; /* given: some are running here */

	struct link entries; /* in order; one with no revision stands for a deletion */
	struct buf rows; /* for refresh_rows() */
	bool is_removed; /* it would remove this node from the cluster, so none of it was taken */
};

/* Gives all that the database has, as if it were news. */
int news_load(struct news *news, struct error *err);
/* In a job: waits for the next batch on a stream of CLUSTER_FOLLOW, and stores it. */
int news_take(int fd, struct news *news, struct error *err);
void news_free(struct news *news);
