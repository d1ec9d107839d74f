/*
 * trust.h - makes the sandbox's programs trust the CA of the host's proxy.
 */
#pragma once

#include "call.h"

/* Installs PEM certificates, if there are any. A failure only goes to the sandbox's log. */
void trust_adopt(const char *certificates);
/* The same, for FRAME_TRUST. Gives a call_step. */
int trust_serve(struct call *call, struct frame *request, struct error *err);

/* Installs in the tree at `root_fd`. A second call with the same text writes nothing. */
int trust_install(int root_fd, const char *certificate, struct error *err);
/* Appends "NAME=value" and a NUL for each variable that leads a tool to it, if one is installed. */
void trust_add_variables(struct buf *strings);
