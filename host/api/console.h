/*
 * console.h - the web console's files.
 */
#pragma once

#include "request.h"

/*
 * Before any worker starts. For each file, the pack has text path, text media type, then a u32
 * length and the bytes, plain and again in gzip.
 */
int console_load(int fd, struct error *err);

step_fn console_serve, console_redirect;
