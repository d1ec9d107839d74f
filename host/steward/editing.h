/*
 * editing.h - changing the settings at a console.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

int editing_run(struct error *err);

/* Gives `settings` with `line` in place of any that sets the same name. "name =" only removes. */
char *editing_apply(const char *settings, const char *line);
