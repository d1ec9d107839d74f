/*
 * handlers.h - a function for each request of control_protocol.h. dispatch.c has checked the key.
 * Each gives -1 to fail the call; otherwise it has answered, or has made sure that it will.
 */
#pragma once

#include "call.h"
#include "sandbox.h"

/* dispatch.c */
void dispatch(struct call *call);
/* Goes on with the calls that came while a built-in template was being prepared. */
void dispatch_waiting(void);

/* status_calls.c */
int status_setup(const struct settings *settings, struct error *err);
/* Fails with the reason why no sandbox can start now. */
int status_check(struct error *problem);
/* False if the data is kept in memory. */
bool status_is_persistent(void);
int status_whoami(struct call *call, struct error *err);
int status_get(struct call *call, struct error *err);
int status_measure(struct call *call, struct error *err);
int status_list_gauges(struct call *call, struct error *err);

/* update_calls.c, backup_calls.c, machine_calls.c */
int update_call_get(struct call *call, struct error *err);
int update_call_stage(struct call *call, struct error *err);
int update_call_apply(struct call *call, struct error *err);
int backup_call_make(struct call *call, struct error *err);
int backup_call_restore(struct call *call, struct error *err);
int machine_call_support(struct call *call, struct error *err);
int machine_call_set_clock(struct call *call, struct error *err);
int machine_call_reset(struct call *call, struct error *err);

/* template_calls.c */
int template_call_list(struct call *call, struct error *err);
int template_call_get(struct call *call, struct error *err);
int template_call_delete(struct call *call, struct error *err);
int template_call_tag(struct call *call, struct error *err);
int template_call_untag(struct call *call, struct error *err);

/* build_calls.c */
int build_call_create(struct call *call, struct error *err);
int build_call_start(struct call *call, struct error *err);
int build_call_status(struct call *call, struct error *err);
int build_call_list(struct call *call, struct error *err);
int build_call_cancel(struct call *call, struct error *err);

/* upload_calls.c */
int upload_call_begin(struct call *call, struct error *err);
int upload_call_put(struct call *call, struct error *err);

/* create_call.c */
int create_call(struct call *call, struct error *err);

/* sandbox_calls.c */
/* Answers as a GET does. */
void sandbox_call_describe(struct call *call, const struct sandbox *sandbox, bool resumed);
int sandbox_call_get(struct call *call, struct error *err);
int sandbox_call_connect(struct call *call, struct error *err);
int sandbox_call_timeout(struct call *call, struct error *err);
int sandbox_call_kill(struct call *call, struct error *err);
int sandbox_call_events(struct call *call, struct error *err);

/* pause.c */
int pause_call(struct call *call, struct error *err);

/* checkpoint_calls.c */
int checkpoint_call_create(struct call *call, struct error *err);
int checkpoint_call_list(struct call *call, struct error *err);
int checkpoint_call_delete(struct call *call, struct error *err);
int checkpoint_call_rollback(struct call *call, struct error *err);
/* For a running sandbox that has no operation. */
int checkpoint_take(struct sandbox *sandbox, struct call *call, const char *label, bool automatic,
		    struct error *err);
/* For an operation's work: gives a checkpoint's directory. */
int checkpoint_open(struct operation *operation, uint32_t number, struct error *err);

/* fork_calls.c */
int fork_call(struct call *call, struct error *err);
int inspection_call_begin(struct call *call, struct error *err);
int inspection_call_end(struct call *call, struct error *err);
size_t inspection_count(const char *team);

/* snapshot_calls.c */
int snapshot_call_create(struct call *call, struct error *err);
int snapshot_call_list(struct call *call, struct error *err);
int snapshot_call_delete(struct call *call, struct error *err);

/* export_call.c, import_call.c */
int export_call(struct call *call, struct error *err);
int import_call(struct call *call, struct error *err);

/* listing.c */
int listing_call(struct call *call, struct error *err);

/* access_calls.c */
int access_probe(struct call *call, struct error *err);
int access_before_command(struct call *call, struct error *err);
int access_open(struct call *call, struct error *err);
int access_open_signed(struct call *call, struct error *err);
/* Whether it is one of the last three; and whether such a one's token or signature is right. */
bool access_needs_token(const struct call *call);
int access_check(struct call *call, const struct sandbox *sandbox, struct error *err);
/* The steps of a search for the sandbox that signed a URL. One that fails is rationed. */
int access_admit_search(struct error *err);
bool access_is_signed(const struct call *call, const struct sandbox *sandbox);
struct sandbox *access_find_signer(const struct call *call);
int access_fail_search(struct error *err);

/* network_calls.c */
int network_call_get(struct call *call, struct error *err);
int network_call_describe(struct call *call, const struct sandbox *sandbox, struct error *err);
int network_call_set(struct call *call, struct error *err);
int network_call_map(struct call *call, struct error *err);
int network_call_log(struct call *call, struct error *err);
int network_call_team_log(struct call *call, struct error *err);
int network_call_explain(struct call *call, struct error *err);

/* tenant_calls.c */
int tenant_call_change(struct call *call, struct error *err);
/* By name or id; the caller's if that is empty. Another team's needs an administrator. */
struct tenant *tenant_call_find(const struct call *call, const char *name, struct error *err);
int tenant_call_get_policy(struct call *call, struct error *err);
int tenant_call_get_secret(struct call *call, struct error *err);
int tenant_call_list_secrets(struct call *call, struct error *err);

/* registry.c, pull_call.c */
int registry_call_change(struct call *call, struct error *err);
int registry_call_list(struct call *call, struct error *err);
int pull_call(struct call *call, struct error *err);

/* image_calls.c */
int image_call_list(struct call *call, struct error *err);
int image_call_get(struct call *call, struct error *err);
int image_call_import(struct call *call, struct error *err);
int image_call_delete(struct call *call, struct error *err);

/* volume_calls.c */
int volume_call_create(struct call *call, struct error *err);
int volume_call_get(struct call *call, struct error *err);
int volume_call_list(struct call *call, struct error *err);
int volume_call_delete(struct call *call, struct error *err);
int volume_call_open(struct call *call, struct error *err);

/* admin_calls.c */
int admin_change(struct call *call, struct error *err);
int admin_list_teams(struct call *call, struct error *err);
int admin_list_keys(struct call *call, struct error *err);
/* An item for each team that the caller may see. It leaves the call unanswered. */
void admin_send_teams(struct call *call);
/* Such a team may start nothing. */
bool admin_is_deleting(const char *team);
/* Whether a change that gives the team its own copies of templates is being stored. */
bool admin_is_separating(const char *team);
/* Drops what is kept for teams that are no longer in the directory. */
void admin_forget_teams(void);
