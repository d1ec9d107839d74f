/*
 * process_calls.h - the requests about processes. Each gives a call_step.
 */
#pragma once

#include "call.h"

int process_calls_start(struct call *call, struct frame *request, struct error *err);
int process_calls_attach(struct call *call, struct frame *request, struct error *err);
int process_calls_list(struct call *call, struct frame *request, struct error *err);
int process_calls_input(struct call *call, struct frame *request, struct error *err);
int process_calls_close_stdin(struct call *call, struct frame *request, struct error *err);
int process_calls_signal(struct call *call, struct frame *request, struct error *err);
int process_calls_resize(struct call *call, struct frame *request, struct error *err);
int process_calls_variables(struct call *call, struct frame *request, struct error *err);
