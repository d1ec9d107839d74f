/*
 * reference.c - reading and writing the names of images.
 * Trusts: no byte of one. What it accepts is safe in a URL as it is.
 */
#include "lib/reference.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "lib/policy.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz" DIGITS
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define OFFICIAL "library/"
#define ALGORITHM "sha256:"

static bool is_port(const char *text)
{
	const size_t len = strspn(text, DIGITS);

	return len && len <= 5 && !text[len] && *text != '0' &&
	       strtoul(text, NULL, 10) <= UINT16_MAX;
}

bool reference_clean_registry(const char *text, size_t len, char registry[AUTHORITY_SIZE])
{
	char host[AUTHORITY_SIZE] = "";
	uint32_t address;
	char *port;

	if (len >= AUTHORITY_SIZE)
		return false;
	for (size_t i = 0; i < len; i++)
		host[i] = (char)tolower((unsigned char)text[i]);
	if (strcmp(host, "index." DOCKER_HUB) == 0 || strcmp(host, "registry-1." DOCKER_HUB) == 0)
		TEXT_COPY(host, DOCKER_HUB);
	memcpy(registry, host, sizeof(host));
	port = strchr(host, ':');
	if (port)
		*port++ = '\0';
	return (!port || is_port(port)) &&
	       (policy_is_name(host) || policy_parse_address(host, &address));
}

bool reference_is_digest(const char *text)
{
	return strlen(text) == REFERENCE_DIGEST_SIZE - 1 &&
	       strncmp(text, ALGORITHM, strlen(ALGORITHM)) == 0 &&
	       strspn(text + strlen(ALGORITHM), DIGITS "abcdef") == 64;
}

/* Words of lower-case letters and digits, joined by '/', '.', '_', "__" or a run of '-'. */
static bool is_repository(const char *at)
{
	for (;;) {
		const size_t word_len = strspn(at, LOWER);

		at += word_len;
		if (!word_len || !*at)
			return word_len;
		if (*at == '-')
			at += strspn(at, "-");
		else if (strchr("/._", *at))
			at += strncmp(at, "__", 2) == 0 ? 2 : 1;
		else
			return false;
	}
}

static bool is_tag(const char *text)
{
	return *text && !strchr(".-", *text) && !text[strspn(text, LOWER UPPER "_.-")];
}

/* Cuts `text` at `mark`, and gives what followed it, or NULL. */
static const char *cut(char *text, char mark)
{
	char *at = strchr(text, mark);

	if (!at)
		return NULL;
	*at = '\0';
	return at + 1;
}

static bool starts_with_registry(const char *text, size_t len)
{
	return text[len] == '/' &&
	       (strcspn(text, ".:" UPPER) < len || strncmp(text, "localhost/", len + 1) == 0);
}

static const char *find_fault(char *text, struct reference *out)
{
	const size_t first_len = strcspn(text, "/");
	const char *digest, *tag;
	bool is_official;

	if (strstr(text, "://"))
		return "it takes no scheme";
	if (starts_with_registry(text, first_len)) {
		if (!reference_clean_registry(text, first_len, out->registry))
			return "its registry must be HOST or HOST:PORT";
		text += first_len + 1;
	}
	digest = cut(text, '@');
	tag = cut(text, ':');
	if (digest && !(reference_is_digest(digest) && TEXT_COPY(out->digest, digest)))
		return "its digest must be sha256: and 64 hexadecimal digits";
	if (tag && !(is_tag(tag) && TEXT_COPY(out->tag, tag)))
		return "its tag must be 1 to 128 letters, digits, '_', '.' and '-'";
	if (!tag && !digest)
		TEXT_COPY(out->tag, "latest");
	if (!is_repository(text))
		return "its name must be lower-case letters and digits, joined by '/', '.', '_' or '-'";
	is_official = strcmp(out->registry, DOCKER_HUB) == 0 && !strchr(text, '/');
	if (snprintf(out->repository, sizeof(out->repository), "%s%s", is_official ? OFFICIAL : "",
		     text) >= (int)sizeof(out->repository))
		return "its name is over the limit of 255 bytes";
	return NULL;
}

int reference_parse(const char *text, struct reference *out, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	const char *fault;

	*out = (struct reference){ .registry = DOCKER_HUB };
	fault = find_fault(copy, out);
	if (fault)
		return fail(err, ERR_INVALID, "\"%.100s\" is not an image's name: %s", text, fault);
	return 0;
}

struct reference_text reference_format(const struct reference *reference)
{
	const char *repository = reference->repository;
	const bool on_hub = strcmp(reference->registry, DOCKER_HUB) == 0;
	const bool is_bare = on_hub && !starts_with_registry(repository, strcspn(repository, "/"));
	struct reference_text out;

	if (on_hub && strncmp(repository, OFFICIAL, strlen(OFFICIAL)) == 0 &&
	    !strchr(repository + strlen(OFFICIAL), '/'))
		repository += strlen(OFFICIAL);
	snprintf(out.text, sizeof(out.text), "%s%s%s%c%s", is_bare ? "" : reference->registry,
		 is_bare ? "" : "/", repository, *reference->digest ? '@' : ':',
		 *reference->digest ? reference->digest : reference->tag);
	/* Only capitals tell a registry with no dot and no port from an account on Docker Hub. */
	if (!is_bare && !starts_with_registry(out.text, strlen(reference->registry)))
		for (char *at = out.text; *at != '/'; at++)
			*at = (char)toupper((unsigned char)*at);
	return out;
}
