/*
 * upload.h - one file as objects in S3. The first two block.
 *
 * An upload is named by the era that it began in (sweep.h), a disguise of the file's digest, and a
 * random part, so no name is ever used again. Each of its objects holds up to 8 MiB of the file, as
 * u64 offset, u32 length and the bytes, for each run that is no hole.
 */
#pragma once

#include "lib/cluster_protocol.h"
#include "node/parcel.h"

struct upload {
	char name[OBJECT_NAME_SIZE - 16];
	uint32_t pieces;
};

/* A file that was sent in this era already is not sent again. */
int upload_send(int fd, const char *digest, uint64_t era, struct upload *upload, struct error *err);
/* Into an empty file. The caller proves it. */
int upload_fetch(const struct parcel_file *file, int fd, struct error *err);

/* Of an upload's name, or an object's. */
uint64_t upload_era(const char *name);
