/*
 * syslog_entry.c - its encoding and its limits.
 * Runs in: api, supervisor, fetcher.
 */
#include "lib/syslog_entry.h"

#include <string.h>

#include "lib/policy.h"

#define VERSION 1

void syslog_entry_encode(const struct syslog_entry *entry, struct buf *out)
{
	buf_u8(out, VERSION);
	buf_text(out, entry->host);
	buf_u16(out, entry->port);
	buf_text(out, entry->ca);
	buf_text(out, entry->certificate);
	buf_text(out, entry->key);
}

int syslog_entry_read(struct reader bytes, struct syslog_entry *entry, struct error *err)
{
	const uint8_t version = reader_u8(&bytes);
	uint32_t address;

	entry->host = reader_text(&bytes);
	entry->port = reader_u16(&bytes);
	entry->ca = reader_text(&bytes);
	entry->certificate = reader_text(&bytes);
	entry->key = reader_text(&bytes);
	if (version != VERSION || !reader_done(&bytes))
		return fail(err, ERR_INVALID,
			    "the syslog server's entry is malformed, or of a later version");
	if (!policy_is_name(entry->host) && !policy_parse_address(entry->host, &address))
		return fail(err, ERR_INVALID,
			    "host must be a name or an IPv4 address, not \"%.100s\"", entry->host);
	if (!entry->port)
		return fail(err, ERR_INVALID, "port must be from 1 to %d", UINT16_MAX);
	if (!*entry->certificate != !*entry->key)
		return fail(err, ERR_INVALID, "a certificate and its key go together");
	if (strlen(entry->ca) > SYSLOG_PEM_MAX || strlen(entry->certificate) > SYSLOG_PEM_MAX ||
	    strlen(entry->key) > SYSLOG_PEM_MAX)
		return fail(err, ERR_INVALID,
			    "the CA, the certificate or the key is over the limit of %lu bytes",
			    SYSLOG_PEM_MAX);
	return 0;
}
