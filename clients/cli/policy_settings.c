/*
 * policy_settings.c - a policy's settings, between the command line and JSON.
 * Runs in: redoubt.
 */
#include "policy_settings.h"

#include <string.h>

#include "client.h"
#include "lib/file.h"
#include "table.h"
#include "text.h"

#define PEM_MAX (256 * KIB)
#define PEM_MARK "-----BEGIN CERTIFICATE-----"

static json_t *parse_text(const char *text, struct error *err)
{
	json_t *value = json_string(text);

	if (!value)
		error_set(err, ERR_INVALID, "the value is not UTF-8");
	return value;
}

static json_t *parse_ca(const char *path, struct error *err)
{
	AUTO_BUF struct buf pem = { 0 };

	if (file_read(AT_FDCWD, path, PEM_MAX, &pem, err) < 0)
		return NULL;
	if (strstr((const char *)pem.data, PEM_MARK) &&
	    !strstr((const char *)pem.data, "PRIVATE KEY"))
		return parse_text((const char *)pem.data, err);
	error_set(err, ERR_INVALID, "%s must hold certificates in PEM format, and no key", path);
	return NULL;
}

static json_t *parse_list(const char *text, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_JSON json_t *list = json_array();

	for (char *rest = copy; rest;)
		if (json_array_append_new(list, parse_text(strsep(&rest, ","), err)) < 0)
			return NULL;
	return json_incref(list);
}

/* With an optional K, M or G, for powers of 1024. */
static json_t *parse_amount(const char *text, struct error *err)
{
	static const char units[] = "KMG";
	size_t len = strlen(text);
	const char *unit = len > 1 ? strchr(units, text[len - 1]) : NULL;
	AUTO_FREE char *digits = xmemdup(text, unit ? len - 1 : len);
	uint64_t amount;

	if (text_number(digits, 1, UINT32_MAX, &amount, err) < 0)
		return NULL;
	return json_integer((json_int_t)(unit ? amount << 10 * (unit - units + 1) : amount));
}

/* http[s]://[USER:PASSWORD@]HOST:PORT, or the same with socks5://. */
static json_t *parse_proxy(const char *text, struct error *err)
{
	AUTO_FREE char *scheme = xstrdup(text);
	AUTO_JSON json_t *proxy = json_object();
	char *address = strstr(scheme, "://"), *login = NULL, *at;
	bool tls = strncmp(text, "https:", 6) == 0;

	if (!address) {
		error_set(err, ERR_INVALID, "give http://, https:// or socks5://, then HOST:PORT");
		return NULL;
	}
	*address = '\0';
	address += 3;
	if ((at = strrchr(address, '@'))) {
		*at = '\0';
		login = address;
		address = at + 1;
	}
	address[strcspn(address, "/")] = '\0';
	if (tls)
		json_object_set_new(proxy, "tls", json_pack("{sb}", "enabled", true));
	if (member_set_text(proxy, "type", tls ? "http" : scheme, err) < 0 ||
	    member_set_text(proxy, "address", address, err) < 0 ||
	    member_set_text(proxy, "username", strsep(&login, ":"), err) < 0 ||
	    member_set_text(proxy, "password", login, err) < 0)
		return NULL;
	return json_incref(proxy);
}

static char *ca_cell(const json_t *policy, const char *key)
{
	size_t count = 0;

	for (const char *at = member_text(policy, key); (at = strstr(at, PEM_MARK)); at++)
		count++;
	return count ? xasprintf("%zu certificate%s", count, count > 1 ? "s" : "") : xstrdup("-");
}

static char *proxy_cell(const json_t *policy, const char *key)
{
	const json_t *proxy = json_object_get(policy, key);
	const char *user = member_text(proxy, "username");

	if (!proxy)
		return xstrdup("-");
	return xasprintf("%s://%s%s%s%s", member_text(proxy, "type"), user, *user ? "@" : "",
			 member_text(proxy, "address"),
			 json_object_get(proxy, "tls") ? " over TLS" : "");
}

static const struct setting {
	struct column column; /* its heading is the setting's name */
	json_t *(*parse)(const char *text, struct error *err);
} settings[] = {
	{ { "ca", "siteCA", ca_cell }, parse_ca },
	{ { "proxy", "proxy", proxy_cell }, parse_proxy },
	{ { "resolvers", "resolvers", NULL }, parse_list },
	{ { "bandwidth", "maxBytesPerSecond", NULL }, parse_amount },
	{ { "flows", "maxFlows", NULL }, parse_amount },
	{ { "ports", "mappablePorts", NULL }, parse_text },
};

int policy_settings_change(json_t *policy, const char *name, const char *value, struct error *err)
{
	for (const struct setting *setting = settings; setting < settings + ARRAY_LEN(settings);
	     setting++) {
		json_t *parsed;

		if (strcmp(setting->column.heading, name) != 0)
			continue;
		parsed = value ? setting->parse(value, err) : json_null();
		if (!parsed)
			return fail_wrap(err, "%s", name);
		return json_object_set_new(policy, setting->column.key, parsed);
	}
	return fail(
		err, ERR_INVALID,
		"there is no setting \"%.40s\": only ca, proxy, resolvers, bandwidth, flows and ports",
		name);
}

void policy_settings_print(const json_t *policy)
{
	struct column lines[ARRAY_LEN(settings) + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		lines[i] = settings[i].column;
	table_print_record(stdout, lines, policy);
}
