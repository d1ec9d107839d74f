/*
 * api_filter.h - the system calls that api may make.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

int api_filter_compile(struct buf *filter, struct error *err);
