/*
 * account.h - users and groups, read from the image's own passwd and group files.
 */
#pragma once

#include <sys/types.h>

#include "lib/buf.h"
#include "lib/error.h"

/* The text of both files. Either may be empty. */
struct accounts {
	struct buf passwd, group;
};

struct account {
	char *name, *home;
	uid_t uid;
	gid_t gid;
	gid_t *groups; /* with `gid` among them */
	size_t group_count;
};

struct account_name {
	char text[64];
};

/* A file that cannot be read counts as empty. */
void accounts_load(struct accounts *accounts);
void accounts_load_from(struct accounts *accounts, const char *etc);
void accounts_free(struct accounts *accounts);
#define AUTO_ACCOUNTS __attribute__((cleanup(accounts_free)))

/*
 * `user` is a name or a number, then optionally ':' and a group's name or number, as in a
 * Dockerfile. Numbers and "root" need no entry. An unknown name is ERR_UNAUTHENTICATED.
 */
int account_find(const struct accounts *accounts, const char *user, struct account *account,
		 struct error *err);
void account_free(struct account *account);

/* These give the number when it has no name. */
struct account_name account_user_name(const struct accounts *accounts, uid_t uid);
struct account_name account_group_name(const struct accounts *accounts, gid_t gid);
