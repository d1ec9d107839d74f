/*
 * agent_kind.c - how Pi and OpenCode are installed, pointed at a provider and started.
 * Runs in: redoubt.
 */
#include "agent_kind.h"

#include <string.h>

#include "client.h"

#define SITE_CONTEXT_TOKENS 128000
#define SITE_OUTPUT_TOKENS 16384
#define NOTE_FILE "/tmp/redoubt-note.md"

/* program.mk lists these files, so that a change to one builds this again. */
#define EMBED(name, path)                                                          \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(pi_recipe, "rootfs-build/templates/pi/Dockerfile");
EMBED(pi_extension, "clients/pi/inside.ts");
EMBED(opencode_recipe, "rootfs-build/templates/opencode/Dockerfile");

static void set_text(json_t *env, const char *name, const char *text)
{
	json_object_set_new(env, name, json_string(text));
}

static void set_json(json_t *env, const char *name, const json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);

	set_text(env, name, text);
}

static json_t *base_url(const struct provider *provider)
{
	return json_sprintf("https://%s%s", provider->url.authority, provider->url.prefix);
}

/* Anthropic's library, which Pi uses, adds /v1 itself. */
static json_t *pi_base_url(const struct provider *provider)
{
	struct provider shorter = *provider;
	char *last = strrchr(shorter.url.prefix, '/');

	if (provider_speaks_anthropic(provider) && last && strcmp(last, "/v1") == 0)
		*last = '\0';
	return base_url(&shorter);
}

static json_t *pi_site(const struct provider *provider, const char *model)
{
	json_t *cost = json_pack("{si si si si}", "input", 0, "output", 0, "cacheRead", 0,
				 "cacheWrite", 0);
	json_t *entry =
		json_pack("{ss ss sb s[s] so si si}", "id", model, "name", model, "reasoning",
			  false, "input", "text", "cost", cost, "contextWindow",
			  SITE_CONTEXT_TOKENS, "maxTokens", SITE_OUTPUT_TOKENS);

	return json_pack("{so so ss s[o]}", "baseUrl", pi_base_url(provider), "apiKey",
			 json_sprintf("$%s", provider->variable), "api",
			 provider_speaks_anthropic(provider) ? "anthropic-messages"
							     : "openai-completions",
			 "models", entry);
}

static void configure_pi(const struct provider *provider, const char *model, json_t *env)
{
	AUTO_JSON json_t *site = provider_is_site(provider) ? pi_site(provider, model) : NULL;

	set_text(env, "PI_OFFLINE", "1");
	set_text(env, "REDOUBT_PI_EXTENSION", pi_extension);
	if (model)
		json_object_set_new(env, "REDOUBT_PI_MODEL",
				    json_sprintf("%s/%s", provider->id, model));
	if (site)
		set_json(env, "REDOUBT_PI_PROVIDER", site);
}

static json_t *opencode_site(const struct provider *provider, const char *model)
{
	return json_pack("{s{ss s{so so} s{s{s{si si}}}}}", provider->id, "npm",
			 provider_speaks_anthropic(provider) ? "@ai-sdk/anthropic"
							     : "@ai-sdk/openai-compatible",
			 "options", "baseURL", base_url(provider), "apiKey",
			 json_sprintf("{env:%s}", provider->variable), "models", model, "limit",
			 "context", SITE_CONTEXT_TOKENS, "output", SITE_OUTPUT_TOKENS);
}

static void configure_opencode(const struct provider *provider, const char *model, json_t *env)
{
	AUTO_JSON json_t *config =
		json_pack("{sb ss s[s] s[s]}", "autoupdate", false, "share", "disabled",
			  "enabled_providers", provider->id, "instructions", NOTE_FILE);

	if (model)
		json_object_set_new(config, "model", json_sprintf("%s/%s", provider->id, model));
	if (provider_is_site(provider))
		json_object_set_new(config, "provider", opencode_site(provider, model));
	set_json(env, "OPENCODE_CONFIG_CONTENT", config);
	set_text(env, "OPENCODE_DISABLE_AUTOUPDATE", "1");
	set_text(env, "OPENCODE_DISABLE_MODELS_FETCH", "1");
	set_text(env, "OPENCODE_DISABLE_LSP_DOWNLOAD", "1");
}

const struct agent_kind agent_kind_pi = {
	.name = "pi",
	.recipe = pi_recipe,
	.memory_mib = 1024,
	.launcher = "printf %s \"$REDOUBT_PI_EXTENSION\" >/tmp/redoubt-pi.ts || exit\n"
		    "unset REDOUBT_PI_EXTENSION\n"
		    "exec pi -e /tmp/redoubt-pi.ts "
		    "${REDOUBT_PI_MODEL:+--model \"$REDOUBT_PI_MODEL\"} \"$@\"",
	.configure = configure_pi,
};

const struct agent_kind agent_kind_opencode = {
	.name = "opencode",
	.recipe = opencode_recipe,
	.memory_mib = 2048,
	/* Its /undo works only in a repository, and a workspace comes without one. */
	.launcher =
		"printf %s \"$" AGENT_NOTE_VARIABLE "\" >" NOTE_FILE " || exit\n"
		"git init --quiet --template= || echo 'Without git, /undo restores no file.' >&2\n"
		"exec opencode \"$@\"",
	.configure = configure_opencode,
};
