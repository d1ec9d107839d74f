/*
 * handlers.h - the handlers of route.c's table, and what they share.
 * When one is called, req->query, req->params, req->sandbox and req->json are ready.
 */
#pragma once

#include "reply.h"

/* The SDKs choose which calls to make by this. */
#define ENVD_VERSION "0.6.13"
#define DEFAULT_TIMEOUT_S 300
#define DEFAULT_V1_TIMEOUT_S 15

step_fn create_v1, create_v2;
step_fn sandboxes_get, sandboxes_kill, sandboxes_connect, sandboxes_timeout, sandboxes_refresh;
step_fn listing_v1, listing_v2;
step_fn metrics_of_one, metrics_of_many;
step_fn logs_v1, logs_v2;
step_fn templates_list, templates_find;
step_fn status_health, status_ca, status_get;
step_fn teams_list, teams_create, teams_update, teams_delete;
step_fn keys_whoami, keys_list, keys_create, keys_revoke;
step_fn certificate_set, certificate_reset;
step_fn network_update, network_map;
step_fn ceiling_get, ceiling_set;
step_fn flows_list, flows_explain;
step_fn secrets_create, secrets_update, secrets_get, secrets_list, secrets_delete;

/* What a client needs to use a sandbox: the reply to create and to connect. */
json_t *sandboxes_describe_access(const struct control_sandbox *sandbox);
/* An entry of a list. It has no tokens. */
json_t *sandboxes_describe_listed(const struct control_sandbox *sandbox, struct reader metadata);

/* Refuses the options of a create or a connect that ask for a feature that is not built. */
void create_refuse_unbuilt(struct fields *f, json_t *body);

/* Appends what a create asks of the network, encoded. */
void network_read_request(struct fields *f, json_t *body, struct buf *out);
/* Replies with `sandbox`, which it releases, once its `network` has the sandbox's options. */
int network_reply_with_options(struct request *req, json_t *sandbox);

const char *keys_role_name(enum role role);
