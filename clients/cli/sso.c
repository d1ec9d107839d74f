/*
 * sso.c - the commands about the OpenID Connect provider by which people sign in to the console.
 * Runs in: redoubt.
 */
#include <string.h>

#include "command.h"
#include "pem.h"
#include "secret.h"
#include "table.h"

#define PROVIDER OWN_ROUTES "/sign-in/provider"
#define LABEL_DEFAULT "single sign-on"

static const struct flag opt_map = { 0, "map", "GROUP=TEAM:ROLE",
				     "give a group's users a role in a team; may be repeated" },
			 opt_client_secret = { 0, "client-secret", NULL,
					       "read the client's secret from standard input" },
			 opt_public = { 0, "public", NULL, "forget the client's secret" },
			 opt_label = { 0, "label", "TEXT", "what the sign-in page calls it" },
			 opt_ca = { 0, "ca", "FILE", "trust this CA, in PEM, and no other" },
			 opt_scope = { 0, "scope", "SCOPE,...",
				       "ask for these (default: openid,profile,email)" },
			 opt_claim = { 0, "groups-claim", "NAME",
				       "the claim that lists a user's groups (default: groups)" },
			 opt_lifetime = { 0, "lifetime", "DURATION",
					  "how long a sign-in lasts (default: 8h)" };

/* From the right, since a group may be a directory's name, such as CN=Agents,DC=corp. */
static json_t *parse_mapping(const char *text)
{
	AUTO_FREE char *group = xstrdup(text);
	char *team = strrchr(group, '='), *role = team ? strrchr(team, ':') : NULL;

	if (!role)
		return NULL;
	*team++ = *role++ = '\0';
	return json_pack("{ss ss ss}", "group", group, "team", team, "role", role);
}

static int add_mappings(const struct arguments *args, json_t *request, struct error *err)
{
	const json_t *given = arguments_list(args, &opt_map);
	json_t *mappings = json_array();

	json_object_set_new(request, "mappings", mappings);
	if (!given)
		return fail(err, ERR_INVALID, "nobody could sign in: give at least one --map");
	for (size_t i = 0; i < json_array_size(given); i++) {
		const char *text = json_string_value(json_array_get(given, i));

		if (json_array_append_new(mappings, parse_mapping(text)) < 0)
			return fail(err, ERR_INVALID, "--map takes GROUP=TEAM:ROLE, not \"%.100s\"",
				    text);
	}
	return 0;
}

static int add_secret(const struct arguments *args, json_t *request, struct error *err)
{
	const bool is_public = arguments_get(args, &opt_public) != NULL;

	if (!arguments_get(args, &opt_client_secret))
		return member_set_text(request, "clientSecret", is_public ? "" : NULL, err);
	if (is_public)
		return fail(err, ERR_INVALID, "--client-secret and --public exclude each other");
	return secret_read(request, "clientSecret", err);
}

static int command_sso_set(struct client *client, const struct arguments *args, struct error *err)
{
	const char *label = arguments_get(args, &opt_label);
	AUTO_JSON json_t *request = json_pack("{sO*}", "scopes", arguments_list(args, &opt_scope));
	AUTO_JSON json_t *provider = NULL;
	uint64_t lifetime_s = 0;

	if (arguments_check_lists(args, FLAGS(&opt_map, &opt_scope), err) < 0 ||
	    member_set_text(request, "issuer", args->words[0], err) < 0 ||
	    member_set_text(request, "clientID", args->words[1], err) < 0 ||
	    member_set_text(request, "label", label ? label : LABEL_DEFAULT, err) < 0 ||
	    member_set_text(request, "groupsClaim", arguments_get(args, &opt_claim), err) < 0 ||
	    arguments_duration(args, &opt_lifetime, &lifetime_s, err) < 0 ||
	    pem_add(request, "ca", arguments_get(args, &opt_ca), err) < 0 ||
	    add_mappings(args, request, err) < 0 || add_secret(args, request, err) < 0)
		return -1;
	if (arguments_get(args, &opt_lifetime))
		json_object_set_new(request, "lifetimeSeconds",
				    json_integer((json_int_t)lifetime_s));
	if (client_call(client, "PUT", PROVIDER, request, &provider, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, provider);
	return 0;
}

static char *format_trust(const json_t *row, const char *key)
{
	return xstrdup(*member_text(row, key) ? "own CA" : "public");
}

static int command_sso_show(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column settings[] = {
		{ "Label", "label", NULL },
		{ "Issuer", "issuer", NULL },
		{ "Client", "clientID", NULL },
		{ "Has a secret", "hasClientSecret", NULL },
		{ "TLS", "ca", format_trust },
		{ "Scopes", "scopes", NULL },
		{ "Groups claim", "groupsClaim", NULL },
		{ "Lifetime (s)", "lifetimeSeconds", NULL },
		{ NULL },
	};
	static const struct column mappings[] = {
		{ "GROUP", "group", NULL },
		{ "TEAM", "team", NULL },
		{ "ROLE", "role", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *provider = NULL;

	if (client_call(client, "GET", PROVIDER, NULL, &provider, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json)) {
		table_print_json(stdout, provider);
		return 0;
	}
	table_print_record(stdout, settings, provider);
	putchar('\n');
	table_print(stdout, mappings, json_object_get(provider, "mappings"));
	return 0;
}

static int command_sso_rm(struct client *client, UNUSED const struct arguments *args,
			  struct error *err)
{
	return client_call(client, "DELETE", PROVIDER, NULL, NULL, err);
}

const struct command sso_commands[] = {
	{ "sso set",
	  "ISSUER CLIENT",
	  "let people sign in to the console by an OpenID Connect provider",
	  command_sso_set,
	  { 2, 2,
	    FLAGS(&opt_map, &opt_client_secret, &opt_public, &opt_label, &opt_ca, &opt_scope,
		  &opt_claim, &opt_lifetime),
	    false },
	  "redoubt sso set https://id.example.com/realms/corp redoubt --map ops=default:administrator",
	  0 },
	{ "sso show",
	  "",
	  "show that provider, and what each group may do",
	  command_sso_show,
	  { 0, 0, NULL, false },
	  "redoubt sso show",
	  0 },
	{ "sso rm",
	  "",
	  "forget the provider, and sign its users out",
	  command_sso_rm,
	  { 0, 0, NULL, false },
	  "redoubt sso rm",
	  COMMAND_SILENT },
	{ NULL },
};
