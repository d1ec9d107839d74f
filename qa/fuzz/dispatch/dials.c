/*
 * dials.c - stands in for socket() and connect(), and for what the uplink knows.
 */
#include "lib/test.h"

#include <fnmatch.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/target.h"
#include "common/wire.h"
#include "dials.h"
#include "uplink.h"

#define OWN_ADDRESS 0xc0000201U /* 192.0.2.1 */
#define RESOLVER_ADDRESS 0xc0000235U
#define HTTPS_PORT 443

static struct buf patterns, addresses, ports;

void dials_allow(const char *pattern)
{
	const char *colon = strchrnul(pattern, ':');
	AUTO_FREE char *host = xmemdup(pattern, (size_t)(colon - pattern));
	uint32_t address;

	buf_text(&patterns, host);
	buf_u32(&ports, *colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : HTTPS_PORT);
	if (policy_parse_address(host, &address))
		buf_u32(&addresses, address);
}

void dials_note_lookup(const char *name)
{
	for (struct reader r = buf_reader(&patterns); r.left;)
		if (fnmatch(reader_text(&r), name, FNM_CASEFOLD) == 0)
			return;
	fail_with_error("a host that is allowed", name);
}

void dials_note_addresses(const uint32_t *list, size_t count)
{
	buf_add(&addresses, list, count * sizeof(*list));
}

void dials_reset(void)
{
	buf_free(&patterns);
	buf_free(&addresses);
	buf_free(&ports);
}

WRAP(const struct resolvers *, uplink_resolvers, UNUSED size_t leg)
{
	static const struct resolvers one = { 1, { RESOLVER_ADDRESS } };

	return &one;
}

WRAP(bool, uplink_is_own_address, uint32_t address)
{
	return address == OWN_ADDRESS;
}

WRAP(int, socket, UNUSED int domain, int type, UNUSED int protocol)
{
	AUTO_FD int far_end = -1;

	return wire_open(type, &far_end);
}

static bool has(const struct buf *numbers, uint32_t number)
{
	for (struct reader r = buf_reader(numbers); r.left;)
		if (reader_u32(&r) == number)
			return true;
	return false;
}

/* As docs/registries.md has it, and not by the supervisor's own table. */
static bool is_closed(uint32_t address)
{
	const uint32_t first = address >> 24;

	return address == OWN_ADDRESS || first == 0 || first == 127 || first >= 224 ||
	       address >> 16 == (169 << 8 | 254);
}

WRAP(int, connect, UNUSED int fd, const struct sockaddr_in *to, UNUSED socklen_t len)
{
	const uint32_t address = ntohl(to->sin_addr.s_addr);

	if (address == RESOLVER_ADDRESS && ntohs(to->sin_port) == 53)
		return 0;
	assert_true(has(&ports, ntohs(to->sin_port)));
	assert_true(has(&addresses, address));
	assert_false(is_closed(address));
	return 0;
}
