/*
 * account.c - passwd(5) and group(5). The C library's look-ups would dial a name service cache,
 * and know nothing of Docker's "user:group".
 * Trusts: no byte of either file.
 */
#include "account.h"

#include <stdio.h>
#include <string.h>

#include "lib/file.h"

#define TABLE_MAX (4 * MIB)

enum { FIELD_NAME = 0, FIELD_ID = 2, FIELD_GID = 3, FIELD_MEMBERS = 3, FIELD_HOME = 5 };

struct span {
	const char *at;
	size_t len;
};

static struct span span_of(const struct buf *text)
{
	return (struct span){ text->len ? (const char *)text->data : "", text->len };
}

/* Removes and gives all before the first `separator`. */
static struct span split(struct span *rest, char separator)
{
	const char *end = memchr(rest->at, separator, rest->len);
	struct span first = { rest->at, end ? (size_t)(end - rest->at) : rest->len };
	size_t used = first.len + (end ? 1 : 0);

	rest->at += used;
	rest->len -= used;
	return first;
}

static struct span field(struct span line, int index)
{
	while (index-- > 0)
		split(&line, ':');
	return split(&line, ':');
}

static bool same(struct span a, struct span b)
{
	return a.len == b.len && memcmp(a.at, b.at, a.len) == 0;
}

static bool parse_id(struct span digits, uint32_t *id)
{
	uint64_t value = 0;

	if (digits.len == 0 || digits.len > 10)
		return false;
	for (size_t i = 0; i < digits.len; i++) {
		if (digits.at[i] < '0' || digits.at[i] > '9')
			return false;
		value = value * 10 + (uint64_t)(digits.at[i] - '0');
	}
	*id = (uint32_t)value;
	return value < UINT32_MAX; /* all ones tells the kernel to leave an id alone */
}

/* The first sound line whose field `index` is `key`, or an empty one. */
static struct span find_line(const struct buf *table, int index, struct span key, uint32_t *id)
{
	for (struct span rest = span_of(table); rest.len;) {
		struct span line = split(&rest, '\n');

		if (same(field(line, index), key) && parse_id(field(line, FIELD_ID), id))
			return line;
	}
	return (struct span){ "", 0 };
}

/* Finds the id for a name or a number, and its line if there is one. */
static bool resolve(const struct buf *table, struct span key, uint32_t *id, struct span *line)
{
	*line = find_line(table, FIELD_NAME, key, id);
	if (line->len)
		return true;
	if (same(key, (struct span){ "root", 4 }))
		key = (struct span){ "0", 1 };
	*line = find_line(table, FIELD_ID, key, id);
	return parse_id(key, id);
}

static void add_group(struct account *account, gid_t gid)
{
	for (size_t i = 0; i < account->group_count; i++)
		if (account->groups[i] == gid)
			return;
	account->groups = xreallocarray(account->groups, account->group_count + 1, sizeof(gid_t));
	account->groups[account->group_count++] = gid;
}

static void add_memberships(struct account *account, const struct buf *table, struct span name)
{
	for (struct span rest = span_of(table); rest.len;) {
		struct span line = split(&rest, '\n');
		uint32_t gid;

		for (struct span members = field(line, FIELD_MEMBERS); members.len;)
			if (same(split(&members, ','), name) &&
			    parse_id(field(line, FIELD_ID), &gid))
				add_group(account, gid);
	}
}

int account_find(const struct accounts *accounts, const char *user, struct account *account,
		 struct error *err)
{
	struct span group = { user, strlen(user) }, name = split(&group, ':');
	struct span line, group_line, home;
	uint32_t uid = 0, gid = 0;

	if (!resolve(&accounts->passwd, name, &uid, &line) ||
	    (line.len && !parse_id(field(line, FIELD_GID), &gid)))
		return fail(err, ERR_UNAUTHENTICATED, "there is no user '%.*s'", (int)name.len,
			    name.at);
	if (group.len && !resolve(&accounts->group, group, &gid, &group_line))
		return fail(err, ERR_UNAUTHENTICATED, "there is no group '%s'", group.at);

	name = line.len ? field(line, FIELD_NAME) : name;
	home = field(line, FIELD_HOME);
	*account = (struct account){
		.name = xmemdup(name.at, name.len),
		.home = home.len ? xmemdup(home.at, home.len) : xstrdup(uid ? "/" : "/root"),
		.uid = uid,
		.gid = gid,
	};
	add_group(account, gid);
	if (!group.len)
		add_memberships(account, &accounts->group, name);
	return 0;
}

void account_free(struct account *account)
{
	free(account->name);
	free(account->home);
	free(account->groups);
	*account = (struct account){ 0 };
}

static struct account_name name_of(const struct buf *table, uint32_t id)
{
	struct account_name name;
	int len = snprintf(name.text, sizeof(name.text), "%u", id);
	struct span line = find_line(table, FIELD_ID, (struct span){ name.text, (size_t)len }, &id);
	struct span found = field(line, FIELD_NAME);

	if (found.len)
		snprintf(name.text, sizeof(name.text), "%.*s", (int)found.len, found.at);
	return name;
}

struct account_name account_user_name(const struct accounts *accounts, uid_t uid)
{
	return name_of(&accounts->passwd, uid);
}

struct account_name account_group_name(const struct accounts *accounts, gid_t gid)
{
	return name_of(&accounts->group, gid);
}

static void load_table(const char *path, struct buf *table)
{
	/* Non-blocking, in case it is a FIFO. */
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct error ignored;

	*table = (struct buf){ 0 };
	if (fd >= 0 && fd_read_all(fd, TABLE_MAX, table, &ignored) < 0)
		buf_free(table);
}

void accounts_load(struct accounts *accounts)
{
	load_table("/etc/passwd", &accounts->passwd);
	load_table("/etc/group", &accounts->group);
}

void accounts_load_from(struct accounts *accounts, const char *etc)
{
	AUTO_FREE char *passwd = xasprintf("%s/passwd", etc), *group = xasprintf("%s/group", etc);

	load_table(passwd, &accounts->passwd);
	load_table(group, &accounts->group);
}

void accounts_free(struct accounts *accounts)
{
	buf_free(&accounts->passwd);
	buf_free(&accounts->group);
}
