/*
 * name.h - the names that a team gives to templates and snapshots, which are one set: name[:tag].
 */
#pragma once

#include "lib/control_protocol.h"

#define NAME_DEFAULT_TAG "default"

struct name {
	char stem[NAME_SIZE];
	char tag[NAME_SIZE]; /* NAME_DEFAULT_TAG if there was none */
	bool has_tag;
};

/* As E2B does, these take any case and give lower case. `kind` is what the error calls it. */
int name_read(const char *asked, const char *kind, struct name *name, struct error *err);
int name_read_tag(const char *asked, char tag[NAME_SIZE], struct error *err);
