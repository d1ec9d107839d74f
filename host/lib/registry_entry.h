/*
 * registry_entry.h - what an administrator allows of one registry. docs/registries.md gives the
 * meaning of each part.
 */
#pragma once

#include "lib/buf.h"
#include "lib/reference.h"

#define REGISTRIES_MAX 64
#define REGISTRY_MIRRORS_MAX 4
#define REGISTRY_HOSTS_MAX 32
#define REGISTRY_USER_MAX 256
#define REGISTRY_PASSWORD_MAX (8 * KIB)
#define REGISTRY_CA_MAX (64 * KIB)
#define REGISTRY_TIMEOUT_DEFAULT_S 30
#define REGISTRY_TIMEOUT_MAX_S 600

/* Its texts are not its own. None is NULL. */
struct registry_entry {
	const char *host; /* as reference_clean_registry() gives it */
	const char *user, *password;
	const char *ca; /* PEM, trusted beside the public roots */
	struct text_list mirrors; /* HOST[:PORT][/PREFIX] */
	struct text_list hosts; /* [*.]HOST[:PORT], for tokens and redirects */
	bool fallback; /* to the registry itself, after its mirrors */
	bool plain_http;
	uint32_t timeout_s;
};

/* One place to ask for a registry's images. Its entry has no mirrors. */
struct registry_source {
	struct registry_entry entry;
	const char *prefix; /* of repositories; "" or with no '/' at its ends */
};

#define REGISTRY_SOURCES_MAX (REGISTRY_MIRRORS_MAX + 1)

/* The encoding is stored, and begins with its version. */
void registry_entry_encode(const struct registry_entry *entry, struct buf *out);
/* The texts stay in the reader's span. Failure sticks to the reader. */
struct registry_entry registry_entry_read(struct reader *r);
int registry_entry_check(const struct registry_entry *entry, struct error *err);
int registry_entry_check_login(const char *user, const char *password, struct error *err);

/* Gives a mirror's host, and its prefix; or NULL if it is malformed. */
const char *registry_entry_split_mirror(const char *mirror, char host[AUTHORITY_SIZE]);
/* The HOST[:PORT] that serves the entry's API. */
const char *registry_entry_server(const struct registry_entry *entry);
/* Whether that is its server, or one of its other hosts. */
bool registry_entry_reaches(const struct registry_entry *entry, const char *name, uint16_t port);
/* False for loopback, link-local, multicast and other addresses that no entry opens. */
bool registry_entry_may_dial(uint32_t address);
