/*
 * progress.h - tells the supervisor how far the import is. Without progress_setup() it is silent.
 */
#pragma once

#include "lib/importer_protocol.h"

void progress_setup(int reports);
void progress_begin(struct importer_progress stage);
/* Bytes of the stage, which are work too. */
void progress_advance(uint64_t len);
/* Bytes that only show that the importer is not stuck. */
void progress_work(uint64_t len);
