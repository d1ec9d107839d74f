/*
 * route.c - the table of routes that take an API key or none. Policy is a column, checked here, so
 * no handler can forget it. The supervisor checks the key again with each question.
 * Trusts: nothing in a request.
 */
#include "route.h"

#include "bounds.h"
#include "bytes.h"
#include "console.h"
#include "credential.h"
#include "lib/clock.h"
#include "mcp/mcp.h"
#include "reply.h"
#include "rest/handlers.h"
#include "sandbox_route.h"
#include "text.h"
#include "tunnel.h"

#define OWN "/redoubt/v1"

enum {
	TAKES_JSON = 1,
	/* Spares a round trip: the handler's first question to the supervisor checks the key. */
	FAST = 2,
	/* It may save or restore a guest, wait its turn behind a request that does, or write a
	   disk. */
	SLOW = 4,
	/* Its Origin is checked. */
	MCP = 8,
	/* Its key may be a Bearer token, for clients that can send no other header. */
	BEARER = 16,
	/* A browser follows a link to it, with no header: a sign-in's proof may be in the query. */
	LINKED = 32,
	/* It leads to a sign-in, and so is screened as one that uses a sign-in is. */
	SIGNS_IN = 64,
};

struct route {
	const char *method; /* "*" for any */
	const char *pattern; /* as for url_match(); a first ":sandbox" becomes req->sandbox */
	enum role needs;
	step_fn *handle;
	unsigned flags;
	const char *missing; /* in place of a handler: the feature that is not built */
};

/* The first match wins. */
/* clang-format off */
#define SERVED(method, pattern, role, handle, flags) { method, pattern, ROLE_##role, handle, flags, NULL }
#define UNBUILT(pattern, feature) { "*", pattern, ROLE_NONE, NULL, 0, feature }

