/*
 * unpack.h - an export to reports.
 */
#pragma once

#include "lib/error.h"

/* Reports the description, then each piece. Gives 0 only if the whole stream was sound. */
int unpack(int stream_fd, int reports_fd, struct error *err);
