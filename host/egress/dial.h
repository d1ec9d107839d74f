/*
 * dial.h - connects to a destination: resolves its name, checks each address against the rules,
 * and dials one that passed, directly or through the upstream proxy.
 */
#pragma once

#include "lookup.h"
#include "upstream.h"

enum dial_state {
	DIAL_IDLE,
	DIAL_RESOLVING,
	DIAL_CONNECTING,
	DIAL_NEGOTIATING, /* with the upstream proxy */
	DIAL_CONNECTED,
	DIAL_FAILED,
};

/* A zeroed one is idle. */
struct dial {
	enum dial_state state;
	struct error error; /* ERR_FORBIDDEN if the rules are the cause */

	struct destination *to; /* its address is filled in */
	struct stream *stream;
	void (*wake)(struct stream *);
	bool through_proxy;
	struct lookup lookup;
	struct dns_addresses addresses; /* the destination's, or the proxy's */
	uint32_t tried;
	struct timer timer;
	struct upstream upstream;
};

/*
 * `stream` is closed, and will be opened with `wake`, which is also called when the state changes
 * for another cause. The guest's proxy must stay the same until the dial is stopped.
 */
void dial_start(struct dial *dial, struct destination *to, struct stream *stream,
		void (*wake)(struct stream *));
/* Call it after pumping the stream. Gives whether anything changed. */
bool dial_step(struct dial *dial);
/* Leaves the stream as it is. */
void dial_stop(struct dial *dial);
