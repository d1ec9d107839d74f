/*
 * move.h - the job that renames an entry, or carries it to another file system.
 */
#pragma once

#include "worker.h"

int move_serve(struct worker *worker, struct error *err);
