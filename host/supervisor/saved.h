/*
 * saved.h - a saved machine: a directory that holds
 *
 *   manifest      `name = value` lines, as in struct manifest; written last
 *   state         the vCPUs and devices (vmm/machine.h)
 *   memory.N      memory layers, lowest first (vmm/layer.h)
 *   disk          the writable disk, which each restore clones
 *
 * No file in it ever changes. All of these functions block.
 */
#pragma once

#include "lib/settings.h"
#include "lib/vmm_protocol.h"

#define MANIFEST_VERSION 1

struct manifest {
	uint32_t version;
	struct builtin_template machine;
	uint32_t layers;
};

int saved_read_manifest(int dir_fd, struct manifest *manifest, struct error *err);
/* Makes the directory whole, and safe from a power cut. */
int saved_write_manifest(int dir_fd, const struct manifest *manifest, struct error *err);

/* These open a file for reading. */
int saved_open(int dir_fd, const char *name, struct error *err);
int saved_open_layer(int dir_fd, uint32_t layer, struct error *err);

/* Gives a nameless file for a vmm to write. */
int saved_open_draft(int dir_fd, struct error *err);
/* Keeps the content of `fd` as `name`, in an inode that no vmm has held writable. */
int saved_seal(int dir_fd, const char *name, int fd, struct error *err);
/* Gives a new writable file at `path` that shares the content of `fd`. */
int saved_clone(int fd, int dir_fd, const char *path, struct error *err);

/* Keeps the layers in memory for as long as the supervisor lives, so no guest waits for the disk.
 */
int saved_pin_memory(int dir_fd, const struct manifest *manifest, struct error *err);

/* Deletes the directory `name` and its files. */
void saved_delete(int parent_fd, const char *name);
