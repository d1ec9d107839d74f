/*
 * image.h - unpacking the root file systems that the boot medium carries.
 */
#pragma once

#include "lib/error.h"

/*
 * Makes `to_dir`/<sha256>.ext4, sparse, from each `from_dir`/<sha256>.ext4.zst, unless it is there.
 * A file gets its name only when it is whole, has that hash and is safe from a power cut.
 */
int images_unpack(const char *from_dir, const char *to_dir, struct error *err);
