/*
 * defaults.h - what a template gives its sandboxes: a working directory, variables and a start
 * command. They live in the guest, so they go wherever its memory or its disk goes.
 * It belongs to the loop's thread.
 */
#pragma once

#include "call.h"

/* In the private directory: the variables that every command gets, each with a NUL. */
#define DEFAULTS_ENVIRONMENT_FILE "environment"

/* At boot: takes up those that an earlier boot left in `disk_fd`. Keeps both directories. */
void defaults_open(int disk_fd, int private_fd);
/* After each CONFIGURE. The first of a boot runs the start command. */
void defaults_configured(void);
/* Brings the environment file up to date, if there is a start command that could read it. */
void defaults_publish(void);
/* Stops keeping the start command's output, which only a build asks for. */
void defaults_end_transcript(void);

/* Each gives a call_step. */
int defaults_serve(struct call *call, struct frame *request, struct error *err);
int defaults_serve_status(struct call *call, struct frame *request, struct error *err);
