/*
 * reference.h - the name of an image, as Docker spells it: [REGISTRY/]REPOSITORY[:TAG][@DIGEST].
 */
#pragma once

#include "lib/error.h"

#define DOCKER_HUB "docker.io"
#define AUTHORITY_SIZE 260 /* HOST[:PORT] */
#define REFERENCE_DIGEST_SIZE 72 /* sha256:HEX */

struct reference {
	char registry[AUTHORITY_SIZE]; /* in lower case; DOCKER_HUB if none was given */
	char repository[256]; /* "ubuntu" on Docker Hub is "library/ubuntu" */
	char tag[129]; /* "latest" if there is neither a tag nor a digest */
	char digest[REFERENCE_DIGEST_SIZE]; /* may be empty */
};

struct reference_text {
	char text[sizeof(struct reference)];
};

int reference_parse(const char *text, struct reference *out, struct error *err);
/* The one short form of all its spellings, such as "ubuntu:22.04". A digest hides the tag. */
struct reference_text reference_format(const struct reference *reference);

/* Gives the one spelling of HOST[:PORT], where HOST is a name or an IPv4 address; or false. */
bool reference_clean_registry(const char *text, size_t len, char registry[AUTHORITY_SIZE]);
bool reference_is_digest(const char *text);
