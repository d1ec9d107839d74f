/*
 * audit_store.h - one audit log on the disk. Every call blocks.
 *
 * It is a directory of segments. Each begins with the head that the last one ended in, and grows
 * by a batch of records and their head at a time. The oldest go to make room.
 */
#pragma once

#include "lib/audit_chain.h"
#include "lib/audit_control.h"

#define AUDIT_BATCH_MAX (128 * KIB)

struct audit_store {
	/* These four are the opener's to fill in, and never change. */
	int dir_fd;
	enum audit_log log;
	EVP_PKEY *key;
	uint64_t size_max;

	struct audit_head head;
	struct audit_place end; /* all before it survives a power cut */
};

/* Gives 1 if it had to mend the log, and says how in `err`. */
int audit_store_open(struct audit_store *store, struct error *err);
/* `records` is lines that lack only their hashes. A failure leaves the log as it was. */
int audit_store_append(struct audit_store *store, struct reader records, struct error *err);

/* These two may run beside an append. */

/* Finds the last head that is not past record `number`, or else the oldest. */
int audit_store_seek(int dir_fd, uint64_t number, struct audit_place *at, struct error *err);
/*
 * Appends the next lines before `end`, as they are stored, and moves `at` past them. If that
 * segment has been deleted, gives ERR_NOT_FOUND and moves `at` to the next.
 */
int audit_store_read(int dir_fd, struct audit_place *at, struct audit_place end, struct buf *out,
		     struct error *err);
