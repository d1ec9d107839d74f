/*
 * trust.h - makes the sandbox's programs trust the CA of the host's proxy.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* Installs a PEM certificate in the tree at `root_fd`. A second call with it writes nothing. */
int trust_install(int root_fd, const char *certificate, struct error *err);
/* Appends "NAME=value" and a NUL for each variable that leads a tool to it, if one is installed. */
void trust_add_variables(struct buf *strings);
