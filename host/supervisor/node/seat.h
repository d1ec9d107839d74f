/*
 * seat.h - this node's member of etcd, if its record gives it one. For the event loop's thread.
 *
 * init runs etcd, in the root that is made here, so that it outlasts a restart of the supervisor.
 */
#pragma once

#include "node/fleet.h"
#include "saved.h"

void seat_tick(void);
/* Fails with the cause if etcd should run here and cannot be started. */
int seat_check(struct error *err);
/* Whether its member has been down, while the others worked, for as long as loses a node. */
bool seat_is_broken(void);
/* On an appliance that is alone: stops etcd, and deletes what a cluster has left. It blocks. */
void seat_clear(void);

/* Gives the founder the first seat, unless etcd is the site's. */
void seat_describe_first(struct node_record *record);
struct path seat_peer_url(uint32_t address);
/* Appends a member to an initial-cluster. */
void seat_add_peer(char *peers, size_t size, uint32_t address);
