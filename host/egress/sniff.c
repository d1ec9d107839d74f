/*
 * sniff.c - reads a TLS server name or a Host header, and consumes nothing.
 */
#include "sniff.h"

#include "http.h"
#include "tls.h"

static enum sniff_protocol sniff_tls(const struct buf *bytes, char name[ADDRESS_NAME_SIZE])
{
	struct tls_hello hello;
	int result = tls_read_hello(bytes, &hello);

	if (result <= 0)
		return result ? SNIFF_OTHER : SNIFF_MORE;
	address_clean_name(hello.name, name);
	return SNIFF_TLS;
}

static enum sniff_protocol sniff_http(const struct buf *bytes, char name[ADDRESS_NAME_SIZE])
{
	AUTO_HTTP struct http request = { 0 };
	struct error err;
	const char *host;
	uint16_t port;

	http_begin(&request, HTTP_REQUEST);
	if (http_read(&request, bytes, &err) < 0)
		return SNIFF_OTHER;
	if (!request.has_head)
		return SNIFF_MORE;
	if ((host = http_single(&request, "host")))
		address_clean_authority(host, name, &port);
	return SNIFF_HTTP;
}

enum sniff_protocol sniff(const struct buf *bytes, char name[ADDRESS_NAME_SIZE])
{
	*name = '\0';
	if (!bytes->len)
		return SNIFF_MORE;
	return bytes->data[0] == SSL3_RT_HANDSHAKE ? sniff_tls(bytes, name)
						   : sniff_http(bytes, name);
}
