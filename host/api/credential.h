/*
 * credential.h - who a request is from: its API key, or else the two halves of a sign-in.
 *
 * A browser sends a cookie to every port of a host, and with requests that other pages make. So the
 * cookie counts only with the proof, which the console's page keeps and sends in a header.
 */
#pragma once

#include "request.h"

#define CREDENTIAL_COOKIE "__Host-redoubt"
#define CREDENTIAL_PROOF "x-redoubt-proof"
#define NODE_HEADER "x-redoubt-node"

/* What the supervisor is to check. Empty if there is none, or if it is malformed. */
void credential_copy(const struct request *req, char key[KEY_SIZE]);
/* Whether it goes by a sign-in, good or not. */
bool credential_is_sign_in(const struct request *req);
/* Fails with the reason why credential_copy() gives nothing. */
int credential_refuse_missing(const struct request *req, struct error *err);
/* For a request that is made on another's behalf. */
void credential_pass_on(const struct request *from, struct request *to);

/* Moves `proof` and `node` out of the query, to where their headers would have put them. */
void credential_take_from_query(struct request *req);
/* Whether the value of an Origin header is the one that the request was sent to. */
bool credential_is_own_origin(const struct request *req, const char *origin);
/* Refuses a request that is not over TLS, or that a page of another origin made. */
int credential_screen(const struct request *req, struct error *err);

/* Sets the cookie for a sign-in's secret, and gives the proof, which lies within `secret`. */
const char *credential_issue(struct request *req, const char *secret);
void credential_clear(struct request *req);
/* Appends every cookie but ours, as the value of one Cookie header. */
void credential_add_other_cookies(const struct request *req, struct buf *out);
