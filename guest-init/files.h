/*
 * files.h - the jobs that look at, make and remove entries.
 */
#pragma once

#include "worker.h"

int files_stat(struct worker *worker, struct error *err);
int files_make_dir(struct worker *worker, struct error *err);
int files_remove(struct worker *worker, struct error *err);
int files_list_dir(struct worker *worker, struct error *err);
