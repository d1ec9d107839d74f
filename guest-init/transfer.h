/*
 * transfer.h - the jobs that read and write a file, one frame at a time.
 */
#pragma once

#include "worker.h"

int transfer_read(struct worker *worker, struct error *err);
int transfer_write(struct worker *worker, struct error *err);
