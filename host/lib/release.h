/*
 * release.h - the manifest at the head of an update bundle. docs/updating.md has the format.
 */
#pragma once

#include "lib/error.h"

#define RELEASE_MAGIC "# Redoubt release\n"
#define RELEASE_MANIFEST_LEN 3840
#define RELEASE_SIGNATURE_LEN 256
#define RELEASE_HEAD_LEN (RELEASE_MANIFEST_LEN + RELEASE_SIGNATURE_LEN)
#define RELEASE_VERSION_SIZE 32
#define SHA256_HEX_SIZE 65

/* In the order in which they follow the head. */
enum release_part { PART_ROOT, PART_BOOT, PART_LOADER, PART_BASE, PART_INTERPRETER, RELEASE_PARTS };

struct release {
	uint32_t format;
	char version[RELEASE_VERSION_SIZE];
	uint32_t built; /* a Unix time, which orders the builds of one version */
	char kernel[64];
	uint32_t data_format;
	char templates[SHA256_HEX_SIZE]; /* differs if the built-in ones must be warmed again */
	char measurement[SHA256_HEX_SIZE]; /* PCR 11, once its kernel has started */
	struct {
		uint64_t offset, len; /* from the end of the head */
		char sha256[SHA256_HEX_SIZE];
	} parts[RELEASE_PARTS];
	uint64_t body_len;
};

/* Neither looks at the signature. */
int release_parse(const char manifest[RELEASE_MANIFEST_LEN], struct release *release,
		  struct error *err);
/* A missing file is ERR_NOT_FOUND. */
int release_read(const char *path, struct release *release, struct error *err);

const char *release_part_name(enum release_part part);
bool release_is_older(const struct release *release, const struct release *than);
