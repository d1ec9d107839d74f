/*
 * args.h - reading a step's arguments. None of these fails: what is missing is empty.
 */
#pragma once

#include "lib/buf.h"

/* Up to the next NUL, which it passes, or to the end. The caller frees it. */
char *args_string(struct reader *args);

/* Such a string, into a field of a message. One that is too long, or is "*", leaves it no NUL. */
void args_fill(struct reader *args, char *field, size_t size);
#define ARGS_FILL(args, field) args_fill(args, field, sizeof(field))

/* As much as there is room for. The rest of `to` stays as it was. */
void args_copy(struct reader *args, void *to, size_t size);

/* Appends the bytes, with each <<text>> as reader.h encodes a text, so its length stays right. */
void args_add_payload(struct reader args, struct buf *out);

/* Appends a frame of the guest protocol, from a u16 type and such a payload. */
void args_add_frame(struct reader args, struct buf *out);

/* Appends the bytes that follow a u16, over and over until they come to that many KiB. */
void args_add_bulk(struct reader args, size_t max, struct buf *out);
