/*
 * provider.c - the providers of models, and what a team needs in order to use one.
 * Runs in: redoubt.
 */
#include "provider.h"

#include <ctype.h>
#include <string.h>

#include "client.h"
#include "lib/policy.h"
#include "lib/policy_ranges.h"

#define ANTHROPIC_HEADER "x-api-key"
#define SITE "site"

static const struct kind {
	const char *id, *address, *header, *variable;
} kinds[] = {
	{ "anthropic", "api.anthropic.com", ANTHROPIC_HEADER, "ANTHROPIC_API_KEY" },
	{ "openai", "api.openai.com", "Authorization", "OPENAI_API_KEY" },
	{ SITE, NULL, "Authorization", "REDOUBT_MODEL_KEY" },
};

static const struct kind *find_kind(const char *id)
{
	const struct kind *kind = kinds;

	while (kind->address && strcasecmp(kind->id, id) != 0)
		kind++;
	return kind;
}

bool provider_is_known(const char *id)
{
	return find_kind(id)->address;
}

char *provider_secret_name(const char *name)
{
	char *copy = xstrdup(name);

	for (char *at = copy; *at; at++)
		*at = *at == '.' ? '_' : (char)tolower((unsigned char)*at);
	return copy;
}

static int parse_address(const char *address, struct url *url, struct error *err)
{
	AUTO_FREE char *whole =
		xasprintf("%s%s", strstr(address, "://") ? "" : "https://", address);

	if (url_parse(whole, url, err) < 0)
		return -1;
	for (char *at = url->host; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!url->tls)
		return fail(err, ERR_INVALID,
			    "a key is added only to HTTPS; give an https:// address");
	if (!strchr(url->host, '.') || !policy_is_name(url->host))
		return fail(err, ERR_INVALID,
			    "%.60s is not a provider; give anthropic, openai or a host's full name",
			    address);
	if (!*url->prefix)
		TEXT_COPY(url->prefix, "/v1");
	return 0;
}

int provider_parse(const char *text, struct provider *provider, struct error *err)
{
	AUTO_FREE char *secret = NULL;
	const struct kind *kind = find_kind(text);

	*provider = (struct provider){ .id = kind->id, .variable = kind->variable };
	if (parse_address(kind->address ? kind->address : text, &provider->url, err) < 0)
		return -1;
	secret = provider_secret_name(kind->address ? kind->id : provider->url.host);
	TEXT_COPY(provider->secret, secret);
	TEXT_COPY(provider->header, kind->header);
	return 0;
}

bool provider_is_site(const struct provider *provider)
{
	return strcmp(provider->id, SITE) == 0;
}

bool provider_speaks_anthropic(const struct provider *provider)
{
	return strcasecmp(provider->header, ANTHROPIC_HEADER) == 0;
}

static bool take_binding(struct provider *provider, const char *host, const char *header)
{
	if (!host || !policy_name_matches(host, provider->url.host))
		return false;
	if (provider_is_site(provider) && strcasecmp(header, ANTHROPIC_HEADER) == 0)
		TEXT_COPY(provider->header, ANTHROPIC_HEADER);
	return strcasecmp(header, provider->header) == 0;
}

bool provider_is_bound(struct provider *provider, const json_t *secret, const json_t *policy)
{
	const json_t *hosts = json_object_get(secret, "hosts");
	const json_t *bindings = json_object_get(policy, "bindings");

	for (size_t i = 0; i < json_array_size(hosts); i++)
		if (take_binding(provider, json_string_value(json_array_get(hosts, i)),
				 member_text(secret, "header")))
			return true;
	for (size_t i = 0; i < json_array_size(bindings); i++) {
		const json_t *binding = json_array_get(bindings, i);
		const char *name = member_text(binding, "secret");

		if ((strcmp(name, "*") == 0 || strcasecmp(name, provider->secret) == 0) &&
		    take_binding(provider, member_text(binding, "host"),
				 member_text(binding, "header")))
			return true;
	}
	return false;
}

static bool has_port(const json_t *rule, uint16_t port)
{
	char *rest;
	const unsigned long first = strtoul(member_text(rule, "ports"), &rest, 10);

	if (!first)
		return !*member_text(rule, "host") || port == HTTP_PORT || port == HTTPS_PORT;
	return port >= first && port <= (*rest ? strtoul(rest + 1, NULL, 10) : first);
}

static bool has_method(const json_t *rule, const char *method)
{
	const json_t *methods = json_object_get(rule, "methods");
	AUTO_JSON json_t *wanted = json_string(method);

	for (size_t i = 0; i < json_array_size(methods); i++)
		if (json_equal(json_array_get(methods, i), wanted))
			return true;
	return !json_array_size(methods);
}

bool provider_host_is_allowed(const json_t *policy, const char *host, uint16_t port,
			      const char *method)
{
	const json_t *rules = json_object_get(policy, "allow");

	for (size_t i = 0; i < json_array_size(rules); i++) {
		const json_t *rule = json_array_get(rules, i);
		const char *pattern = member_text(rule, "host");
		const bool has_host =
			*pattern ? policy_name_matches(pattern, host)
				 : strcmp(member_text(rule, "network"), "0.0.0.0/0") == 0;

		if (has_host && (!port || has_port(rule, port)) &&
		    (!method || has_method(rule, method)))
			return true;
	}
	return false;
}
