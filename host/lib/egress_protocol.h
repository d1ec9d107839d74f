/*
 * egress_protocol.h - how the supervisor starts a team's `egress`, and the messages between them.
 *
 * It is started when one of the team's guests first needs it, and again if it dies. It must exit
 * when its link closes. The supervisor believes nothing that it says of another team's sandboxes.
 *
 * Its listeners are transparent. Of an accepted connection, getsockname() gives the address and
 * port that the guest dialled, and getpeername() the sandbox's *peer address*, which is new at
 * each binding. A connection to GUEST_GATEWAY port 53 is DNS. Datagrams come from a peer address
 * too, and are answered with sendto(). Before refusing a peer as unknown, read the link dry.
 *
 * It makes its own outgoing IPv4 sockets. The kernel fails connect() and sendto() with EPERM for
 * an address outside the team's ceiling, and for the appliance's own.
 */
#pragma once

#include "lib/control_protocol.h"
#include "lib/policy.h"

#define GUEST_ADDRESS 0xa9fe0015U /* 169.254.0.21, in every guest */
#define GUEST_GATEWAY 0xa9fe0016U /* also its resolver */
/* An answer for a name that only an upstream proxy can resolve. */
#define EGRESS_STAND_IN_ADDRESS 0xc0000201U /* 192.0.2.1 */

#define EGRESS_MESSAGE_MAX (96 * KIB)
#define EGRESS_OPEN_FILES_MAX 65536

/* The sockets are non-blocking. Descriptor 2 is the log. */
enum {
	EGRESS_FD_LINK = 3, /* SOCK_SEQPACKET */
	EGRESS_FD_STREAMS, /* a listening TCP socket */
	EGRESS_FD_DATAGRAMS, /* a UDP socket, for DNS */
	EGRESS_FD_ROOTS, /* a file of the public roots, in PEM; read it with pread() */
	EGRESS_FD_COUNT
};

/*
 * Each replaces what was said of the same thing before, and applies at once: a connection that
 * would now be refused is reset.
 */
enum egress_op {
	/*
	 * resolvers: the appliance's own, for when neither layer names any. tail: text the team's
	 * CA certificate PEM, text its key PEM (both empty while the team has no ceiling), then the
	 * encoded ceiling. Always the first.
	 */
	EGRESS_TEAM = 1,
	/* tail: text name, text placeholder, text header, list hosts, text value */
	EGRESS_SECRET,
	EGRESS_SECRET_GONE, /* tail: text name */
	EGRESS_SANDBOX, /* peer, tail: the encoded request */
	EGRESS_SANDBOX_GONE, /* peer */
	/* serial. Answer EGRESS_SYNCED. Serve no guest before the first: the state is not whole. */
	EGRESS_SYNC,
};

struct egress_order {
	uint32_t op;
	uint32_t peer;
	uint32_t serial;
	uint32_t resolver_count, resolvers[POLICY_RESOLVERS_MAX];
};

enum egress_report_kind {
	EGRESS_SYNCED = 1, /* serial */
	/*
	 * peer, flow: one for each lookup, connection and inspected request, before any of it is
	 * sent on. While the link is full, queue a bounded number and then refuse new work.
	 */
	EGRESS_FLOW,
};

struct egress_report {
	uint32_t kind;
	uint32_t peer;
	uint32_t serial;
	struct control_flow flow; /* the supervisor fills in `number`, `time_ms` and `sandbox` */
};
