/*
 * port_headers.c - keeps credentials from guests, and guests from acting for the API's origin.
 * Trusts: that the HTTP parsers let no line break into a name or a value.
 */
#include "port_headers.h"

#include <strings.h>

#include "bytes.h"
#include "credential.h"
#include "reply.h"
#include "text.h"

#define PORT_MARK "${PORT}"

static const char *const of_one_hop[] = {
	"connection",	       "content-length",   "keep-alive", "proxy-authenticate",
	"proxy-authorization", "proxy-connection", "te",	 "trailer",
	"transfer-encoding",   "upgrade",	   NULL,
};

/* These are for us, or are written anew. */
static const char *const never_to_guest[] = {
	"cookie", "e2b-sandbox-id", "e2b-sandbox-port", "e2b-traffic-access-token",
	"expect", "host",	    CREDENTIAL_PROOF,	NULL,
};

/* These would act on the whole origin, outlast the reply, or undo reply_as_attachment(). */
static const char *const never_for_api_origin[] = {
	"alt-svc",
	"cache-control",
	"clear-site-data",
	"content-disposition",
	"content-security-policy",
	"content-security-policy-report-only",
	"nel",
	"refresh",
	"report-to",
	"reporting-endpoints",
	"service-worker-allowed",
	"set-cookie",
	"set-cookie2",
	"strict-transport-security",
	"x-content-type-options",
	NULL,
};

static bool is_for_one_hop(const struct pairs *headers, const char *name)
{
	return text_is_among(name, of_one_hop) || pairs_has_word(headers, "connection", name);
}

/* On a sandbox's own origin, headers with these names are its application's. */
static bool is_our_credential(const struct request *req, struct pair header)
{
	return !req->own_origin &&
	       (strcasecmp(header.name, "x-access-token") == 0 ||
		(strcasecmp(header.name, "x-api-key") == 0 && text_after(header.value, "e2b_")));
}

static void write_header(struct buf *out, const char *name, const char *value)
{
	bytes_add_text(out, name);
	bytes_add_text(out, ": ");
	bytes_add_text(out, value);
	bytes_add_text(out, "\r\n");
}

static void write_masked_host(struct buf *out, const char *mask, uint16_t port)
{
	const char *mark;

	bytes_add_text(out, "Host: ");
	for (; (mark = strstr(mask, PORT_MARK)); mask = mark + strlen(PORT_MARK))
		buf_printf(out, "%.*s%u", (int)(mark - mask), mask, port);
	buf_printf(out, "%s\r\n", mask);
}

/* HTTP/2 may split them; HTTP/1.1 takes one line. */
static void write_cookies(const struct request *req, struct buf *out)
{
	AUTO_BUF struct buf all = { 0 };

	credential_add_other_cookies(req, &all);
	if (all.len)
		write_header(out, "Cookie", bytes_as_text(&all));
}

void port_headers_write_request(const struct request *req, const char *mask_host, struct buf *out)
{
	const struct pairs *headers = &req->headers;
	const char *host = pairs_text(headers, "host");

	buf_printf(out, "%s %s HTTP/1.1\r\n", req->method, (const char *)req->target.data);
	if (*mask_host)
		write_masked_host(out, mask_host, req->port);
	else
		write_header(out, "Host", host);
	PAIRS_EACH(header, headers)
		if (!is_for_one_hop(headers, header.name) &&
		    !text_is_among(header.name, never_to_guest) && !is_our_credential(req, header))
			write_header(out, header.name, header.value);
	if (req->own_origin)
		write_cookies(req, out);
	if (*mask_host && !pairs_get(headers, "x-forwarded-host"))
		write_header(out, "X-Forwarded-Host", host);
	if (!pairs_get(headers, "x-forwarded-proto"))
		write_header(out, "X-Forwarded-Proto", req->secure ? "https" : "http");
	if (req->upgrade)
		write_header(out, "Upgrade", pairs_text(headers, "upgrade"));
	write_header(out, "Connection", req->upgrade ? "Upgrade" : "close");
}

/* A browser dials the hosts in any Link, whatever the page's policy. Programs may need the header.
 */
static bool suits_api_origin(const struct request *req, const char *name)
{
	return !text_is_among(name, never_for_api_origin) &&
	       (strcasecmp(name, "link") != 0 || !pairs_get(&req->headers, "sec-fetch-site"));
}

void port_headers_pass_reply(struct request *req, const struct pairs *from_guest)
{
	PAIRS_EACH(header, from_guest)
		if (!is_for_one_hop(from_guest, header.name) &&
		    (req->own_origin || suits_api_origin(req, header.name)))
			reply_header(req, header.name, header.value);
	if (req->own_origin)
		return;
	/* A cache would keep it under a URL of the API, without the headers that routed it. */
	reply_header(req, "cache-control", "no-store");
	reply_as_attachment(req);
}
