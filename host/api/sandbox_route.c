/*
 * sandbox_route.c - finds the sandbox and the port that a request is for.
 * Trusts: nothing in a request.
 */
#include "sandbox_route.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "envd/envd.h"
#include "identity.h"
#include "lib/clock.h"
#include "port_proxy.h"
#include "reply.h"
#include "text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The first label of <port>-<id>.<domain>. */
struct label {
	size_t port_len, id_len;
};

static bool is_our_domain(const char *name)
{
	const char *domain = identity_get()->domain;
	size_t len = strcspn(domain, ":");

	return len && strcspn(name, ":") == len && strncasecmp(name, domain, len) == 0;
}

/* Clients may use a domain that we were not told of. There, only a whole id marks a sandbox. */
static bool parse_host(const char *host, struct label *label)
{
	const char *rest;

	label->port_len = strspn(host, DIGITS);
	if (!label->port_len || host[label->port_len] != '-')
		return false;
	label->id_len = strspn(host + label->port_len + 1, DIGITS LETTERS);
	rest = host + label->port_len + 1 + label->id_len;
	return *rest == '.' && (label->id_len == SANDBOX_ID_SIZE - 1 || is_our_domain(rest + 1));
}

/* A browser asks before it sends the routing headers, and so without them. */
static bool asks_to_route(const struct request *req)
{
	return strcmp(req->method, "OPTIONS") == 0 &&
	       pairs_has_word(&req->headers, "access-control-request-headers", "e2b-sandbox-id");
}

/* Older Python SDKs put envd's routing headers on `connect`, which is the control plane's. */
static bool has_routing_headers(const struct request *req)
{
	const char *port = pairs_get(&req->headers, "e2b-sandbox-port");
	struct url_params unused;
	uint64_t number;

	if (port && text_to_number(port, strlen(port), UINT16_MAX, &number) && number == ENVD_PORT)
		return !url_match("/sandboxes/:sandbox/connect", (const char *)req->target.data,
				  &unused);
	return port || pairs_get(&req->headers, "e2b-sandbox-id");
}

bool sandbox_route_claims(const struct request *req)
{
	struct label label;

	return parse_host(pairs_text(&req->headers, "host"), &label) || has_routing_headers(req) ||
	       asks_to_route(req) || envd_owns_path((const char *)req->target.data);
}

static int set_port(struct request *req, const char *text, size_t len, struct error *err)
{
	uint64_t port;

	if (!text_to_number(text, len, UINT16_MAX, &port) || port == 0)
		return fail(err, ERR_INVALID, "the sandbox's port must be a number from 1 to %d",
			    UINT16_MAX);
	req->port = (uint16_t)port;
	return 0;
}

static int set_sandbox(struct request *req, const char *id, struct error *err)
{
	if (request_set_sandbox(req, id, err) == 0)
		return 0;
	err->kind = ERR_UNAVAILABLE;
	return -1;
}

static int read_host(struct request *req, const char *host, struct label label, struct error *err)
{
	AUTO_FREE char *id = xmemdup(host + label.port_len + 1, label.id_len);

	for (char *at = id; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	req->own_origin = true;
	return set_port(req, host, label.port_len, err) < 0 ? -1 : set_sandbox(req, id, err);
}

static int read_routing_headers(struct request *req, struct error *err)
{
	const char *id = pairs_get(&req->headers, "e2b-sandbox-id");
	const char *port = pairs_get(&req->headers, "e2b-sandbox-port");

	req->port = ENVD_PORT;
	if (port && set_port(req, port, strlen(port), err) < 0)
		return -1;
	if (!id && req->port != ENVD_PORT)
		return fail(err, ERR_INVALID, "E2b-Sandbox-Port needs E2b-Sandbox-Id with it");
	return id ? set_sandbox(req, id, err) : 0;
}

int sandbox_route(struct request *req, struct error *err)
{
	const char *host = pairs_text(&req->headers, "host");
	struct label label;

	req->dialect = DIALECT_SANDBOX;
	if (admission_pace(req->peer, clock_ns(CLOCK_MONOTONIC), err) < 0)
		return -1;
	/* The Host wins, so that a page cannot bring another sandbox's bytes onto its origin. */
	if ((parse_host(host, &label) ? read_host(req, host, label, err)
				      : read_routing_headers(req, err)) < 0)
		return -1;
	return req->port == ENVD_PORT ? envd_route(req, err) : port_proxy_open(req, err);
}
