/*
 * verify.h - the signature on a release.
 */
#pragma once

#include "lib/error.h"

/* `head_fd` gives the head of a bundle, and `key_fd` a public key in PEM. */
int verify_release(int head_fd, int key_fd, struct error *err);
