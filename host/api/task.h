/*
 * task.h - work put off until the current callback has returned, one queue per thread.
 *
 * Connections and requests never run each other: they change buffers and wake the other's task. So
 * nothing is freed under its caller, and what one batch of events produces leaves in one write.
 */
#pragma once

#include "lib/list.h"

struct task {
	struct link link;
	void (*run)(struct task *task);
};

void task_init(struct task *task, void (*run)(struct task *));
/* Waking a task that is already waiting to run does nothing. */
void task_wake(struct task *task);
void task_cancel(struct task *task);

/* Handles one batch of events, waiting at most `timeout_ms` (-1: no limit), then the tasks. */
void task_turn(int timeout_ms);
