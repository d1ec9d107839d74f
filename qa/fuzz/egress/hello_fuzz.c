/*
 * hello_fuzz.c - the host that a guest names in its TLS hello, or in a Host header. It is a clean
 * name, and bytes that come later never change it.
 *
 *   b  bytes   more of the connection
 *   H  bytes   a hello with these extensions, and with all else as it should be
 *   N  bytes   one with this for the body of its server name
 */
#include "lib/test.h"

#include "common/target.h"
#include "lib/policy.h"
#include "sniff.h"
#include "tls.h"

static struct buf sent;
static enum sniff_protocol found;
static char found_name[ADDRESS_NAME_SIZE];

static void add_length(size_t len)
{
	buf_u16(&sent, __builtin_bswap16((uint16_t)len));
}

static void add_hello(struct reader extensions, bool is_name)
{
	/* The version, the random bytes, no session, one cipher, and no compression. */
	static const uint8_t fixed[] = { 3, 3, [34] = 0, 0, 2, 0x13, 1, 1, 0 };
	const size_t extensions_len = extensions.left + (is_name ? 4 : 0);
	const size_t len = sizeof(fixed) + 2 + extensions_len;

	buf_add(&sent, "\x16\3\1", 3);
	add_length(4 + len);
	buf_add(&sent, "\1\0", 2);
	add_length(len);
	buf_add(&sent, fixed, sizeof(fixed));
	add_length(extensions_len);
	if (is_name) {
		add_length(TLSEXT_TYPE_server_name);
		add_length(extensions.left);
	}
	buf_add(&sent, extensions.at, extensions.left);
}

static void step(uint8_t op, struct reader args)
{
	char name[ADDRESS_NAME_SIZE];
	enum sniff_protocol protocol;

	if (op == 'H' || op == 'N')
		add_hello(args, op == 'N');
	else
		buf_add(&sent, args.at, args.left);
	protocol = sniff(&sent, name);
	assert_true(!*name || policy_is_name(name));
	assert_true(!*name || protocol == SNIFF_TLS || protocol == SNIFF_HTTP);
	if (found == SNIFF_TLS || found == SNIFF_HTTP) {
		assert_int_equal(protocol, found);
		assert_string_equal(name, found_name);
	}
	found = protocol;
	TEXT_COPY(found_name, name);
}

static void setup(void)
{
	assert_ok(tls_configure("", "", "", &err));
}

static void end(void)
{
	buf_free(&sent);
	found = SNIFF_MORE;
}

const struct target target = { setup, .step = step, .end = end };