static const struct route routes[] = {
	SERVED("POST",   "/v2/sandboxes",                  MEMBER,    create_v2,         TAKES_JSON | FAST | SLOW),
	SERVED("POST",   "/sandboxes",                     MEMBER,    create_v1,         TAKES_JSON | FAST | SLOW),
	SERVED("GET",    "/v2/sandboxes",                  READ_ONLY, listing_v2,        0),
	SERVED("GET",    "/sandboxes",                     READ_ONLY, listing_v1,        0),
	SERVED("GET",    "/sandboxes/metrics",             READ_ONLY, metrics_of_many,   0),
	SERVED("GET",    "/sandboxes/:sandbox",            READ_ONLY, sandboxes_get,     0),
	SERVED("DELETE", "/sandboxes/:sandbox",            MEMBER,    sandboxes_kill,    SLOW),
	SERVED("POST",   "/v2/sandboxes/:sandbox/connect", MEMBER,    sandboxes_connect, TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/connect",    MEMBER,    sandboxes_connect, TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/timeout",    MEMBER,    sandboxes_timeout, TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/refreshes",  MEMBER,    sandboxes_refresh, TAKES_JSON | SLOW),
	SERVED("GET",    "/sandboxes/:sandbox/metrics",    READ_ONLY, metrics_of_one,    0),
	SERVED("GET",    "/v2/sandboxes/:sandbox/logs",    READ_ONLY, logs_v2,           0),
	SERVED("GET",    "/sandboxes/:sandbox/logs",       READ_ONLY, logs_v1,           0),

	SERVED("POST",   "/sandboxes/:sandbox/pause",      MEMBER,    pausing_pause,     TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/resume",     MEMBER,    pausing_resume,    TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/fork",       MEMBER,    forks_of_present,  TAKES_JSON | SLOW),
	SERVED("POST",   "/sandboxes/:sandbox/snapshots",  MEMBER,    snapshots_create,  TAKES_JSON | SLOW),
	SERVED("GET",    "/snapshots",                     READ_ONLY, snapshots_list,    0),

	SERVED("GET",    "/templates",                              READ_ONLY, templates_list_v1,        0),
	SERVED("GET",    "/v2/templates",                           READ_ONLY, templates_list_v2,        0),
	SERVED("GET",    "/templates/aliases/:name",                READ_ONLY, templates_find,           0),
	SERVED("POST",   "/templates/tags",                         MEMBER,    template_changes_tag,     TAKES_JSON),
	SERVED("DELETE", "/templates/tags",                         MEMBER,    template_changes_untag,   TAKES_JSON),
	SERVED("GET",    "/templates/:name",                        READ_ONLY, templates_get_v1,         0),
	SERVED("GET",    "/v2/templates/:name",                     READ_ONLY, templates_get_v2,         0),
	SERVED("GET",    OWN "/templates/:name",                    READ_ONLY, templates_inspect,        0),
	SERVED("PATCH",  "/templates/:name",                        MEMBER,    template_changes_publish, TAKES_JSON),
	SERVED("PATCH",  "/v2/templates/:name",                     MEMBER,    template_changes_publish, TAKES_JSON),
	SERVED("DELETE", "/templates/:name",                        MEMBER,    template_changes_delete,  0),
	SERVED("GET",    "/templates/:name/tags",                   READ_ONLY, templates_list_tags,      0),
	SERVED("GET",    "/templates/:name/builds",                 READ_ONLY, templates_list_builds,    0),
	SERVED("GET",    OWN "/builds",                             READ_ONLY, templates_list_recent,    0),
	SERVED("POST",   "/v3/templates",                           MEMBER,    builds_create,            TAKES_JSON),
	SERVED("POST",   "/v2/templates/:name/builds/:build",       MEMBER,    builds_start,             TAKES_JSON),
	SERVED("DELETE", OWN "/templates/:name/builds/:build",      MEMBER,    builds_cancel,            0),
	SERVED("GET",    "/templates/:name/builds/:build/status",   READ_ONLY, build_logs_status,        0),
	SERVED("GET",    "/templates/:name/builds/:build/logs",     READ_ONLY, build_logs_list,          0),
	SERVED("GET",    "/templates/:name/files/:hash",            MEMBER,    builds_begin_upload,      0),
	/* This takes the token of the URL that the route above gave, and the supervisor checks it. */
	SERVED("PUT",    OWN "/uploads",                            NONE,      builds_upload,            0),

	SERVED("GET",    OWN "/sandboxes/:sandbox/checkpoints",                  READ_ONLY, checkpoints_list,     SLOW),
	SERVED("POST",   OWN "/sandboxes/:sandbox/checkpoints",                  MEMBER,    checkpoints_create,   TAKES_JSON | SLOW),
	SERVED("DELETE", OWN "/sandboxes/:sandbox/checkpoints/:number",          MEMBER,    checkpoints_delete,   SLOW),
	SERVED("POST",   OWN "/sandboxes/:sandbox/checkpoints/:number/rollback", MEMBER,    checkpoints_rollback, TAKES_JSON | SLOW),
	SERVED("POST",   OWN "/sandboxes/:sandbox/checkpoints/:number/fork",     MEMBER,    forks_of_checkpoint,  TAKES_JSON | SLOW),
	SERVED("GET",    OWN "/sandboxes/:sandbox/diff",                         MEMBER,    diff_get,             SLOW),

	SERVED("GET",    OWN "/snapshots/:name/export", MEMBER, exports_export, LINKED),
	SERVED("POST",   OWN "/snapshots/import",       MEMBER, exports_import, 0),

	SERVED("GET",    OWN "/images",       READ_ONLY, images_list,   0),
	SERVED("POST",   OWN "/images",       MEMBER,    images_import, 0),
	SERVED("GET",    OWN "/images/:name", READ_ONLY, images_get,    0),
	SERVED("DELETE", OWN "/images/:name", MEMBER,    images_delete, SLOW),

	SERVED("POST",   OWN "/images/pull",      MEMBER,        pulls_create,      TAKES_JSON),
	SERVED("GET",    OWN "/registries",       READ_ONLY,     registries_list,   0),
	SERVED("PUT",    OWN "/registries/:host", ADMINISTRATOR, registries_set,    TAKES_JSON),
	SERVED("DELETE", OWN "/registries/:host", ADMINISTRATOR, registries_delete, 0),

	SERVED("GET",    "/health",          NONE,          status_health,           0),
	SERVED("GET",    "/ca.pem",          NONE,          status_ca,               0),
	SERVED("GET",    OWN "/status",      READ_ONLY,     status_get,              0),
	SERVED("GET",    OWN "/usage",       READ_ONLY,     usage_get,               0),
	SERVED("GET",    OWN "/whoami",      READ_ONLY,     keys_whoami,             0),
	SERVED("GET",    OWN "/teams",       ADMINISTRATOR, teams_list,              0),
	SERVED("POST",   OWN "/teams",       ADMINISTRATOR, teams_create,            TAKES_JSON),
	SERVED("PATCH",  OWN "/teams/:team", ADMINISTRATOR, teams_update,            TAKES_JSON),
	SERVED("DELETE", OWN "/teams/:team", ADMINISTRATOR, teams_delete,            0),
	SERVED("GET",    OWN "/keys",        ADMINISTRATOR, keys_list,               0),
	SERVED("POST",   OWN "/keys",        ADMINISTRATOR, keys_create,             TAKES_JSON),
	SERVED("DELETE", OWN "/keys/:key",   ADMINISTRATOR, keys_revoke,             0),
	SERVED("PUT",    OWN "/certificate", ADMINISTRATOR, certificate_set,         TAKES_JSON),
	SERVED("DELETE", OWN "/certificate", ADMINISTRATOR, certificate_reset,       0),
	SERVED("GET",    OWN "/sandboxes/:sandbox/ports/:port", MEMBER, tunnel_open, 0),

	SERVED("POST",   OWN "/sign-in",          NONE,          sign_in_by_key,        TAKES_JSON | SIGNS_IN),
	SERVED("GET",    OWN "/sign-in",          READ_ONLY,     sign_in_get,           FAST),
	SERVED("PATCH",  OWN "/sign-in",          READ_ONLY,     sign_in_switch,        TAKES_JSON),
	SERVED("DELETE", OWN "/sign-in",          READ_ONLY,     sign_in_end,           FAST),
	SERVED("GET",    OWN "/sign-in/methods",  NONE,          provider_flow_methods, 0),
	SERVED("POST",   OWN "/sign-in/begin",    NONE,          provider_flow_begin,   TAKES_JSON | SIGNS_IN),
	SERVED("POST",   OWN "/sign-in/finish",   NONE,          provider_flow_finish,  TAKES_JSON | SIGNS_IN),
	SERVED("GET",    OWN "/sign-in/provider", ADMINISTRATOR, provider_get,          0),
	SERVED("PUT",    OWN "/sign-in/provider", ADMINISTRATOR, provider_set,          TAKES_JSON),
	SERVED("DELETE", OWN "/sign-in/provider", ADMINISTRATOR, provider_remove,       0),

	SERVED("GET",    OWN "/update",        ADMINISTRATOR, updates_get,           0),
	SERVED("PUT",    OWN "/update/bundle", ADMINISTRATOR, updates_upload,        0),
	SERVED("POST",   OWN "/update/media",  ADMINISTRATOR, updates_read_media,    TAKES_JSON | SLOW),
	SERVED("POST",   OWN "/update/apply",  ADMINISTRATOR, updates_apply,         TAKES_JSON | SLOW),
	SERVED("GET",    OWN "/backup",        ADMINISTRATOR, maintenance_back_up,   LINKED),
	SERVED("POST",   OWN "/restore",       ADMINISTRATOR, maintenance_restore,   0),
	SERVED("GET",    OWN "/support",       ADMINISTRATOR, maintenance_support,   LINKED),
	SERVED("PUT",    OWN "/clock",         ADMINISTRATOR, maintenance_set_clock, TAKES_JSON),
	SERVED("POST",   OWN "/reset",         ADMINISTRATOR, maintenance_reset,     TAKES_JSON | SLOW),

	SERVED("GET",    OWN "/cluster",             ADMINISTRATOR, cluster_get,         0),
	SERVED("POST",   OWN "/cluster",             ADMINISTRATOR, cluster_init,        TAKES_JSON | SLOW),
	SERVED("PATCH",  OWN "/cluster",             ADMINISTRATOR, cluster_set,         TAKES_JSON | SLOW),
	SERVED("POST",   OWN "/cluster/tokens",      ADMINISTRATOR, cluster_invite,      TAKES_JSON),
	SERVED("POST",   OWN "/cluster/redeem",      NONE,          cluster_redeem,      TAKES_JSON),
	SERVED("POST",   OWN "/cluster/join",        ADMINISTRATOR, cluster_join,        TAKES_JSON | SLOW),
	SERVED("POST",   OWN "/cluster/abandon",     ADMINISTRATOR, cluster_abandon,     TAKES_JSON | SLOW),
	SERVED("PATCH",  OWN "/cluster/nodes/:node", ADMINISTRATOR, cluster_change_node, TAKES_JSON),
	SERVED("DELETE", OWN "/cluster/nodes/:node", ADMINISTRATOR, cluster_remove_node, 0),

	SERVED("GET",    "/metrics",               READ_ONLY,     prometheus_get,      BEARER),
	SERVED("GET",    OWN "/sbom",              READ_ONLY,     sbom_get,            LINKED),
	SERVED("GET",    OWN "/audit/:log",        ADMINISTRATOR, audit_list,          0),
	SERVED("GET",    OWN "/audit/:log/export", ADMINISTRATOR, audit_export,        LINKED),
	SERVED("GET",    OWN "/audit/:log/head",   ADMINISTRATOR, audit_head,          0),
	SERVED("GET",    OWN "/syslog",            ADMINISTRATOR, audit_get_syslog,    0),
	SERVED("PUT",    OWN "/syslog",            ADMINISTRATOR, audit_set_syslog,    TAKES_JSON),
	SERVED("DELETE", OWN "/syslog",            ADMINISTRATOR, audit_remove_syslog, 0),

	SERVED("PUT",    "/sandboxes/:sandbox/network",      MEMBER,        network_update, TAKES_JSON | SLOW),
	SERVED("GET",    "/secrets",                         READ_ONLY,     secrets_list,   0),
	SERVED("POST",   "/secrets",                         MEMBER,        secrets_create, TAKES_JSON),
	SERVED("GET",    "/secrets/:secret",                 READ_ONLY,     secrets_get,    0),
	SERVED("POST",   "/secrets/:secret",                 MEMBER,        secrets_update, TAKES_JSON),
	SERVED("DELETE", "/secrets/:secret",                 MEMBER,        secrets_delete, 0),
	SERVED("GET",    OWN "/policy",                      READ_ONLY,     ceiling_get,    0),
	SERVED("PUT",    OWN "/policy",                      ADMINISTRATOR, ceiling_set,    TAKES_JSON),
	SERVED("GET",    OWN "/teams/:team/policy",          ADMINISTRATOR, ceiling_get,    0),
	SERVED("PUT",    OWN "/teams/:team/policy",          ADMINISTRATOR, ceiling_set,    TAKES_JSON),
	SERVED("PUT",    OWN "/sandboxes/:sandbox/mappings", MEMBER,        network_map,    TAKES_JSON | SLOW),
	SERVED("GET",    OWN "/flows",                       READ_ONLY,     flows_list_team, 0),
	SERVED("GET",    OWN "/teams/:team/flows",           ADMINISTRATOR, flows_list_team, 0),
	SERVED("GET",    OWN "/sandboxes/:sandbox/flows",    READ_ONLY,     flows_list,     0),
	SERVED("GET",    OWN "/sandboxes/:sandbox/explain",  READ_ONLY,     flows_explain,  0),

	SERVED("GET",    "/volumes",                    READ_ONLY, volumes_list,            0),
	SERVED("POST",   "/volumes",                    MEMBER,    volumes_create,          TAKES_JSON),
	SERVED("GET",    "/volumes/:volume",            READ_ONLY, volumes_get,             0),
	SERVED("DELETE", "/volumes/:volume",            MEMBER,    volumes_delete,          0),
	/* These take the volume's token in place of a key, and the supervisor checks it. */
	SERVED("GET",    "/volumecontent/:volume/file", NONE,      volume_content_read,     0),
	SERVED("PUT",    "/volumecontent/:volume/file", NONE,      volume_content_write,    0),
	SERVED("GET",    "/volumecontent/:volume/dir",  NONE,      volume_content_list,     0),
	SERVED("POST",   "/volumecontent/:volume/dir",  NONE,      volume_content_make_dir, 0),
	SERVED("GET",    "/volumecontent/:volume/path", NONE,      volume_content_stat,     0),
	SERVED("PATCH",  "/volumecontent/:volume/path", NONE,      volume_content_update,   TAKES_JSON),
	SERVED("DELETE", "/volumecontent/:volume/path", NONE,      volume_content_remove,   0),

	SERVED("GET", "/",         NONE, console_redirect, 0),
	SERVED("GET", "/console*", NONE, console_serve,    0),

	/* Each of its tools comes back through this table, with the same key. */
	SERVED("POST",   "/mcp", READ_ONLY, mcp_serve, MCP | BEARER),

	UNBUILT("/sandboxes/:sandbox/paused-retention", "retention of paused sandboxes"),
	UNBUILT("/templates*",                          "such call on templates"),
	UNBUILT("/v2/templates*",                       "such call on templates"),
	UNBUILT("/v3/templates*",                       "such call on templates"),
	UNBUILT("/teams*",                              "logins: set E2B_API_KEY instead"),
};
/* clang-format on */

static const char *target_of(const struct request *req)
{
	return (const char *)req->target.data;
}

/* How much of the target to quote in an error. Never the query, which may hold a secret. */
static int path_len(const struct request *req)
{
	return (int)MIN(strcspn(target_of(req), "?"), 128);
}

static bool takes_method(const struct route *route, const char *method)
{
	return strcmp(route->method, "*") == 0 ||
	       strcmp(route->method, strcmp(method, "HEAD") == 0 ? "GET" : method) == 0;
}

static const struct route *find(const char *method, const char *target, struct url_params *params)
{
	for (size_t i = 0; i < ARRAY_LEN(routes); i++)
		if (takes_method(&routes[i], method) &&
		    url_match(routes[i].pattern, target, params))
			return &routes[i];
	return NULL;
}

static int refuse_unknown(struct request *req, struct error *err)
{
	static const char *const methods[] = { "GET", "POST", "PUT", "PATCH", "DELETE" };
	AUTO_BUF struct buf allowed = { 0 };
	struct url_params params;

	for (size_t i = 0; i < ARRAY_LEN(methods); i++)
		if (find(methods[i], target_of(req), &params))
			buf_printf(&allowed, "%s%s", allowed.len ? ", " : "", methods[i]);
	if (!allowed.len)
		return fail(err, ERR_NOT_FOUND, "there is no route %s %.*s", req->method,
			    path_len(req), target_of(req));
	reply_header(req, "allow", bytes_as_text(&allowed));
	return fail_status(req, 405, err, ERR_INVALID, "%.*s does not take %s, only %s",
			   path_len(req), target_of(req), req->method, bytes_as_text(&allowed));
}

static int read_target(struct request *req, const struct url_params *params, struct error *err)
{
	const char *query = strchr(target_of(req), '?');

	for (size_t i = 0; i < URL_PARAMS_MAX && params->part[i].at; i++) {
		req->params[i] = url_decode(params->part[i].at, params->part[i].len, false, err);
		if (!req->params[i])
			return -1;
	}
	return query ? url_parse_query(query + 1, &req->query, err) : 0;
}

static int run_handler(struct request *req, UNUSED struct error *err)
{
	request_set_deadline(req,
			     req->route->flags & SLOW ? CAPTURE_TIMEOUT_MS : CONTROL_TIMEOUT_MS);
	req->step = req->route->handle;
	return 0;
}

static int receive_json(struct request *req, struct error *err)
{
	int result = request_collect_all(req, JSON_BODY_MAX, err);

	if (result <= 0)
		return result;
	req->json = field_parse(req->collected.data, req->collected.len, err);
	request_drop_collected(req);
	return req->json ? run_handler(req, err) : -1;
}

static int admit(struct request *req, struct error *err)
{
	if (strstr(req->route->pattern, ":sandbox") &&
	    request_set_sandbox(req, req->params[0], err) < 0)
		return -1;
	if (!(req->route->flags & TAKES_JSON))
		return run_handler(req, err);
	request_set_receive_deadline(req);
	req->step = receive_json;
	return 0;
}

static int on_caller(struct request *req, const struct answer *answer, struct error *err)
{
	enum role role = answer->reply.key.role, needs = req->route->needs;

	if (role < needs)
		return fail(err, ERR_FORBIDDEN, "this needs %s key, and this one's role is %s",
			    needs == ROLE_MEMBER ? "a member's" : "an administrator's",
			    role_name(role));
	req->role = role;
	return admit(req, err);
}

static int take_bearer(struct request *req, struct error *err)
{
	const char *token = text_after(pairs_text(&req->headers, "authorization"), "Bearer ");
	AUTO_FREE char *key = token ? xstrdup(token + strspn(token, " ")) : NULL;

	if (pairs_get(&req->headers, "x-api-key") || (!key && credential_is_sign_in(req)))
		return 0;
	if (!key) {
		reply_header(req, "www-authenticate", "Bearer");
		return fail(err, ERR_UNAUTHENTICATED,
			    "the API key is missing: send it as a Bearer token, or in X-API-Key");
	}
	pairs_add(&req->headers, "x-api-key", key);
	return 0;
}

static int authorize(struct request *req, struct error *err)
{
	struct control_request whoami = request_message(req, OP_WHOAMI);

	if ((req->route->flags & SIGNS_IN || credential_is_sign_in(req)) &&
	    credential_screen(req, err) < 0)
		return -1;
	if (req->route->needs == ROLE_NONE)
		return admit(req, err);
	if (!*whoami.key)
		return credential_refuse_missing(req, err);
	if (req->route->flags & FAST)
		return admit(req, err);
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_ask(req, &whoami, NULL, on_caller);
}

int route_request(struct request *req, struct error *err)
{
	struct url_params params;

	req->step = NULL;
	if (sandbox_route_claims(req))
		return sandbox_route(req, err);
	if (admission_pace(req->peer, clock_ns(CLOCK_MONOTONIC), err) < 0)
		return -1;
	req->route = find(req->method, target_of(req), &params);
	if (!req->route)
		return refuse_unknown(req, err);
	if (req->route->missing)
		return fail(err, ERR_UNSUPPORTED, "%s %.*s: this version of Redoubt has no %s",
			    req->method, path_len(req), target_of(req), req->route->missing);
	if ((req->route->flags & MCP && mcp_screen(req, err) < 0) ||
	    (req->route->flags & BEARER && take_bearer(req, err) < 0))
		return -1;
	if (read_target(req, &params, err) < 0)
		return -1;
	if (req->route->flags & LINKED)
		credential_take_from_query(req);
	return authorize(req, err);
}
