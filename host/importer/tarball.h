/*
 * tarball.h - reads one tar, which may be compressed with gzip or zstd.
 */
#pragma once

#include <archive_entry.h>

#include "members.h"

struct tarball_data {
	const void *bytes;
	size_t len;
	uint64_t offset; /* in the file: after all data so far, and within its size */
};

/* It must have its end mark, and little is read beyond that. NULL on failure. */
struct tarball *tarball_open_stream(int fd, struct error *err);
/*
 * Once it is decompressed it must have the digest `diff_id`, which does for an end mark. Its length
 * is added to *unpacked_len, which may reach IMPORTER_LEN_MAX.
 */
struct tarball *tarball_open_layer(int fd, const struct member *member, const char *diff_id,
				   uint64_t *unpacked_len, struct error *err);
void tarball_close(struct tarball **tarball);
#define AUTO_TARBALL __attribute__((cleanup(tarball_close)))

/* Each gives 1, or 0 at the end. What they give is good until the next call. */
int tarball_next(struct tarball *tarball, struct archive_entry **entry, struct error *err);
int tarball_read(struct tarball *tarball, struct tarball_data *data, struct error *err);
