/*
 * watcher.h - watches on directories: streamed within one call, or collected for later polls.
 */
#pragma once

#include "worker.h"

#define WATCHERS_MAX 128 /* of the polled kind, which last until they are removed */
#define WATCHER_BACKLOG_MAX MIB

/* Jobs. */
int watcher_stream(struct worker *worker, struct error *err);
int watcher_collect(struct worker *worker, struct error *err);

/* These give a call_step. */
int watcher_poll(struct call *call, struct frame *request, struct error *err);
int watcher_remove(struct call *call, struct frame *request, struct error *err);
