/*
 * address.c - the one form of a name that rules, lookups and certificates all see.
 */
#include "address.h"

#include <ctype.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "bpf/layout.h"
#include "lib/policy.h"

static bool clean(const char *text, size_t len, char name[ADDRESS_NAME_SIZE])
{
	len -= len && text[len - 1] == '.';
	if (len >= ADDRESS_NAME_SIZE)
		len = 0;
	for (size_t i = 0; i < len; i++)
		name[i] = (char)tolower((unsigned char)text[i]);
	name[len] = '\0';
	if (!policy_is_name(name))
		*name = '\0';
	return *name;
}

bool address_clean_name(const char *text, char name[ADDRESS_NAME_SIZE])
{
	return clean(text, strlen(text), name);
}

bool address_clean_authority(const char *text, char name[ADDRESS_NAME_SIZE], uint16_t *port)
{
	size_t len = strcspn(text, ":");
	const char *digits = text + len + (text[len] == ':');
	unsigned long number = strtoul(digits, NULL, 10);
	bool sound = !digits[strspn(digits, "0123456789")] && number <= UINT16_MAX;

	*port = (uint16_t)number;
	return clean(text, sound ? len : 0, name);
}

struct sockaddr_in address_of(uint32_t address, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = { htonl(address) } };
}

int address_connect(int type, uint32_t address, uint16_t port, struct error *err)
{
	AUTO_FD int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const struct sockaddr_in to = address_of(address, port);
	char text[POLICY_ADDRESS_SIZE];

	policy_format_address(address, text);
	if (fd < 0 || (type == SOCK_STREAM &&
		       setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &(int){ MSS_MAX }, sizeof(int)) < 0))
		return fail_errno(err, "make a socket");
	if (connect(fd, (const struct sockaddr *)&to, sizeof(to)) == 0 || errno == EINPROGRESS)
		return take_fd(&fd);
	if (errno == EPERM)
		return fail(err, ERR_FORBIDDEN, "%s is closed to the team", text);
	return fail_errno(err, "connect to %s port %u", text, port);
}
