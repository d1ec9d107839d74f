/*
 * multipart.h - multipart/form-data, read as it arrives.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define MULTIPART_BOUNDARY_MAX 70

enum multipart_event {
	MULTIPART_NONE, /* more must come */
	MULTIPART_PART, /* a part begins: see `name` and `filename` */
	MULTIPART_DATA, /* the first `data_len` bytes of the input are the part's: consume them */
	MULTIPART_PART_END,
	MULTIPART_END, /* again at each later call, which drops the input */
};

struct multipart {
	char *name, *filename; /* NULL if the part has none */
	size_t data_len;

	enum { AT_START, IN_PREAMBLE, IN_HEADERS, IN_DATA, IN_EPILOGUE } state;
	char delimiter[sizeof("\r\n--") + MULTIPART_BOUNDARY_MAX];
};

int multipart_open(struct multipart *m, const char *content_type, struct error *err);
void multipart_close(struct multipart *m);

/* Gives an event, or -1. At MULTIPART_NONE, `in` holds at most PART_HEADERS_MAX bytes. */
int multipart_next(struct multipart *m, struct buf *in, struct error *err);
