/*
 * control.h - this worker's connection to the supervisor.
 *
 * It connects again whenever the supervisor restarts. Questions that had not been sent wait for
 * the new one; those that had fail with ERR_UNAVAILABLE, since they may have been acted on.
 * A gate that comes with a reply goes to gate.h, and an identity to identity.h.
 */
#pragma once

#include "lib/buf.h"
#include "lib/control_protocol.h"
#include "task.h"

struct answer {
	struct control_reply reply; /* CONTROL_DONE or CONTROL_FAILED */
	struct buf tail;
	struct buf items; /* for control_next_item() */
};

struct question;

/* `identified` is called each time an identity has been taken. */
void control_open(int gate, void (*identified)(void));
void control_close(void);

/*
 * Wakes `owner` once there is an answer, and must end in control_release(). With no owner, it is
 * sent and forgotten.
 */
struct question *control_ask(const struct control_request *message, const struct buf *tail,
			     struct task *owner);
/* Likewise, with a descriptor, which it takes over. */
struct question *control_ask_with_fd(const struct control_request *message, const struct buf *tail,
				     int fd, struct task *owner);
/* For a message that must arrive: one that a restart cuts off is sent again. */
void control_tell(const struct control_request *message, const struct buf *tail);
/* How many of those have not been answered yet. */
size_t control_told(void);
/* NULL until it has come. */
const struct answer *control_answer(const struct question *question);
/* May come before the answer. A sandbox that is then made for nobody is killed. */
void control_release(struct question *question);

/* Reads the next item from a reader of answer.items. False after the last. */
bool control_next_item(struct reader *items, struct control_reply *item, struct reader *tail);
