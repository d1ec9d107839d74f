/*
 * gate.h - this worker's way into each sandbox that it has served, and the tokens that the
 * supervisor accepted for it. An entry lasts until its gate hangs up, so a sandbox's traffic goes
 * around the supervisor, and goes on while that restarts.
 */
#pragma once

#include "lib/control_protocol.h"

/* Takes `fd`, and remembers the sandbox's access token if the reply has it. */
void gate_add(const struct control_sandbox *sandbox, int fd);
void gate_forget(const char *id);
void gate_forget_all(void);

/* Remembers that the supervisor accepted `token`, which may be empty, for `port`. */
void gate_grant(const char *id, uint16_t port, const char *token);
/* False means only that the supervisor must be asked. */
bool gate_allows(const char *id, uint16_t port, const char *token);
/* The Host that the sandbox's services are to see, or "". */
const char *gate_mask_host(const char *id);
/* Whether the supervisor must be asked before a command starts. */
bool gate_may_take_checkpoints(const char *id);
/* Changes when the sandbox is paused or rolled back. 0 if there is no gate. */
uint64_t gate_serial(const char *id);

/* A new stream to the guest, or -1 with errno as for gate_connect(). */
int gate_dial(const char *id);
