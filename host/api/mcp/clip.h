/*
 * clip.h - output of any length, of which a model is shown the start and the end.
 * A zeroed clip is empty.
 */
#pragma once

#include "lib/buf.h"

#define CLIP_END_MAX (10 * KIB) /* of each end */

struct clip {
	struct buf head, tail;
	uint64_t total;
};

void clip_free(struct clip *clip);
void clip_add(struct clip *clip, const void *bytes, size_t len);
void clip_add_text(struct clip *clip, const char *text);

/* Appends what was kept, with a note where the rest was. A NUL becomes U+FFFD. */
void clip_write(const struct clip *clip, struct buf *out);

/* How many of these bytes remain once a character that is cut short is dropped from their end. */
size_t clip_whole_len(const uint8_t *bytes, size_t len);
