/*
 * envd_entry.h - a guest's description of a file, and the JSON that the SDKs know it by.
 */
#pragma once

#include "field.h"

/* The texts point into the frame. */
struct envd_entry {
	const char *path, *owner, *group, *target;
	uint32_t mode;
	uint64_t size, modified_ns;
	bool is_link;
	struct text_list metadata;
};

/* Reads the fields of FRAME_ENTRY. Test `r` before using them. */
struct envd_entry envd_entry_read(struct reader *r);
/* For filesystem.Filesystem. */
json_t *envd_entry_describe(const struct envd_entry *entry);
/* For the reply to an upload. */
json_t *envd_entry_describe_upload(const struct envd_entry *entry);
