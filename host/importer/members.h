/*
 * members.h - the files of an image's archive, kept in a scratch file so that they can be read in
 * any order.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"
#include "lib/importer_protocol.h"

#define MEMBERS_MAX 16384
#define MEMBERS_JSON_MAX (4 * MIB)

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

struct member {
	uint64_t offset, len;
	char digest[IMAGE_DIGEST_SIZE];
};

struct members {
	int fd;
	json_t *paths; /* each gives a place in `list`, or, for a link, another path */
	struct buf list;
};

/* Reads a whole archive into `members->fd`. A file that is named for a digest must have it. */
int members_receive(struct members *members, int input, struct error *err);
void members_free(struct members *members);

/* These give NULL on failure. */
const struct member *members_find(const struct members *members, const char *path,
				  struct error *err);
/* What an OCI descriptor refers to, which has its digest and its size. */
const struct member *members_find_blob(const struct members *members, const json_t *descriptor,
				       struct error *err);
json_t *members_read_json(const struct members *members, const struct member *member,
			  const char *what, struct error *err);
