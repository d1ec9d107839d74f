/*
 * create.c - the request for a new sandbox.
 * Trusts: nothing in a request.
 *
 * An unknown option is refused, since a newer SDK's may be a safeguard that its caller relies on.
 */
#include <openssl/evp.h>
#include <string.h>

#include "handlers.h"
#include "metadata.h"

#define PORT_PLACEHOLDER "${PORT}"

/* Clients send these for an option that the caller left out. */
static bool is_empty(const json_t *value)
{
	return !value || json_is_null(value) || json_is_false(value) ||
	       (json_is_array(value) && !json_array_size(value)) ||
	       (json_is_object(value) && !json_object_size(value));
}

static void refuse(struct fields *f, const char *option, const char *feature)
{
	field_fault(f, "the option %.64s is not supported: this version of Redoubt has no %s",
		    option, feature);
}

void create_refuse_unbuilt(struct fields *f, json_t *body)
{
	static const struct {
		const char *option, *feature;
	} unbuilt[] = {
		{ "pausedRetentionSeconds", "retention of paused sandboxes" },
		{ "iam", "workload identity" },
		{ "cpuCount", "sizes but the template's" },
		{ "memoryMB", "sizes but the template's" },
	};

	if (field_get(body, "mcp"))
		refuse(f, "mcp", "MCP gateway");
	for (size_t i = 0; i < ARRAY_LEN(unbuilt); i++)
		if (!is_empty(field_get(body, unbuilt[i].option)))
			refuse(f, unbuilt[i].option, unbuilt[i].feature);
}

/* It goes into a header that a guest's server reads. */
static bool is_host_mask(const char *mask)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789-_.:[]";

	while (*(mask += strspn(mask, allowed))) {
		if (strncmp(mask, PORT_PLACEHOLDER, strlen(PORT_PLACEHOLDER)) != 0)
			return false;
		mask += strlen(PORT_PLACEHOLDER);
	}
	return true;
}

static void read_network(struct fields *f, json_t *network, struct control_create *create)
{
	if (field_get(network, "allowPublicTraffic"))
		create->private_ports =
			field_flag(f, network, "allowPublicTraffic", true) ? CHOICE_NO : CHOICE_YES;
	FIELD_COPY(f, network, "maskRequestHost", create->mask_host);
	if (!is_host_mask(create->mask_host))
		field_fault(f, "maskRequestHost must be a host name, with an optional port or %s",
			    PORT_PLACEHOLDER);
	if (!field_flag(f, network, "exposeLocalhostPorts", true))
		refuse(f, "exposeLocalhostPorts: false", "such network option");
	if (!is_empty(field_get(network, "httpsPorts")))
		refuse(f, "httpsPorts", "TLS to a sandbox's ports");
}

static int read_idempotency_key(const struct request *req, struct control_create *create,
				struct error *err)
{
	AUTO_FREE char *canonical = NULL;

	if (!TEXT_COPY(create->idempotency_key, pairs_text(&req->headers, "idempotency-key")))
		return fail(err, ERR_INVALID, "Idempotency-Key is over the limit of %zu bytes",
			    sizeof(create->idempotency_key) - 1);
	if (!*create->idempotency_key)
		return 0;
	canonical = json_dumps(req->json, JSON_COMPACT | JSON_SORT_KEYS);
	if (!canonical || !EVP_Digest(canonical, strlen(canonical), create->body_digest, NULL,
				      EVP_sha256(), NULL))
		return fail(err, ERR_INTERNAL, "the request could not be hashed");
	return 0;
}

static void refuse_unknown(struct fields *f, json_t *body)
{
	static const char *const names[] = {
		"allowInternetAccess",
		"allow_internet_access",
		"autoPause",
		"autoPauseMemory",
		"autoResume",
		"cpuCount",
		"envVars",
		"iam",
		"mcp",
		"memoryMB",
		"metadata",
		"network",
		"pausedRetentionSeconds",
		"secure",
		"templateID",
		"timeout",
		"volumeMounts",
		NULL,
	};

	field_only(f, body, names);
	field_only(f, field_object(f, body, "autoResume"),
		   (const char *const[]){ "enabled", NULL });
	field_flag(f, body, "secure", true); /* false only permits an open sandbox, and none is */
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, sandboxes_describe_access(&answer->reply.sandbox));
}

/* The SDKs retry these errors, but the sandbox may exist: a retry could make a second. */
int create_forbid_blind_retry(struct request *req, struct error *err)
{
	if (err->kind == ERR_UNAVAILABLE || err->kind == ERR_DEADLINE)
		reply_header(req, "should-retry", "false");
	return -1;
}

static int ask_create(struct request *req, uint32_t default_timeout_s, struct error *err)
{
	struct control_request message = request_message(req, OP_SANDBOX_CREATE);
	struct control_create *create = &message.create;
	AUTO_BUF struct buf tail = { 0 };
	struct fields f = { err, false };

	refuse_unknown(&f, req->json);
	field_require(&f, req->json, "templateID");
	FIELD_COPY(&f, req->json, "templateID", create->template);
	create->timeout_s =
		(uint32_t)field_number(&f, req->json, "timeout", UINT32_MAX, default_timeout_s);
	metadata_read(&f, req->json, &tail);
	field_map(&f, req->json, "envVars", CONTROL_ENV_MAX, &tail);
	volumes_read_mounts(&f, req->json, &tail);
	create_refuse_unbuilt(&f, req->json);
	pausing_read_lifecycle(&f, req->json, &create->lifecycle);
	read_network(&f, field_object(&f, req->json, "network"), create);
	network_read_request(&f, req->json, &tail);
	if (f.bad || read_idempotency_key(req, create, err) < 0)
		return -1;
	if (!*create->idempotency_key)
		req->on_failure = create_forbid_blind_retry;
	return request_ask(req, &message, &tail, on_created);
}

int create_v1(struct request *req, struct error *err)
{
	return ask_create(req, DEFAULT_V1_TIMEOUT_S, err);
}

int create_v2(struct request *req, struct error *err)
{
	return ask_create(req, DEFAULT_TIMEOUT_S, err);
}
