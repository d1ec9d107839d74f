/*
 * parcel.h - the list of a saved machine's files, or of one image, and where S3 has each.
 */
#pragma once

#include "lib/buf.h"
#include "node/processor.h"

/* Its texts are empty if there is none. */
struct parcel {
	const char *place; /* where it belongs on any node */
	const char *manifest; /* of a saved machine; "" if it is one file */
	const char *image; /* the digest of the built-in root image that it stands on, or "" */
	const char *origin; /* the node that made it */
	struct processor processor;
	struct reader files;
};

struct parcel_file {
	const char *name, *digest; /* as in checksum.h */
	const char *kin; /* the same for all links to one inode, on whichever node */
	const char *upload; /* its objects are <upload>/0, <upload>/1 and so on */
	uint32_t pieces;
	uint64_t len;
	bool is_builtin; /* it counts against no team */
};

/* Whether it can be one part of a path. */
bool parcel_is_name(struct reader text);
/* Whether it is empty, or whole and with no path that leads out of the folders for such files. */
bool parcel_is_sound(struct reader r);

struct parcel parcel_read(struct reader r);
/* Takes the next from parcel->files. */
bool parcel_next(struct parcel *parcel, struct parcel_file *file);

/* The files follow the rest. */
void parcel_begin(struct buf *out, const struct parcel *parcel);
void parcel_add(struct buf *out, const struct parcel_file *file);

void parcel_add_processor(struct buf *out, const struct processor *processor);
struct processor parcel_read_processor(struct reader *r);
