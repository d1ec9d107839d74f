/*
 * s3.h - CLUSTER_STORE: objects in a bucket, beneath the cluster's id.
 */
#pragma once

#include "lib/reader.h"

/* Answers `first`, which names the store, and then each frame of `fd` until that is closed. */
void s3_serve(int fd, struct reader first);
