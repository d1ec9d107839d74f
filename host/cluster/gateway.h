/*
 * gateway.h - etcd's JSON gateway: which member to ask, and how its values are written.
 * All of these are for any thread.
 */
#pragma once

#include <jansson.h>

#include "web.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Replaces the members' URLs, which have commas between. */
void gateway_aim(const char *urls);
/* Replaces the CAs that vouch for them, which at first are those of the setup. */
void gateway_trust(const char *cas);

/*
 * Posts `request`, which it releases, to one member after another until one answers. Unless it
 * `may_repeat`, that stops at the first that may have carried it out. NULL on failure.
 */
json_t *gateway_call(const char *path, json_t *request, bool may_repeat, struct error *err);
/* Posts it to the member that is in favour, and gives the reply to exchange->goes_on(). */
int gateway_stream(const char *path, json_t *request, struct exchange *exchange, struct error *err);
/* It changes whenever a member falls out of favour. */
unsigned gateway_turn(void);

/* A key is given without the cluster's prefix. */
json_t *gateway_key(const char *key);
/* The first key that is past all of the cluster's. */
json_t *gateway_end(void);
json_t *gateway_bytes(struct reader bytes);
json_t *gateway_number(uint64_t number);

/* These give 0 or nothing for a member that is missing, as the gateway leaves zeros out. */
uint64_t gateway_read_number(const json_t *object, const char *name);
uint64_t gateway_read_revision(const json_t *reply);
void gateway_read_bytes(const json_t *object, const char *name, struct buf *out);
/* Gives the key of a pair within `scratch`, or NULL if it is none that we would write. */
const char *gateway_read_key(const json_t *pair, struct buf *scratch);
