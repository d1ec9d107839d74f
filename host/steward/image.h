/*
 * image.h - unpacking the root file systems that a release carries.
 */
#pragma once

#include "lib/error.h"

/*
 * Makes `to_dir`/<sha256>.ext4, sparse, from the zstd in that range of `fd`, unless it is there.
 * It gets its name only when it is whole, has that hash and is safe from a power cut.
 */
int image_unpack(int fd, uint64_t offset, uint64_t len, const char *sha256, const char *to_dir,
		 struct error *err);
