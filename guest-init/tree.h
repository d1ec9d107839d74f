/*
 * tree.h - TREE: the whole root, as an image made from this guest should hold it.
 */
#pragma once

#include "call.h"

/* Gives a call_step. */
int tree_serve(struct call *call, struct frame *request, struct error *err);
