/*
 * tree.h - lays out checkpoints as a tree. Only a branch indents, so a long line of them stays
 * flat.
 */
#pragma once

#include <jansson.h>

/* Gives the same rows, each parent before its children, with the number drawn under "tree". */
json_t *tree_arrange(json_t *checkpoints);
