/*
 * expand.c - a Dockerfile's substitutions, and its paths.
 * Runs in: builder. Trusts: nothing in a request.
 */
#include "expand.h"

#include <string.h>

#include "lib/buf.h"
#include "lib/control_protocol.h"

#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define NAME_REST NAME_START "0123456789"
/* What guest-init gives a command if the image has no PATH. */
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct expansion {
	const char *at;
	const json_t *env;
	struct buf *out;
	size_t depth; /* of the words in braces that are open */
	size_t unused_from; /* the depth of the outermost that is not wanted, or 0 */
};

static void emit(struct expansion *e, const char *text, size_t len)
{
	if (!e->unused_from)
		buf_add(e->out, text, len);
}

/* Gives its value, or NULL. */
static const char *take_name(struct expansion *e)
{
	AUTO_FREE char *name = xmemdup(e->at, strspn(e->at, NAME_REST));
	const char *value = json_string_value(json_object_get(e->env, name));

	e->at += strlen(name);
	return !value && strcmp(name, "PATH") == 0 ? DEFAULT_PATH : value;
}

static void emit_value(struct expansion *e, const char *value)
{
	if (value)
		emit(e, value, strlen(value));
}

static bool starts_name(const char *text)
{
	return *text && strchr(NAME_START, *text);
}

static int take_braces(struct expansion *e, struct error *err)
{
	const char *whole = e->at - strlen("${"), *value;
	const bool has_name = starts_name(e->at);
	bool has_colon, is_set;
	char form;

	value = take_name(e);
	has_colon = *e->at == ':';
	form = e->at[has_colon];
	if (!has_name || !(form == '-' || form == '+' || (form == '}' && !has_colon)))
		return fail(err, ERR_INVALID,
			    "\"%.40s\" is none of ${NAME}, ${NAME:-word} and ${NAME:+word}; "
			    "write \\$ for a dollar sign",
			    whole);
	e->at += has_colon + 1;
	is_set = value && (*value || !has_colon);
	if (form != '+')
		emit_value(e, value);
	if (form == '}')
		return 0;
	e->depth++;
	if (is_set == (form == '-') && !e->unused_from)
		e->unused_from = e->depth;
	return 0;
}

static int take_next(struct expansion *e, struct error *err)
{
	const char *at = e->at++;

	if (at[0] == '$' && at[1] == '{') {
		e->at++;
		return take_braces(e, err);
	}
	if (at[0] == '$' && starts_name(e->at)) {
		emit_value(e, take_name(e));
	} else if (at[0] == '\\' && at[1] == '$') {
		emit(e, e->at++, 1);
	} else if (at[0] == '}' && e->depth) {
		if (e->unused_from == e->depth--)
			e->unused_from = 0;
	} else {
		emit(e, at, 1);
	}
	return 0;
}

static int expand(const char *text, const json_t *env, struct buf *out, struct error *err)
{
	struct expansion e = { text, env, .out = out };

	while (*e.at) {
		if (take_next(&e, err) < 0)
			return -1;
		if (out->len > DESCRIPTION_MAX)
			return fail(err, ERR_INVALID, "an argument is over the limit of %lu KiB",
				    DESCRIPTION_MAX / KIB);
	}
	if (e.depth)
		return fail(err, ERR_INVALID, "a ${ has no closing brace");
	buf_u8(out, '\0');
	return 0;
}

char *expand_text(const char *text, const json_t *env, struct error *err)
{
	AUTO_BUF struct buf out = { 0 };

	return expand(text, env, &out, err) < 0 ? NULL : xstrdup((const char *)out.data);
}

char *expand_path(const char *directory, const char *path)
{
	char *whole = xasprintf("/%s/%s", *path == '/' ? "" : directory, path), *end = whole;

	for (const char *at = whole; *(at += strspn(at, "/"));) {
		const size_t len = strcspn(at, "/");

		if (len == 2 && memcmp(at, "..", 2) == 0) {
			char *slash = memrchr(whole, '/', (size_t)(end - whole));

			end = slash ? slash : whole;
		} else if (len > 1 || *at != '.') {
			*end++ = '/';
			memmove(end, at, len);
			end += len;
		}
		at += len;
	}
	if (end == whole)
		*end++ = '/';
	*end = '\0';
	return whole;
}
