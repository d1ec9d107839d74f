/*
 * news_testing.h - a founder with a database, to which a test sends news as `cluster` would.
 */
#pragma once

#include <sys/socket.h>

#include "db_testing.h"
#include "node/membership.h"
#include "node/news.h"
#include "node/parcel.h"
#include "pause.h"

#define TEST(name) static void name(UNUSED void **state)

static struct news known;
static struct buf unsent; /* steps */

static inline int node_open(void **state)
{
	static const uint8_t key[VAULT_KEY_LEN] = { 1 };
	static const struct membership own = { "node", "mark", .is_founder = true,
					       .charter.vault_key = key };

	TEXT_COPY(database, "/tmp/redoubt-test-XXXXXX");
	database_open(state);
	membership = &own;
	vault_seal_with(key);
	known = (struct news){ 0 };
	return 0;
}

#define NODE_TEST(name) cmocka_unit_test_setup_teardown(name, node_open, database_close)

static inline void news_put(struct etcd_entry entry)
{
	AUTO_BUF struct buf sealed = { 0 };

	entry_seal(&entry, &sealed);
	step_add(&unsent, (struct step){ STEP_PUT, entry_key(entry.kind, entry.name).text,
					 entry.revision, buf_reader(&sealed) });
}

static inline void news_delete(enum kind kind, const char *name, uint64_t revision)
{
	step_add(&unsent,
		 (struct step){ STEP_DELETE, entry_key(kind, name).text, .revision = revision });
}

/* An entry with one file. */
static inline void news_put_file(const char *name, uint64_t revision, const char *place,
				 struct parcel_file file)
{
	AUTO_BUF struct buf parcel = { 0 };

	parcel_begin(&parcel, &(struct parcel){ place, "", "", .origin = "" });
	parcel_add(&parcel, &file);
	news_put(
		(struct etcd_entry){ KIND_SANDBOX, name, revision, .parcel = buf_reader(&parcel) });
}

/* Sends the steps so far, with the last commit's at `head`. */
static inline int news_send(uint8_t flags, uint64_t head, uint64_t revision)
{
	AUTO_FD int near_end = -1, far_end = -1;
	AUTO_BUF struct buf frame = { 0 };
	struct news news = { known.revision, .head = known.head };
	int result, pair[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	near_end = pair[0];
	far_end = pair[1];
	step_add(&unsent, (struct step){ STEP_PUT, CLUSTER_HEAD_KEY, .revision = head });
	buf_u8(&frame, flags | NEWS_ENDS);
	buf_u64(&frame, revision);
	buf_add(&frame, unsent.data, unsent.len);
	buf_free(&unsent);
	assert_ok(cluster_send(far_end, buf_reader(&frame), &err));
	list_init(&news.entries);
	result = news_take(near_end, &news, &err);
	news_free(&news);
	known = result < 0 ? known : news;
	return result;
}

static inline uint64_t query_number(const char *sql)
{
	struct db db = db_begin(&err);
	const uint64_t number = db_run(&db, sql, "") ? db_number(&db, 0) : 0;

	assert_ok(db_commit(&db));
	return number;
}
