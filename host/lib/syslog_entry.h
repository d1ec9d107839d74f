/*
 * syslog_entry.h - the server that the audit log is sent on to.
 */
#pragma once

#include "lib/buf.h"
#include "lib/reference.h"

#define SYSLOG_PORT 6514
#define SYSLOG_PEM_MAX (32 * KIB) /* for each of the three */

/* Its texts are not its own. None is NULL. */
struct syslog_entry {
	const char *host; /* a name or an IPv4 address */
	uint16_t port;
	const char *ca; /* PEM, trusted beside the public roots */
	const char *certificate, *key; /* PEM: the appliance's, if the server asks for one */
};

/* The encoding is stored, and begins with its version. */
void syslog_entry_encode(const struct syslog_entry *entry, struct buf *out);
/* Reads and checks all of `bytes`, in which the texts stay. */
int syslog_entry_read(struct reader bytes, struct syslog_entry *entry, struct error *err);
