/*
 * command.h - the CLI's commands. main.c has their names and syntax.
 */
#pragma once

#include "arguments.h"
#include "client.h"

#define OWN_ROUTES "/redoubt/v1" /* what Redoubt adds to E2B's API */

/* Gives the program's exit status, or -1. */
typedef int command_fn(struct client *client, const struct arguments *args, struct error *err);

/* run.c */
command_fn command_create, command_run, command_exec, command_shell;
/* inspect.c */
command_fn command_ls, command_kill, command_logs, command_status;
/* copy.c, forward.c */
command_fn command_cp, command_port_forward;
/* saving.c */
command_fn command_pause, command_resume, command_fork;
command_fn command_snapshot, command_snapshot_ls, command_snapshot_rm;
command_fn command_checkpoint, command_checkpoint_rm, command_history, command_rollback;
/* diff.c */
command_fn command_diff;
/* export.c */
command_fn command_export, command_import;
/* volume.c */
command_fn command_volume_create, command_volume_ls, command_volume_rm;
command_fn command_volume_put, command_volume_get;
/* admin.c */
command_fn command_team_ls, command_team_create, command_team_set, command_team_rm;
command_fn command_key_ls, command_key_create, command_key_revoke;
command_fn command_certificate_set, command_certificate_reset;
/* net.c */
command_fn command_net_log, command_net_explain, command_net_map;
/* policy.c */
command_fn command_policy_show, command_policy_load, command_policy_allow, command_policy_deny;
command_fn command_policy_rm, command_policy_bind, command_policy_unbind;
command_fn command_policy_set; /* with no value, it unsets */
/* secret.c */
command_fn command_secret_set, command_secret_ls, command_secret_rm;

/* Adds to a create request what --allow and --offline ask for; and what --secret does. */
void net_add_options(const struct arguments *args, json_t *request);
int secret_add_variables(struct client *client, const struct arguments *args, json_t *request,
			 struct error *err);
/* Likewise for --volume. */
int volume_add_mounts(const struct arguments *args, json_t *request, struct error *err);
