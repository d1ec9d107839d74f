/*
 * syslog_server.h - the server that the audit log is sent on to. For the event loop's thread only.
 */
#pragma once

#include "call.h"

/* It blocks. Call it after pull_setup(). */
void syslog_server_setup(void);
/* Sends what has been stored since the last time. */
void syslog_server_wake(void);
uint64_t syslog_server_unsent(void);

int syslog_server_call_get(struct call *call, struct error *err);
int syslog_server_call_set(struct call *call, struct error *err);
