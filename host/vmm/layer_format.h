/*
 * layer_format.h - the sizes that the reader and the writer of layer.h's format agree on.
 */
#pragma once

#include "layer.h"

#define LAYER_MAGIC "RDMEMORY"
#define LAYER_HEADER_LEN 24
#define LAYER_EXTENT_LEN 8UL
