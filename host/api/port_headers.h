/*
 * port_headers.h - which headers pass between a client and a guest's HTTP server.
 * Framing is left to the caller: neither direction gets a length or a transfer coding from here.
 */
#pragma once

#include "request.h"

/* Appends the request line and headers, but not the blank line. `mask_host` may be empty. */
void port_headers_write_request(const struct request *req, const char *mask_host, struct buf *out);
/* Gives the reply those of the guest's headers that are safe on the request's origin. */
void port_headers_pass_reply(struct request *req, const struct pairs *from_guest);
