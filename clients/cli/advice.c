/*
 * advice.c - the next step for each kind of error.
 * Runs in: redoubt. Trusts: no message; it may quote a guest.
 */
#include "advice.h"

#include <string.h>

#include "progress.h"
#include "text.h"

static const struct {
	const char *name, *advice;
} kinds[ERR_KIND_COUNT] = {
	[ERR_INTERNAL] = { "internal", NULL },
	[ERR_INVALID] = { "invalid", NULL },
	[ERR_NOT_FOUND] = { "not_found", NULL },
	[ERR_CONFLICT] = { "conflict", NULL },
	[ERR_UNAUTHENTICATED] = { "unauthenticated",
				  "redoubt doctor checks the login, and redoubt login renews it" },
	[ERR_FORBIDDEN] = { "forbidden", "ask an administrator; redoubt status shows your role" },
	[ERR_EXHAUSTED] = { "exhausted", "free some of what redoubt ls and redoubt status show, "
					 "or ask an administrator for more" },
	[ERR_NO_SPACE] = { "no_space", "delete some files there, and try again" },
	[ERR_DEADLINE] = { "deadline", "try again, with a longer --timeout if you gave one" },
	[ERR_UNAVAILABLE] = { "unavailable", "try again, or run redoubt doctor" },
	[ERR_UNSUPPORTED] = { "unsupported", "redoubt doctor compares the versions" },
	[ERR_INCOMPATIBLE] = { "incompatible", NULL },
};

static char *advice_for(const struct command *command, const struct error *err)
{
	AUTO_FREE char *group = xmemdup(command->name, strcspn(command->name, " "));
	const struct command *list = command_find(group, "ls");

	if (strstr(err->text, "; "))
		return xstrdup("");
	if (err->kind == ERR_NOT_FOUND && strstr(err->text, "andbox"))
		return xstrdup(
			"redoubt ls lists your sandboxes, and redoubt logs ID says why one ended");
	if (err->kind == ERR_NOT_FOUND && list && strchr(list->name, ' '))
		return xasprintf("redoubt %s lists what there is", list->name);
	if (kinds[err->kind].advice)
		return xstrdup(kinds[err->kind].advice);
	return xasprintf("see redoubt %s --help", command->name);
}

void advice_report(const struct command *command, const struct error *err, bool as_json)
{
	AUTO_FREE char *advice = advice_for(command, err);
	AUTO_JSON json_t *report =
		json_pack("{s{ss so ss}}", "error", "kind", kinds[err->kind].name, "message",
			  member_of_bytes(err->text), "advice", advice);
	AUTO_FREE char *line = json_dumps(report, JSON_ENSURE_ASCII);

	progress_end();
	if (as_json)
		fprintf(stderr, "%s\n", line);
	else
		text_report("%s%s%s", err->text, *advice ? "; " : "", advice);
}
