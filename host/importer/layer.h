/*
 * layer.h - applies one tar to the tree.
 */
#pragma once

#include "tarball.h"
#include "tree.h"

/* Without `has_whiteouts`, a name that starts with ".wh." is a name like any other. */
int layer_apply(struct tree *tree, struct content *content, struct tarball *tarball,
		bool has_whiteouts, struct error *err);
