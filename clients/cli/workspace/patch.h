/*
 * patch.h - shows a fetched workspace's changes as a diff in git's format.
 */
#pragma once

#include <stdio.h>

#include "workspace.h"

/* Only a `raw` one keeps control characters, and so is fit to apply and unfit to show. */
int patch_print(FILE *out, const struct workspace *workspace, bool raw, struct error *err);
