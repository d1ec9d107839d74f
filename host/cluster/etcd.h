/*
 * etcd.h - the requests of cluster_protocol.h that go to etcd and have one answer. They block.
 */
#pragma once

#include "lib/cluster_protocol.h"

int etcd_beat(struct reader request, struct buf *answer, struct error *err);
int etcd_head(struct reader request, struct buf *answer, struct error *err);
int etcd_commit(struct reader request, struct buf *answer, struct error *err);
int etcd_members(struct reader request, struct buf *answer, struct error *err);

/* The newest commit that etcd_head() has seen, which a watch that works soon delivers. */
uint64_t etcd_newest(void);
