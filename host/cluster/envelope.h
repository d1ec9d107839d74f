/*
 * envelope.h - an object as S3 has it: u8 version, a random nonce, the content in zstd under
 * AES-256-GCM, and its tag. The name is authenticated too, so no object can stand in for another.
 */
#pragma once

#include "lib/cluster_protocol.h"

#define ENVELOPE_MAX (OBJECT_MAX + OBJECT_MAX / 128)

/* Both append to `out`. */
int envelope_seal(const uint8_t secret[OBJECT_KEY_LEN], const char *name, struct reader content,
		  struct buf *out, struct error *err);
int envelope_open(const uint8_t secret[OBJECT_KEY_LEN], const char *name, struct reader sealed,
		  struct buf *out, struct error *err);
