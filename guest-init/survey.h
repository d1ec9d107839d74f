/*
 * survey.h - how the sandbox's files differ from its image. The host makes a diff of two of these.
 */
#pragma once

#include "worker.h"

int survey_serve(struct worker *worker, struct error *err);
