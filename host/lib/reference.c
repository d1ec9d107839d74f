/*
 * reference.c - parsing [registry/]path[:tag][@digest].
 * Runs in: any program. Trusts: nothing of the text.
 */
#include "lib/reference.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define OFFICIAL "library/"
#define REPOSITORY_LEN_MAX 255

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool reference_is_digest(const char *text)
{
	const char *hex = after(text, "sha256:");

	return hex && strspn(hex, DIGITS "abcdef") == 64 && !hex[64];
}

static bool is_tag(const char *tag)
{
	return *tag && !strchr(".-", *tag) && !tag[strspn(tag, LOWER UPPER DIGITS "_.-")];
}

/* Runs of letters and digits, joined by a slash, a dot, one or two underscores, or dashes. */
static bool is_path(const char *at)
{
	for (size_t run; (run = strspn(at, LOWER DIGITS)) > 0;) {
		at += run;
		if (!*at)
			return true;
		if (*at == '/' || *at == '.')
			at++;
		else
			at += *at == '_' ? 1 + (at[1] == '_') : strspn(at, "-");
	}
	return false;
}

static bool is_registry(const char *host)
{
	const size_t len = strspn(host, LOWER DIGITS ".-");
	const char *port = after(host + len, ":");

	if (!len || !isalnum(host[0]) || !isalnum(host[len - 1]) || strstr(host, ".."))
		return false;
	return port ? *port && !port[strspn(port, DIGITS)] : !host[len];
}

/* Ends `text` at the last `mark`, unless a slash follows that. Gives what came after, or NULL. */
static char *cut_suffix(char *text, char mark)
{
	char *at = strrchr(text, mark);

	if (!at || strchr(at, '/'))
		return NULL;
	*at = '\0';
	return at + 1;
}

static const char *split_repository(char *name, struct reference *reference)
{
	const size_t first_len = strcspn(name, "/");
	const char *registry = REFERENCE_DEFAULT_REGISTRY, *path = name;
	bool is_official;

	if (name[first_len] &&
	    (strcspn(name, ".:" UPPER) < first_len || after(name, "localhost/"))) {
		name[first_len] = '\0';
		for (char *at = name; *at; at++)
			*at = (char)tolower((unsigned char)*at);
		registry = strcmp(name, "index.docker.io") == 0 ? registry : name;
		path = name + first_len + 1;
	}
	is_official = strcmp(registry, REFERENCE_DEFAULT_REGISTRY) == 0 && !strchr(path, '/');
	if (!is_registry(registry))
		return "its registry is not a host with an optional port";
	if (!is_path(path))
		return "its repository takes lower-case letters and digits, joined by / . _ or -";
	if (strlen(registry) + 1 + is_official * strlen(OFFICIAL) + strlen(path) >
	    REPOSITORY_LEN_MAX)
		return "its repository is over 255 bytes";
	TEXT_COPY(reference->registry, registry);
	snprintf(reference->path, sizeof(reference->path), "%s%s", is_official ? OFFICIAL : "",
		 path);
	return NULL;
}

/* Gives the fault, or NULL. */
static const char *split(char *name, struct reference *reference)
{
	const char *digest = cut_suffix(name, '@');
	const char *tag = cut_suffix(name, ':');

	if (digest && !reference_is_digest(digest))
		return "its digest is not sha256: and 64 hexadecimal digits";
	if (tag && (!is_tag(tag) || !TEXT_COPY(reference->tag, tag)))
		return "its tag takes up to 128 letters, digits, _ . and -";
	if (digest)
		TEXT_COPY(reference->digest, digest);
	else if (!tag)
		TEXT_COPY(reference->tag, "latest");
	return split_repository(name, reference);
}

int reference_parse(const char *text, struct reference *reference, struct error *err)
{
	AUTO_FREE char *name = xstrdup(text);
	const char *fault;

	*reference = (struct reference){ 0 };
	fault = split(name, reference);
	return fault ? fail(err, ERR_INVALID, "\"%.100s\" is not an image's name: %s", text, fault)
		     : 0;
}

struct reference_text reference_text(const struct reference *reference)
{
	AUTO_FREE char *text = xasprintf("%s/%s%c%s", reference->registry, reference->path,
					 *reference->digest ? '@' : ':',
					 *reference->digest ? reference->digest : reference->tag);
	struct reference_text whole;

	TEXT_COPY(whole.text, text);
	return whole;
}

const char *reference_familiar(const char *text)
{
	const char *path = after(text, REFERENCE_DEFAULT_REGISTRY "/");
	const char *official = path ? after(path, OFFICIAL) : NULL;

	if (official && !strchr(official, '/'))
		return official;
	/* Such a first part would be read as a registry. */
	if (!path || strcspn(path, ".") < strcspn(path, "/") || after(path, "localhost/"))
		return text;
	return path;
}
