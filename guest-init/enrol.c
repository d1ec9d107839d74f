/*
 * enrol.c - appends to passwd(5), group(5) and their shadows.
 */
#include "enrol.h"

#include <errno.h>
#include <string.h>

#include "lib/file.h"
#include "path.h"

#define FIRST_ID 1000
#define SDK_USER "user" /* whom programs written for E2B expect to have sudo */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

/* `mode` is for a file that is missing; with 0, that is left so. */
static int append_line(const char *etc, const char *table, mode_t mode, const char *line,
		       struct error *err)
{
	AUTO_FREE char *path = path_join(etc, table);
	AUTO_FD int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC | (mode ? O_CREAT : 0), mode);
	AUTO_FREE char *text = NULL;
	char last = '\n';
	off_t size;

	if (fd < 0)
		return errno == ENOENT && !mode ? 0 : path_fail(err, "open", path);
	size = lseek(fd, 0, SEEK_END);
	if (size > 0 && fd_read_at(fd, &last, 1, (uint64_t)size - 1) < 0)
		return path_fail(err, "read", path);
	text = xasprintf("%s%s\n", last == '\n' ? "" : "\n", line);
	return fd_write(fd, text, strlen(text)) < 0 ? path_fail(err, "write", path) : 0;
}

static bool has_name(struct account_name name, uint32_t id)
{
	AUTO_FREE char *number = xasprintf("%u", id);

	return strcmp(name.text, number) != 0;
}

/* Gives the id of the account or, for "0:NAME", of the group; or -1. */
static int64_t find_id(const struct accounts *accounts, const char *user)
{
	struct account found;
	struct error ignored;
	uint32_t id;

	if (account_find(accounts, user, &found, &ignored) < 0)
		return -1;
	id = strchr(user, ':') ? found.gid : found.uid;
	account_free(&found);
	return id;
}

static int provide_group(const char *etc, const struct accounts *accounts, const char *name,
			 struct account *account, struct error *err)
{
	AUTO_FREE char *as_group = xasprintf("0:%s", name), *shadow = xasprintf("%s:!::", name);
	AUTO_FREE char *line = NULL;
	const int64_t existing = find_id(accounts, as_group);

	account->gid = existing < 0 ? account->uid : (gid_t)existing;
	if (existing >= 0)
		return 0;
	while (has_name(account_group_name(accounts, account->gid), account->gid))
		account->gid++;
	line = xasprintf("%s:x:%u:", name, account->gid);
	if (append_line(etc, "group", 0644, line, err) < 0)
		return -1;
	return append_line(etc, "gshadow", 0, shadow, err);
}

/* It takes effect whenever sudo is installed. */
static int allow_sudo(const char *etc, const char *name, struct error *err)
{
	AUTO_FREE char *dir = path_join(etc, "sudoers.d");
	AUTO_FREE char *rule = xasprintf("%s ALL=(ALL:ALL) NOPASSWD: ALL", name);

	mkdir(dir, 0755);
	return append_line(dir, name, 0440, rule, err);
}

int enrol_add(const char *etc, const char *name, const char *home, struct account *account,
	      struct error *err)
{
	const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
	AUTO_FREE char *line = NULL, *shadow = xasprintf("%s:*:::::::", name);
	AUTO_ACCOUNTS struct accounts accounts = { 0 };

	if (name[0] < 'a' || name[strspn(name, NAME_CHARACTERS)] || strpbrk(home, ":\n"))
		return fail(err, ERR_INVALID, "'%s' at '%s' cannot be an account", name, home);
	accounts_load_from(&accounts, etc);
	if (find_id(&accounts, name) >= 0)
		return fail(err, ERR_CONFLICT, "the user '%s' exists already", name);
	account->uid = FIRST_ID;
	while (has_name(account_user_name(&accounts, account->uid), account->uid))
		account->uid++;
	if (provide_group(etc, &accounts, name, account, err) < 0)
		return -1;
	line = xasprintf("%s:x:%u:%u::%s:%s", name, account->uid, account->gid, home, shell);
	if (append_line(etc, "passwd", 0644, line, err) < 0 ||
	    append_line(etc, "shadow", 0, shadow, err) < 0)
		return -1;
	return strcmp(name, SDK_USER) == 0 ? allow_sudo(etc, name, err) : 0;
}

int enrol_serve(struct worker *worker, struct error *err)
{
	const char *name = reader_text(&worker->request.payload), *home = worker->path;
	struct account account = { 0 };

	if (request_check(&worker->request, err) < 0 ||
	    enrol_add("/etc", name, home, &account, err) < 0 ||
	    path_make_parents(home, &worker->scope.account, err) < 0)
		return -1;
	if ((mkdir(home, 0755) < 0 && errno != EEXIST) || chown(home, account.uid, account.gid) < 0)
		return path_fail(err, "provide the home", home);
	frame_add(&worker->out, FRAME_OK, NULL, 0);
	return 0;
}
