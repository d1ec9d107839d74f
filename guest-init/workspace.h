/*
 * workspace.h - the guest's half of a workspace: lists, reads and replaces many files in one call.
 */
#pragma once

#include "worker.h"

/* FRAME_WORKSPACE. */
int workspace_serve(struct worker *worker, struct error *err);
