/*
 * checksum.h - making a saved machine durable, and proving it whole. Both block.
 *
 * Its file `checksums` has a line for each other file: a digest in hexadecimal, a space, the name.
 * A digest is the SHA-256 of the file's u64 length, then of the u64 offset and the bytes of each
 * 4 KiB block that is not all zeros. So holes cost nothing, and need not be kept as they are.
 */
#pragma once

#include "lib/error.h"

#define CHECKSUM_SIZE 65

int checksum_of_file(int fd, char digest[CHECKSUM_SIZE], struct error *err);

/* Once this returns, the directory survives a power cut. */
int checksum_commit(int dir_fd, struct error *err);

/*
 * ERR_INCOMPATIBLE, naming the file, unless all is as it was committed. With `disk_only`, saved
 * memory may be in any state. A file is read once in each boot, and again if it is modified.
 */
int checksum_verify(int dir_fd, bool disk_only, struct error *err);
