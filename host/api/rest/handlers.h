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
step_fn templates_list_v1, templates_list_v2, templates_get_v1, templates_get_v2, templates_find;
step_fn templates_inspect, templates_list_tags, templates_list_builds;
step_fn template_changes_tag, template_changes_untag, template_changes_delete;
step_fn template_changes_publish;
step_fn builds_create, builds_start, builds_cancel, builds_begin_upload, builds_upload;
step_fn templates_list_recent;
step_fn build_logs_status, build_logs_list;
step_fn images_list, images_get, images_import, images_delete;
step_fn registries_list, registries_set, registries_delete;
step_fn pulls_create;
step_fn pausing_pause, pausing_resume;
step_fn forks_of_present, forks_of_checkpoint;
step_fn snapshots_create, snapshots_list, snapshots_delete;
step_fn exports_export, exports_import;
step_fn checkpoints_create, checkpoints_list, checkpoints_delete, checkpoints_rollback;
step_fn diff_get;
step_fn status_health, status_ca, status_get, usage_get;
step_fn updates_get, updates_upload, updates_read_media, updates_apply;
step_fn maintenance_back_up, maintenance_restore, maintenance_support;
step_fn maintenance_set_clock, maintenance_reset;
step_fn prometheus_get, sbom_get;
step_fn audit_list, audit_export, audit_head;
step_fn audit_get_syslog, audit_set_syslog, audit_remove_syslog;
step_fn teams_list, teams_create, teams_update, teams_delete;
step_fn keys_whoami, keys_list, keys_create, keys_revoke;
step_fn sign_in_by_key, sign_in_get, sign_in_switch, sign_in_end;
step_fn provider_get, provider_set, provider_remove;
step_fn provider_flow_methods, provider_flow_begin, provider_flow_finish;
step_fn certificate_set, certificate_reset;
step_fn network_update, network_map;
step_fn ceiling_get, ceiling_set;
step_fn flows_list, flows_list_team, flows_explain;
step_fn secrets_create, secrets_update, secrets_get, secrets_list, secrets_delete;
step_fn volumes_create, volumes_get, volumes_list, volumes_delete;
step_fn volume_content_read, volume_content_write, volume_content_list, volume_content_make_dir;
step_fn volume_content_stat, volume_content_update, volume_content_remove;

/* What a client needs to use a sandbox: the reply to create and to connect. */
json_t *sandboxes_describe_access(const struct control_sandbox *sandbox);
/* An entry of a list. It has no tokens. */
json_t *sandboxes_describe_listed(const struct control_sandbox *sandbox, struct reader tail);

/* Refuses the options of a create or a connect that ask for a feature that is not built. */
void create_refuse_unbuilt(struct fields *f, json_t *body);
/* An on_failure, for a request that would make a second of something if it were repeated. */
step_fn create_forbid_blind_retry;

/* The options of a create that say when a sandbox pauses, sleeps and takes checkpoints. */
void pausing_read_lifecycle(struct fields *f, json_t *body, struct control_lifecycle *lifecycle);
/* Adds a sandbox's state, and what goes with it, to its description. */
void pausing_describe_state(const struct control_sandbox *sandbox, json_t *out);
json_t *pausing_describe_lifecycle(const struct control_lifecycle *lifecycle);
/* Asks that a sandbox run for at least `timeout`, which resumes it if it is paused. */
int pausing_connect(struct request *req, uint32_t default_timeout_s, answer_fn *on_answer,
		    struct error *err);

json_t *images_describe(const struct control_reply *reply, struct reader config);

json_t *snapshots_describe(const struct control_snapshot *snapshot);
/* Whether `asked` is its name or its id. Without a tag, any of its tags will do. */
bool snapshots_match(const struct control_snapshot *snapshot, const char *asked);

/* Reads a checkpoint's number from the path. */
int checkpoints_read_number(const struct request *req, uint32_t *number, struct error *err);

/* Appends what a create asks of the network, encoded. */
void network_read_request(struct fields *f, json_t *body, struct buf *out);
/* Replies with `sandbox`, which it releases, once its `network` has the sandbox's options. */
int network_reply_with_options(struct request *req, json_t *sandbox);

/* Asks about the volume that the path names. */
int volumes_ask(struct request *req, struct control_request message, answer_fn *on_answer,
		struct error *err);
/* Appends a create's mounts, encoded; and describes those in the tail of a sandbox. */
void volumes_read_mounts(struct fields *f, json_t *body, struct buf *out);
json_t *volumes_describe_mounts(struct reader tail);

step_fn cluster_get, cluster_init, cluster_set, cluster_invite, cluster_redeem, cluster_join,
	cluster_abandon, cluster_change_node, cluster_remove_node;
/* Appends a recovery key as it was typed in the field or header `name`. */
int maintenance_add_key(struct buf *tail, const char *name, const char *typed, struct error *err);

/* Reads the field `role`. Without one, it is a member's. */
enum role keys_read_role(struct fields *f, json_t *body);

/* Describes a sign-in. A new one is a 201, with its cookie and its proof. */
answer_fn sign_in_reply;

/* Once, before any thread starts. */
int sbom_load(int fd, struct error *err);
