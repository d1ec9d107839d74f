/*
 * courier.h - the jailed program `cluster`, from the supervisor's side (lib/cluster_protocol.h).
 */
#pragma once

#include "node/membership.h"
#include "pki.h"

/*
 * These five are for the event loop's thread. The first runs it as that node, in place of any that
 * was running, and again whenever it ends. `as` must last until the next start or stop.
 */
int courier_start(const struct membership *as, struct error *err);
void courier_stop(void);
/* Tells it where etcd is, with commas between, and where the resolvers are now. */
void courier_aim(const char *etcd_urls);
/* Tells it whom to trust, as CLUSTER_ROLL. False if it must be told again. */
bool courier_set_roll(struct reader roll);
/* The gate through which other nodes' connections come. */
int courier_gate(void);

/* For any thread. Gives a socket that CLUSTER_DIAL has joined to the node at `address`. */
int courier_dial(uint32_t address, struct error *err);

/* The rest block. This one sends the first frame, and gives the stream. */
int courier_open(enum cluster_op op, struct reader request, struct error *err);
/* `answer` may be NULL. */
int courier_ask(enum cluster_op op, struct reader request, struct buf *answer, struct error *err);
/* Gives a stream for courier_object(). */
int courier_open_store(const struct charter *charter, struct error *err);
int courier_object(int store, enum object_op op, const char *name, struct reader content,
		   struct buf *answer, struct error *err);

/* A new certificate of the node's, for other nodes and for etcd. */
int courier_credential(const struct membership *as, struct credential *own, struct error *err);
