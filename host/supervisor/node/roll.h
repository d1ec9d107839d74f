/*
 * roll.h - who is trusted on the cluster's three ports. For the event loop's thread.
 *
 * Each node has a CA of its own, whose key no other keeps. The roll is the CAs of the members, and
 * of those that have redeemed a token and have yet to enrol. So a node is shut out as its record is
 * deleted, and nothing that it knows can make it a way back in.
 */
#pragma once

#include "node/fleet.h"

/* Notes that a node's entry or a token's has changed. */
void roll_take(void);
/* Tells `cluster` and the BPF programs of any change, and finds out if this node has been removed.
 */
void roll_tick(void);

/* All of the CAs, in PEM and in a fixed order. Good until the next tick. */
const char *roll_cas(void);
/* Their SHA-256, in hexadecimal. */
const char *roll_digest(void);
/* The CAs of those that fleet_etcd_urls() names, or "" if etcd is the site's. */
char *roll_etcd_cas(void);

/* Proposes that a new node's CA be on the roll until then. */
void roll_admit(struct proposal *proposal, const char *ca, uint64_t expires_ms);
/* Moves this node's CA from there to its first record. It fails if that has been done, or is late.
 */
int roll_enrol(struct proposal *proposal, struct node_record *record, struct error *err);
