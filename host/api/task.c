/*
 * task.c - the queue of deferred work.
 */
#include "task.h"

#include "lib/loop.h"

/* Tasks that keep waking each other must not starve the descriptors. */
#define TASKS_PER_TURN 256

static struct link *queue(void)
{
	static _Thread_local struct link head;

	if (!head.next)
		list_init(&head);
	return &head;
}

void task_init(struct task *task, void (*run)(struct task *))
{
	list_init(&task->link);
	task->run = run;
}

void task_wake(struct task *task)
{
	if (list_empty(&task->link))
		list_append(queue(), &task->link);
}

void task_cancel(struct task *task)
{
	list_remove(&task->link);
}

void task_turn(int timeout_ms)
{
	loop_turn(list_empty(queue()) ? timeout_ms : 0);
	for (int i = 0; i < TASKS_PER_TURN && !list_empty(queue()); i++) {
		struct task *task = LIST_FIRST(queue(), struct task, link);

		list_remove(&task->link);
		task->run(task);
	}
}
