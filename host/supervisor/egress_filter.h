/*
 * egress_filter.h - the system calls that `egress` may make.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

int egress_filter_compile(struct buf *filter, struct error *err);
