/*
 * stored_node.h - a node of a cluster, with folders in place of its data disk and its bucket.
 */
#pragma once

#include "lib/test.h"

#include <sys/stat.h>

#include "capacity.h"
#include "cluster/envelope.h"
#include "node/courier.h"
#include "node/mirror.h"
#include "node/news.h"

static struct news stored;
static struct link tokens = { &tokens, &tokens }; /* the only kind that is listed */

/* Makes the folders on the way, too. */
static inline void put_beneath(int dir_fd, const char *path, struct reader content)
{
	AUTO_FD int fd = -1;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *folder = xmemdup(path, (size_t)(slash - path));

		mkdirat(dir_fd, folder, 0700);
	}
	fd = openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	assert_ok(fd_write(fd, content.at, content.left));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(vault_setup) __real_vault_setup, __wrap_vault_setup;
__typeof__(capacity_measure) __wrap_capacity_measure;
__typeof__(courier_open_store) __wrap_courier_open_store;
__typeof__(courier_object) __wrap_courier_object;
__typeof__(mirror_find) __wrap_mirror_find;
__typeof__(mirror_list) __wrap_mirror_list;

/* The fixture's folder stands for the data disk, and its `objects` for the bucket. */
int __wrap_vault_setup(UNUSED const char *dir, struct error *failure)
{
	return __real_vault_setup(".", failure);
}

int __wrap_capacity_measure(struct capacity *capacity, UNUSED struct error *failure)
{
	*capacity = (struct capacity){ .disk_total_mib = MIB, .disk_available_mib = MIB };
	return 0;
}

int __wrap_courier_open_store(UNUSED const struct charter *charter, UNUSED struct error *failure)
{
	return open("objects", O_RDONLY);
}

int __wrap_courier_object(int store, enum object_op op, const char *name, struct reader content,
			  struct buf *answer, struct error *failure)
{
	AUTO_FREE char *path = xasprintf("/%s/%s", membership->charter.id, name);
	AUTO_BUF struct buf sealed = { 0 };

	if (op == OBJECT_PUT) {
		assert_ok(envelope_seal(membership->charter.object_key, path, content, &sealed,
					&err));
		put_beneath(store, path + 1, buf_reader(&sealed));
		return 0;
	}
	assert_int_equal(op, OBJECT_GET);
	assert_ok(file_read(store, path + 1, ENVELOPE_MAX, &sealed, &err));
	buf_free(answer);
	return envelope_open(membership->charter.object_key, path, buf_reader(&sealed), answer,
			     failure);
}

struct link *__wrap_mirror_list(enum kind kind)
{
	return kind == KIND_TOKEN ? &tokens : &stored.entries;
}

/* With no name, the first of its kind. */
const struct etcd_entry *__wrap_mirror_find(enum kind kind, const char *name)
{
	LIST_EACH(entry, __wrap_mirror_list(kind), struct etcd_entry, link)
		if (entry->kind == kind && (!name || strcmp(entry->name, name) == 0))
			return entry;
	return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* As a boot does. */
static inline void node_start(void)
{
	membership_free((struct membership *)(uintptr_t)membership);
	membership = NULL;
	assert_ok(db_setup("state.db", &err));
	assert_ok(membership_setup(&err));
	assert_non_null(membership);
	list_init(&stored.entries);
	assert_ok(news_load(&stored, &err));
}
