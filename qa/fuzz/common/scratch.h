/*
 * scratch.h - the one folder in which a target may write.
 */
#pragma once

/* Makes it, under $TMPDIR, and gives its path. It is deleted when the program exits. */
const char *scratch_open(void);
