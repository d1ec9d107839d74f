/*
 * note.h - tells the audit log of what goes around the supervisor. Nothing waits for a note, so
 * commands go on while the supervisor restarts; but only so many may be on their way.
 */
#pragma once

#include "request.h"

/* For each call to a guest or a volume, before it is made. Fails if it could not be recorded. */
int note_call(struct request *req, enum frame_type type, struct reader payload, struct error *err);
/* For a request whose key, token or role was not good enough. */
void note_refusal(struct request *req, const struct error *cause);

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

/* The client's address, as the audit log gives it. */
struct address_text note_address(const struct request *req);
