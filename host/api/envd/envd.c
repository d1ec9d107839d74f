/*
 * envd.c - envd's routes, and who may use each.
 * Trusts: nothing in a request.
 */
#include "envd.h"

#include <string.h>

#include "bytes.h"
#include "download.h"
#include "envd_filesystem.h"
#include "envd_process.h"
#include "envd_status.h"
#include "lib/workspace_protocol.h"
#include "reply.h"
#include "rpc.h"
#include "sandbox_access.h"
#include "text.h"
#include "upload.h"
#include "workspace.h"

#define PROCESS "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"

/* The kind of a route says how it is authorized, and how its body and its user are read. */
enum kind { OPEN, PLAIN, SIGNABLE, UNARY, SERVER_STREAM, CLIENT_STREAM };

static const struct envd_route {
	const char *method, *path;
	enum kind kind;
	step_fn *handle;
} routes[] = {
	{ "POST", PROCESS "Start", SERVER_STREAM, envd_process_start },
	{ "POST", PROCESS "Connect", SERVER_STREAM, envd_process_connect },
	{ "POST", PROCESS "List", UNARY, envd_process_list },
	{ "POST", PROCESS "SendInput", UNARY, envd_process_send_input },
	{ "POST", PROCESS "StreamInput", CLIENT_STREAM, envd_process_stream_input },
	{ "POST", PROCESS "CloseStdin", UNARY, envd_process_close_stdin },
	{ "POST", PROCESS "SendSignal", UNARY, envd_process_send_signal },
	{ "POST", PROCESS "Update", UNARY, envd_process_update },
	{ "GET", "/files", SIGNABLE, download_begin },
	{ "HEAD", "/files", SIGNABLE, download_begin },
	{ "POST", "/files", SIGNABLE, upload_begin },
	{ "GET", WORKSPACE_ROUTE, SIGNABLE, workspace_begin },
	{ "POST", FILESYSTEM "Stat", UNARY, envd_filesystem_stat },
	{ "POST", FILESYSTEM "MakeDir", UNARY, envd_filesystem_make_dir },
	{ "POST", FILESYSTEM "Move", UNARY, envd_filesystem_move },
	{ "POST", FILESYSTEM "Remove", UNARY, envd_filesystem_remove },
	{ "POST", FILESYSTEM "ListDir", UNARY, envd_filesystem_list_dir },
	{ "POST", FILESYSTEM "WatchDir", SERVER_STREAM, envd_filesystem_watch_dir },
	{ "POST", FILESYSTEM "CreateWatcher", UNARY, envd_filesystem_create_watcher },
	{ "POST", FILESYSTEM "GetWatcherEvents", UNARY, envd_filesystem_get_watcher_events },
	{ "POST", FILESYSTEM "RemoveWatcher", UNARY, envd_filesystem_remove_watcher },
	{ "GET", "/health", OPEN, envd_status_health },
	{ "GET", "/metrics", PLAIN, envd_status_metrics },
	{ "GET", "/envs", PLAIN, envd_status_envs },
};

static bool matches(const char *pattern, const char *target)
{
	struct url_params unused;

	return url_match(pattern, target, &unused);
}

static bool is_rpc(const char *target)
{
	return matches("/process.Process*", target) || matches("/filesystem.Filesystem*", target);
}

bool envd_owns_path(const char *target)
{
	return is_rpc(target) || matches("/files*", target);
}

static const struct envd_route *find_route(const struct request *req)
{
	for (size_t i = 0; i < ARRAY_LEN(routes); i++)
		if (matches(routes[i].path, (const char *)req->target.data) &&
		    strcmp(routes[i].method, req->method) == 0)
			return &routes[i];
	return NULL;
}

static int fail_no_route(struct request *req, struct error *err)
{
	const char *target = (const char *)req->target.data;
	int len = (int)MIN(strcspn(target, "?"), 128);
	AUTO_BUF struct buf allowed = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(routes); i++)
		if (matches(routes[i].path, target))
			buf_printf(&allowed, "%s%s", allowed.len ? ", " : "", routes[i].method);
	if (allowed.len) {
		reply_header(req, "allow", bytes_as_text(&allowed));
		return fail_status(req, 405, err, ERR_INVALID, "%.*s does not take %s", len, target,
				   req->method);
	}
	if (envd_owns_path(target))
		return fail(err, ERR_UNSUPPORTED, "%.*s is not supported", len, target);
	return fail(err, ERR_NOT_FOUND, "a sandbox has no route %s %.*s", req->method, len, target);
}

/* Any page may call: the right to a sandbox is a token that it must send, never a cookie. */
static int answer_preflight(struct request *req)
{
	const char *headers = pairs_get(&req->headers, "access-control-request-headers");

	reply_header(req, "access-control-allow-methods", "GET, HEAD, POST");
	if (headers)
		reply_header(req, "access-control-allow-headers", headers);
	reply_header(req, "access-control-max-age", "7200");
	reply_begin(req, 204, NULL);
	return reply_end(req);
}

static int run_unary(struct request *req, struct error *err)
{
	return rpc_begin_unary(req, find_route(req)->handle, err);
}

static int run_server_stream(struct request *req, struct error *err)
{
	return rpc_begin_server_stream(req, find_route(req)->handle, err);
}

static int run_client_stream(struct request *req, struct error *err)
{
	return rpc_begin_client_stream(req, find_route(req)->handle, err);
}

static int authorize_file(struct request *req, struct error *err)
{
	const char *query = strchr((const char *)req->target.data, '?');

	if (query && url_parse_query(query + 1, &req->query, err) < 0)
		return -1;
	req->user = xstrdup(pairs_text(&req->query, "username"));
	if (*pairs_text(&req->headers, "x-access-token"))
		return sandbox_access_by_token(req, err);
	if (!pairs_get(&req->query, "signature"))
		return fail(err, ERR_UNAUTHENTICATED,
			    "the sandbox's access token is missing, and the URL has no signature");
	return sandbox_access_by_signature(req, err);
}

int envd_route(struct request *req, struct error *err)
{
	static step_fn *const runners[] = {
		[UNARY] = run_unary,
		[SERVER_STREAM] = run_server_stream,
		[CLIENT_STREAM] = run_client_stream,
	};
	const struct envd_route *route = find_route(req);

	if (pairs_get(&req->headers, "origin")) {
		reply_header(req, "access-control-allow-origin", "*");
		reply_header(req, "access-control-expose-headers", "*");
	}
	if (strcmp(req->method, "OPTIONS") == 0)
		return answer_preflight(req);
	/* A stream, too, is refused by its status until it has been let in. */
	if (is_rpc((const char *)req->target.data))
		req->dialect = DIALECT_RPC_UNARY;
	if (!route)
		return fail_no_route(req, err);
	req->handler = runners[route->kind] ? runners[route->kind] : route->handle;
	if (route->kind == OPEN)
		return sandbox_access_probe(req, err);
	return route->kind == SIGNABLE ? authorize_file(req, err)
				       : sandbox_access_by_token(req, err);
}
