/*
 * reference.h - the names of images, with Docker's grammar and defaults.
 */
#pragma once

#include "lib/error.h"
#include "lib/image_control.h"

#define REFERENCE_DEFAULT_REGISTRY "docker.io"

struct reference {
	char registry[256]; /* host[:port], in lower case */
	char path[256]; /* as the registry knows it, such as library/ubuntu */
	char tag[129]; /* "latest" if neither it nor a digest was given */
	char digest[IMAGE_DIGEST_SIZE]; /* may be empty */
};

struct reference_text {
	char text[IMAGE_REFERENCE_SIZE];
};

/* ERR_INVALID, with the cause. */
int reference_parse(const char *text, struct reference *reference, struct error *err);

/* registry/path:tag, or registry/path@digest if it has a digest. */
struct reference_text reference_text(const struct reference *reference);
/* The short form of such a text, as people write it: ubuntu:22.04. It points into `text`. */
const char *reference_familiar(const char *text);

/* Whether it is "sha256:" and 64 lower-case hexadecimal digits. */
bool reference_is_digest(const char *text);
