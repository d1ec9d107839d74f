/*
 * git.h - questions to the user's own git. None of them runs a hook.
 */
#pragma once

#include "lib/buf.h"

/* Adds its output to `answer`: nothing, if git is missing or refuses. Spaces part the words. */
void git_ask(const char *repository, const char *question, struct buf *answer);
/* For an answer of one line, which may be empty. The caller frees it. */
char *git_ask_line(const char *repository, const char *question);
