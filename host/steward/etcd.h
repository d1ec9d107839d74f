/*
 * etcd.h - unpacking etcd, which only some nodes of a cluster ever run.
 */
#pragma once

#include "lib/error.h"

/* Into ETCD_ROOT_DIR, which must exist. */
int etcd_unpack(struct error *err);
