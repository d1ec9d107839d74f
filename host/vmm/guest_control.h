/*
 * guest_control.h - what the vmm asks of guest-init for the supervisor, one request at a time.
 */
#pragma once

#include "virtio/device.h"

/* `failure` is NULL for OK. */
typedef void answer_fn(const struct error *failure);

/* `lost` is called if guest-init closes its stream. A guest that boots is waited for. */
void guest_control_open(struct device *vsock, bool booting,
			void (*lost)(const struct error *cause));

/* Sends a control frame. With no `answered`, nobody waits; with no `patience_ms`, for ever. */
void guest_control_ask(const struct buf *frame, answer_fn *answered, uint32_t patience_ms);
void guest_control_thaw(void);
/* Whether so many requests are unanswered that no more should be sent. */
bool guest_control_is_stuck(void);

/* Sends a request to the call port. An exit with 0 counts as OK. */
int guest_control_call(const struct buf *frame, answer_fn *answered, struct error *err);

/* Nobody waits any longer for the answer to either. */
void guest_control_abandon(void);
