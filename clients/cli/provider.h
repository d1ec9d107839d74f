/*
 * provider.h - who serves an agent's model: a known company, or a site's own server.
 */
#pragma once

#include <jansson.h>

#include "url.h"

struct provider {
	const char *id; /* what Pi and OpenCode call it: "anthropic", "openai" or "site" */
	const char *variable; /* in which an agent looks for the key */
	char secret[256]; /* the name under which the key is stored */
	char header[64]; /* that carries the key */
	struct url url;
};

bool provider_is_known(const char *id);

/* `text` is a known one's id, or a site's [https://]HOST[:PORT][/PATH]. The path is /v1 by default.
 */
int provider_parse(const char *text, struct provider *provider, struct error *err);
/* A secret's name cannot have a dot, so a host's has _ for each. The caller frees it. */
char *provider_secret_name(const char *name);

bool provider_is_site(const struct provider *provider);
/* A server that takes its key in x-api-key speaks as Anthropic does; any other, as OpenAI does. */
bool provider_speaks_anthropic(const struct provider *provider);

/* These read the API's JSON. The first takes a site's header from the binding that it finds. */
bool provider_is_bound(struct provider *provider, const json_t *secret, const json_t *policy);
/*
 * Whether a rule names the host, with that port and method unless they are 0 and NULL. The
 * appliance may still refuse a path or an address.
 */
bool provider_host_is_allowed(const json_t *policy, const char *host, uint16_t port,
			      const char *method);
