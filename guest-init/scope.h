/*
 * scope.h - whom a call acts for and where its paths start, from the request and the defaults
 * that the host configured.
 */
#pragma once

#include "account.h"

struct scope {
	struct account account;
	char *workdir; /* NULL if the template has none */
};

/* These five belong to the loop's thread. Until it is configured, the default user is root. */
void scope_configure(const char *user, const char *workdir, struct text_list env);
void scope_set_template(const char *workdir, struct text_list env); /* beneath the sandbox's */
struct text_list scope_environment(void);
struct text_list scope_template_environment(void);
int scope_open(struct scope *scope, const char *user, struct error *err);

void scope_free(struct scope *scope);
#define AUTO_SCOPE __attribute__((cleanup(scope_free)))

/*
 * An absolute path with no ".", ".." or spare slashes, to be freed. Relative paths and "~" start
 * at the user's home. An empty one is the working directory, or else the home.
 */
char *scope_path(const struct scope *scope, const char *path);
