/*
 * upstream.c - the client's side of RFC 9110's CONNECT, and of RFCs 1928 and 1929.
 * Trusts: nothing that the proxy sends.
 */
#include "upstream.h"

#include <openssl/evp.h>
#include <string.h>

enum { SOCKS_VERSION = 5, SOCKS_LOGIN_VERSION = 1, SOCKS_CONNECT = 1 };
enum { SOCKS_ANONYMOUS = 0, SOCKS_PASSWORD = 2 };
enum { SOCKS_IPV4 = 1, SOCKS_NAME = 3, SOCKS_IPV6 = 4 };

static void ask_http(const struct policy_proxy *proxy, const struct destination *to,
		     struct buf *out)
{
	char address[POLICY_ADDRESS_SIZE];
	const char *host = *to->name ? to->name : address;

	policy_format_address(to->address, address);
	buf_printf(out, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n", host, to->port, host,
		   to->port);
	if (*proxy->user) {
		AUTO_FREE char *pair = xasprintf("%s:%s", proxy->user, proxy->password);
		AUTO_FREE char *encoded = xcalloc(2 * strlen(pair) + 8, 1);

		EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)pair, (int)strlen(pair));
		buf_printf(out, "Proxy-Authorization: Basic %s\r\n", encoded);
	}
	buf_printf(out, "\r\n");
}

static int step_http(struct upstream *upstream, const struct policy_proxy *proxy,
		     const struct destination *to, struct stream *stream, struct error *err)
{
	struct http *reply = &upstream->reply;
	ssize_t len;

	if (upstream->stage == UPSTREAM_NEW) {
		ask_http(proxy, to, &stream->out);
		http_begin(reply, HTTP_RESPONSE);
		upstream->stage = UPSTREAM_ASKED;
	}
	len = http_read(reply, &stream->in, err);
	if (len < 0)
		return -1;
	stream_consume(stream, (size_t)len);
	if (reply->has_head && reply->parser.status_code / 100 != 2)
		return fail(err, ERR_UNAVAILABLE, "it answered %u", reply->parser.status_code);
	return reply->has_head;
}

static void add_counted(struct buf *out, const char *text)
{
	uint8_t len = (uint8_t)MIN(strlen(text), UINT8_MAX);

	buf_u8(out, len);
	buf_add(out, text, len);
}

static void ask_socks(struct upstream *upstream, const struct destination *to, struct buf *out)
{
	const uint8_t head[] = { SOCKS_VERSION, SOCKS_CONNECT, 0,
				 *to->name ? SOCKS_NAME : SOCKS_IPV4 };
	const struct sockaddr_in wire = address_of(to->address, to->port);

	buf_add(out, head, sizeof(head));
	if (*to->name)
		add_counted(out, to->name);
	else
		buf_add(out, &wire.sin_addr, sizeof(wire.sin_addr));
	buf_add(out, &wire.sin_port, sizeof(wire.sin_port));
	upstream->stage = UPSTREAM_ASKED;
}

static int read_socks_verdict(struct stream *stream, uint8_t code, struct reader rest,
			      struct error *err)
{
	static const char *const causes[] = {
		[1] = "it failed",
		[2] = "its rules forbid the connection",
		[3] = "it cannot reach the network",
		[4] = "it cannot reach the host",
		[5] = "the server refused the connection",
		[6] = "it timed out",
	};
	uint8_t type;

	if (code)
		return fail(err, ERR_UNAVAILABLE, "%s",
			    causes[code < ARRAY_LEN(causes) ? code : 1]);
	reader_u8(&rest);
	type = reader_u8(&rest);
	reader_take(&rest, type == SOCKS_NAME	? reader_u8(&rest)
			   : type == SOCKS_IPV6 ? sizeof(struct in6_addr)
						: sizeof(struct in_addr));
	reader_u16(&rest);
	if (rest.bad)
		return 0;
	stream_consume(stream, stream->in.len - rest.left);
	return 1;
}

static int step_socks(struct upstream *upstream, const struct policy_proxy *proxy,
		      const struct destination *to, struct stream *stream, struct error *err)
{
	struct reader in = buf_reader(&stream->in);
	uint8_t version = reader_u8(&in), code = reader_u8(&in);

	if (upstream->stage == UPSTREAM_NEW) {
		const uint8_t offer[] = { SOCKS_VERSION, *proxy->user ? 2 : 1, SOCKS_ANONYMOUS,
					  SOCKS_PASSWORD };

		buf_add(&stream->out, offer, 2U + offer[1]);
		upstream->stage = UPSTREAM_GREETED;
	}
	if (in.bad)
		return 0;
	if (upstream->stage != UPSTREAM_LOGGING_IN && version != SOCKS_VERSION)
		return fail(err, ERR_UNAVAILABLE, "it does not speak SOCKS5");
	if (upstream->stage == UPSTREAM_ASKED)
		return read_socks_verdict(stream, code, in, err);
	stream_consume(stream, stream->in.len - in.left);
	if (code == 0) {
		ask_socks(upstream, to, &stream->out);
		return 0;
	}
	if (upstream->stage == UPSTREAM_LOGGING_IN)
		return fail(err, ERR_UNAVAILABLE, "it refused the user name and password");
	if (code != SOCKS_PASSWORD || !*proxy->user)
		return fail(err, ERR_UNAVAILABLE, "it wants a login that was not given");
	buf_u8(&stream->out, SOCKS_LOGIN_VERSION);
	add_counted(&stream->out, proxy->user);
	add_counted(&stream->out, proxy->password);
	upstream->stage = UPSTREAM_LOGGING_IN;
	return 0;
}

int upstream_step(struct upstream *upstream, const struct policy_proxy *proxy,
		  const struct destination *to, struct stream *stream, struct error *err)
{
	int result = proxy->kind == POLICY_PROXY_HTTP
			     ? step_http(upstream, proxy, to, stream, err)
			     : step_socks(upstream, proxy, to, stream, err);

	if (result == 0 && stream->ended)
		return fail(err, ERR_UNAVAILABLE, "%s",
			    *stream->fault ? stream->fault : "it closed the connection");
	return result;
}

void upstream_free(struct upstream *upstream)
{
	http_free(&upstream->reply);
}
