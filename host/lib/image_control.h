/*
 * image_control.h - a team's catalogue of images, in the messages of control_protocol.h.
 *
 * An image's `config` is what it says about running it, in reader.h's encoding: text user, text
 * working directory, list variables (NAME=value), list entrypoint, list command, list exposed ports
 * (as "80/tcp"). The supervisor passes it on unread, so whoever decodes it checks it.
 */
#pragma once

#include "lib/base.h"

#define IMAGE_REFERENCE_SIZE 457 /* a repository of 255, :tag of 128, @digest */
#define IMAGE_DIGEST_SIZE 72 /* "sha256:" and 64 of [0-9a-f] */
#define IMAGE_CONFIG_MAX (96 * KIB)

struct control_image_request {
	char reference[IMAGE_REFERENCE_SIZE];
};

/* Bytes of an image's layers, as a registry stores them. */
struct pull_progress {
	uint64_t done, total;
};

struct control_image {
	char name[IMAGE_REFERENCE_SIZE]; /* as reference_format() gives it; or else its id */
	char id[IMAGE_DIGEST_SIZE]; /* the digest of its configuration, as under Docker */
	/* Both are empty after an old `docker save`. `digest` is an index's, if there was one. */
	char digest[IMAGE_DIGEST_SIZE], manifest[IMAGE_DIGEST_SIZE];
	char root[65]; /* the digest of its file system, which equal trees share */
	uint32_t layers;
	uint8_t is_pulled; /* under this name, so it may be pulled again */
	uint64_t files, size_mib, created_ms;
};
