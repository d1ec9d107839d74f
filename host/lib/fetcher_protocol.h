/*
 * fetcher_protocol.h - how the supervisor starts `fetcher`, and the messages between them.
 *
 * `fetcher pull` downloads one image, and `fetcher resolve NAME` looks up one name. A pull asks for
 * connections by name and never sees a resolver, so a registry that subverts it cannot choose an
 * address. `fetcher syslog` sends the audit log on: its order is a syslog_entry, its first message
 * brings the socket, each later one is u8 audit_log and lines, and each gets a fetcher_reply.
 *
 * Two tasks are for a sign-in provider (provider_entry.h). They dial as a pull does, and end with
 * FETCHER_ANSWER or FETCHER_FAILED:
 *   `fetcher discover`: entry -> endpoints
 *   `fetcher redeem`: entry, endpoints, text code, text verifier, text nonce, text redirect URI ->
 *   text subject, text name, u8 whether it has the groups claim, u8 for each mapping whether the
 *   user is in its group
 *
 * Both programs are from one system image, so these need no version.
 */
#pragma once

#include "lib/image_control.h"
#include "lib/policy.h"
#include "lib/registry_entry.h"

#define FETCHER_ORDER_MAX MIB
#define FETCHER_ANSWER_MAX (4 * KIB)
#define FETCHER_ADDRESSES_MAX 4

/* All that it can ever reach, but for what comes in replies. The link is SOCK_SEQPACKET. */
enum {
	FETCHER_FD_LINK = 3,
	/* Of a pull. A file: text reference, u32 count, then each source's entry, text prefix */
	FETCHER_FD_ORDER,
	FETCHER_FD_ROOTS, /* a file of the public roots, in PEM */
};

/* Of a lookup: a connected UDP socket for each resolver. The rest are closed. */
#define FETCHER_FD_RESOLVERS (FETCHER_FD_LINK + 1)

enum fetcher_op {
	FETCHER_LOG = 1, /* text */
	FETCHER_DIAL, /* text (a name or an address), port -> a connected TCP socket */
	/*
	 * text (the digest of its configuration), digest, manifest -> a stream for the image, as
	 * one OCI archive. If the team has the image already, the fetcher is ended instead.
	 */
	FETCHER_FOUND,
	FETCHER_PROGRESS, /* progress */
	FETCHER_SENT, /* all of it, or all that the stream's reader would take */
	FETCHER_FAILED, /* error */
	FETCHER_ANSWER, /* the answer follows the struct, in the same message */
};

struct fetcher_request {
	uint32_t op;
	uint16_t port;
	char text[512];
	char digest[REFERENCE_DIGEST_SIZE], manifest[REFERENCE_DIGEST_SIZE]; /* as an image has */
	struct pull_progress progress;
	struct error error;
};

/* To a pull, it comes with a descriptor, or else `error` says why. With no text, all is well. */
struct fetcher_reply {
	struct error error;
};

/* The kind of that error, if a syslog server hung up in good order, and so had read it all. */
#define FETCHER_HUNG_UP ERR_CONFLICT

/* The one message of a lookup. With no addresses, `error` says why. */
struct fetcher_addresses {
	uint32_t count, list[FETCHER_ADDRESSES_MAX];
	struct error error;
};
