/*
 * place.h - PLACE: puts files, directories and links into the tree, as Docker's COPY does.
 */
#pragma once

#include "worker.h"

int place_serve(struct worker *worker, struct error *err);
