/*
 * scope.c - the sandbox's defaults, and paths relative to them.
 */
#include "scope.h"

#include <string.h>

struct settings {
	char *workdir; /* NULL when not set */
	struct buf env; /* an encoded list */
};

static char *default_user;
static struct settings of_template, of_sandbox;

static void settings_set(struct settings *settings, const char *workdir, struct text_list env)
{
	free(settings->workdir);
	settings->workdir = *workdir ? xstrdup(workdir) : NULL;
	settings->env.len = 0;
	buf_list(&settings->env, env);
}

static struct text_list settings_environment(const struct settings *settings)
{
	struct reader encoded = buf_reader(&settings->env);

	return reader_list(&encoded);
}

void scope_configure(const char *user, const char *workdir, struct text_list env)
{
	free(default_user);
	default_user = *user ? xstrdup(user) : NULL;
	settings_set(&of_sandbox, workdir, env);
}

void scope_set_template(const char *workdir, struct text_list env)
{
	settings_set(&of_template, workdir, env);
}

struct text_list scope_environment(void)
{
	return settings_environment(&of_sandbox);
}

struct text_list scope_template_environment(void)
{
	return settings_environment(&of_template);
}

int scope_open(struct scope *scope, const char *user, struct error *err)
{
	const char *workdir = of_sandbox.workdir ? of_sandbox.workdir : of_template.workdir;
	AUTO_ACCOUNTS struct accounts accounts = { 0 };

	if (!*user)
		user = default_user ? default_user : "root";
	accounts_load(&accounts);
	if (account_find(&accounts, user, &scope->account, err) < 0)
		return -1;
	scope->workdir = workdir ? xstrdup(workdir) : NULL;
	return 0;
}

void scope_free(struct scope *scope)
{
	account_free(&scope->account);
	free(scope->workdir);
	scope->workdir = NULL;
}

/* Tidies an absolute path in place, by its text alone. */
static void tidy(char *path)
{
	char *end = path;

	for (const char *at = path; *at;) {
		size_t len;

		at += strspn(at, "/");
		len = strcspn(at, "/");
		if (len == 2 && at[0] == '.' && at[1] == '.') {
			char *slash = memrchr(path, '/', (size_t)(end - path));

			end = slash ? slash : path;
		} else if (len > 1 || (len == 1 && at[0] != '.')) {
			*end++ = '/';
			memmove(end, at, len);
			end += len;
		}
		at += len;
	}
	if (end == path)
		*end++ = '/';
	*end = '\0';
}

char *scope_path(const struct scope *scope, const char *path)
{
	char *whole;

	if (!*path && scope->workdir)
		path = scope->workdir;
	if (path[0] == '/') {
		whole = xstrdup(path);
	} else {
		bool tilde = path[0] == '~' && (path[1] == '/' || path[1] == '\0');

		whole = xasprintf("/%s/%s", scope->account.home, tilde ? path + 1 : path);
	}
	tidy(whole);
	return whole;
}
