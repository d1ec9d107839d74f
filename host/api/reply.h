/*
 * reply.h - writing a request's reply. Those that give an int give 0, so a handler can end in them.
 * Those that take a json_t release it.
 */
#pragma once

#include "request.h"

/* Before reply_begin(). `value` must be fit for a header. */
void reply_header(struct request *req, const char *name, const char *value);
/* Keeps a browser from running, as a page, what came from a guest. */
void reply_as_attachment(struct request *req);

/* After this an error can only break the reply off. `type` may be NULL. */
void reply_begin(struct request *req, int status, const char *type);
/* A handler that streams adds to reply.body only while this holds. */
bool reply_has_room(const struct request *req);
int reply_end(struct request *req);

int reply_json(struct request *req, int status, json_t *value);
/* An answer_fn for requests that have nothing to say: 204. */
int reply_no_content(struct request *req, const struct answer *answer, struct error *err);

/*
 * A 200 with a JSON list of any length: write the opening text to reply.body, then the items,
 * then the closing text. A short list is held back, so that an error can still take its place.
 */
void reply_item(struct request *req, json_t *item);
int reply_end_items(struct request *req, const char *closing);
/* The whole of such a list, from the supervisor's items. */
int reply_items(struct request *req, const struct answer *answer,
		json_t *(*describe)(const struct control_reply *item, struct reader tail));

/* One message of a Connect stream goes in reply.body between these two. */
enum { ENVELOPE_COMPRESSED = 1, ENVELOPE_LAST = 2, ENVELOPE_HEADER_LEN = 5 };
size_t reply_begin_envelope(struct request *req, uint8_t flags);
void reply_end_envelope(struct request *req, size_t begun);
void reply_envelope(struct request *req, uint8_t flags, json_t *message);

/* The HTTP status that an error's kind stands for. */
int reply_status_of(const struct error *err);
/* Ends the reply with `err`, in the request's dialect. Does nothing to a reply that is done. */
void reply_error(struct request *req, const struct error *err);

/* For transports. */
bool reply_has_body(const struct request *req);
/* The Content-Length to send, or -1. */
int64_t reply_length(const struct request *req);
/* Drops bytes that have been sent, and wakes a handler that was waiting for room. */
void reply_consume(struct request *req, size_t len);
