/*
 * registry_entry.c - encoding and checking a registry's entry, and what it lets a pull reach.
 * Trusts: no byte of one, until registry_entry_check() has passed it.
 */
#include "lib/registry_entry.h"

#include <string.h>

#include "lib/policy_ranges.h"

#define VERSION 1
#define DOCKER_HUB_SERVER "registry-1." DOCKER_HUB

void registry_entry_encode(const struct registry_entry *entry, struct buf *out)
{
	buf_u8(out, VERSION);
	buf_text(out, entry->host);
	buf_text(out, entry->user);
	buf_text(out, entry->password);
	buf_text(out, entry->ca);
	buf_list(out, entry->mirrors);
	buf_list(out, entry->hosts);
	buf_u8(out, entry->fallback);
	buf_u8(out, entry->plain_http);
	buf_u32(out, entry->timeout_s);
}

struct registry_entry registry_entry_read(struct reader *r)
{
	struct registry_entry entry;

	if (reader_u8(r) != VERSION)
		r->bad = true;
	entry.host = reader_text(r);
	entry.user = reader_text(r);
	entry.password = reader_text(r);
	entry.ca = reader_text(r);
	entry.mirrors = reader_list(r);
	entry.hosts = reader_list(r);
	entry.fallback = reader_u8(r);
	entry.plain_http = reader_u8(r);
	entry.timeout_s = reader_u32(r);
	return entry;
}

bool registry_entry_may_dial(uint32_t address)
{
	const struct policy_range *range = policy_range_of(address);

	return !range || !(range->never || range->network == DOTTED(127, 0, 0, 0) ||
			   range->network == DOTTED(169, 254, 0, 0));
}

static bool has_control(const char *text)
{
	for (; *text; text++)
		if ((uint8_t)*text < ' ' || *text == 0x7f)
			return true;
	return false;
}

int registry_entry_check_login(const char *user, const char *password, struct error *err)
{
	if (!*user != !*password)
		return fail(err, ERR_INVALID, "a login needs both a username and a password");
	if (strlen(user) > REGISTRY_USER_MAX || strchr(user, ':') || has_control(user))
		return fail(err, ERR_INVALID,
			    "a username is at most %d bytes, with no ':' or control character",
			    REGISTRY_USER_MAX);
	if (strlen(password) > REGISTRY_PASSWORD_MAX)
		return fail(err, ERR_INVALID, "the password is over the limit of %lu bytes",
			    REGISTRY_PASSWORD_MAX);
	return 0;
}

const char *registry_entry_split_mirror(const char *mirror, char host[AUTHORITY_SIZE])
{
	const size_t len = strcspn(mirror, "/");
	const char *prefix = mirror + len + (mirror[len] == '/');
	AUTO_FREE char *image = xasprintf("mirror.invalid/%s/image", prefix);
	struct reference unused;
	struct error ignored;

	if (!reference_clean_registry(mirror, len, host) ||
	    (*prefix && (strpbrk(prefix, ":@") || reference_parse(image, &unused, &ignored) < 0)))
		return NULL;
	return prefix;
}

static int check_host(const char *what, const char *text, struct error *err)
{
	char host[AUTHORITY_SIZE];
	uint32_t address;

	if (!reference_clean_registry(text, strlen(text), host))
		return fail(err, ERR_INVALID, "%s must be HOST or HOST:PORT, not \"%.100s\"", what,
			    text);
	host[strcspn(host, ":")] = '\0';
	if (strcmp(host, "localhost") == 0 ||
	    (policy_parse_address(host, &address) && !registry_entry_may_dial(address)))
		return fail(err, ERR_INVALID,
			    "%s cannot be %s: loopback, link-local and multicast are closed", what,
			    host);
	return 0;
}

static int check_lists(struct registry_entry entry, struct error *err)
{
	char host[AUTHORITY_SIZE];

	if (entry.mirrors.count > REGISTRY_MIRRORS_MAX || entry.hosts.count > REGISTRY_HOSTS_MAX)
		return fail(err, ERR_INVALID,
			    "a registry has at most %d mirrors and %d other hosts",
			    REGISTRY_MIRRORS_MAX, REGISTRY_HOSTS_MAX);
	for (uint32_t i = 0; i < entry.mirrors.count; i++) {
		const char *mirror = reader_text(&entry.mirrors.items);

		if (!registry_entry_split_mirror(mirror, host))
			return fail(
				err, ERR_INVALID,
				"mirror %u must be HOST[:PORT][/PREFIX], with no scheme or login",
				i + 1);
		if (check_host("a mirror", host, err) < 0)
			return -1;
	}
	for (uint32_t i = 0; i < entry.hosts.count; i++) {
		const char *pattern = reader_text(&entry.hosts.items);
		const char *rest = strncmp(pattern, "*.", 2) == 0 ? pattern + 2 : pattern;

		if (check_host("another host", rest, err) < 0)
			return -1;
	}
	return 0;
}

int registry_entry_check(const struct registry_entry *entry, struct error *err)
{
	char host[AUTHORITY_SIZE];

	if (check_host("a registry", entry->host, err) < 0 || check_lists(*entry, err) < 0 ||
	    registry_entry_check_login(entry->user, entry->password, err) < 0)
		return -1;
	if (!reference_clean_registry(entry->host, strlen(entry->host), host) ||
	    strcmp(host, entry->host) != 0 || (!strpbrk(host, ".:")))
		return fail(
			err, ERR_INVALID,
			"an image's name can begin only with a registry that has a '.' or a port");
	if (strlen(entry->ca) > REGISTRY_CA_MAX)
		return fail(err, ERR_INVALID, "the CA is over the limit of %lu bytes",
			    REGISTRY_CA_MAX);
	if (!entry->timeout_s || entry->timeout_s > REGISTRY_TIMEOUT_MAX_S)
		return fail(err, ERR_INVALID, "the timeout must be 1 to %d seconds",
			    REGISTRY_TIMEOUT_MAX_S);
	if (entry->fallback && !entry->mirrors.count)
		return fail(err, ERR_INVALID, "a fallback needs a mirror");
	if (*entry->user && entry->mirrors.count && !entry->fallback)
		return fail(err, ERR_INVALID,
			    "a registry's login is never sent to its mirrors: "
			    "allow the mirror as a registry too, with a login of its own");
	return 0;
}

const char *registry_entry_server(const struct registry_entry *entry)
{
	return strcmp(entry->host, DOCKER_HUB) == 0 ? DOCKER_HUB_SERVER : entry->host;
}

static bool matches(const char *pattern, bool plain_http, const char *name, uint16_t port)
{
	const size_t len = strcspn(pattern, ":");
	AUTO_FREE char *host = xmemdup(pattern, len);
	const bool is_port = pattern[len] ? strtoul(pattern + len + 1, NULL, 10) == port
					  : port == HTTPS_PORT || (plain_http && port == HTTP_PORT);

	return is_port && (*host != '*' || policy_is_name(name)) && policy_name_matches(host, name);
}

bool registry_entry_reaches(const struct registry_entry *entry, const char *name, uint16_t port)
{
	struct reader patterns = entry->hosts.items;

	for (uint32_t i = 0; i < entry->hosts.count; i++)
		if (matches(reader_text(&patterns), entry->plain_http, name, port))
			return true;
	return matches(registry_entry_server(entry), entry->plain_http, name, port);
}
