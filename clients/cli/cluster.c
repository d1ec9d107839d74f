/*
 * cluster.c - the commands cluster status, drain, undrain, label, leave and update.
 * Runs in: redoubt. The nodes do the work, and go on with it if this program is stopped; only an
 * update needs it from one node to the next.
 */
#include "cluster.h"

#include <string.h>

#include "lib/clock.h"
#include "progress.h"
#include "prompt.h"
#include "table.h"
#include "text.h"
#include "update.h"

#define SILENCE_MINUTES 10

const struct flag opt_label = { 0, "label", "NAME=VALUE,...",
				"for sandboxes to choose the node by" };
const struct flag opt_no_wait = { 0, "no-wait", NULL, "return once it has begun" };
static const struct flag opt_lose = {
	0, "force", NULL, "even with volumes, or sandboxes that cannot move: they go with it"
};
static const struct flag opt_only = { 0, "only", "NODE,...",
				      "these nodes (default: all that run another version)" };

enum outlook { PENDING, REACHED, CALLED_OFF };
typedef enum outlook goal_fn(const json_t *status, const char *id);

json_t *cluster_labels(const json_t *pairs, struct error *err)
{
	AUTO_JSON json_t *labels = json_object();

	for (size_t i = 0; i < json_array_size(pairs); i++) {
		const char *pair = json_string_value(json_array_get(pairs, i));
		const char *value = pair ? strchr(pair, '=') : NULL;

		if (!value) {
			error_set(err, ERR_INVALID, "a label is NAME=VALUE");
			return NULL;
		}
		json_object_setn_new(labels, pair, (size_t)(value - pair), json_string(value + 1));
	}
	return json_incref(labels);
}

static char *role_cell(const json_t *node, const char *key)
{
	const bool leads = json_is_true(json_object_get(node, key));

	if (json_is_true(json_object_get(node, "etcd")))
		return xstrdup(leads ? "leader,etcd" : "etcd");
	return xstrdup(leads ? "leader" : "-");
}

static char *count_cell(const json_t *node, const char *key)
{
	return table_value(json_object_get(node, "sandboxes"), key);
}

static int command_status(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column lines[] = {
		{ "Cluster", "id", NULL },	{ "This node", "node", NULL },
		{ "S3", "s3", NULL },		{ "etcd is run by", "etcd", NULL },
		{ "Problem", "problem", NULL }, { NULL },
	};
	static const struct column columns[] = {
		{ "NODE", "id", NULL },
		{ "ADDRESS", "address", NULL },
		{ "STATE", "state", NULL },
		{ "ROLE", "leader", role_cell },
		{ "VERSION", "version", NULL },
		{ "RUNNING", "running", count_cell },
		{ "PAUSED", "paused", count_cell },
		{ "FREE MIB", "memoryAvailableMB", NULL },
		{ "LABELS", "labels", NULL },
		{ "PROBLEM", "problem", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *reply = NULL;

	if (client_call(client, "GET", CLUSTER_ROUTE, NULL, &reply, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json)) {
		table_print_json(stdout, reply);
	} else if (json_is_object(json_object_get(reply, "cluster"))) {
		json_object_set(json_object_get(reply, "cluster"), "node",
				json_object_get(reply, "node"));
		table_print_record(stdout, lines, json_object_get(reply, "cluster"));
		putchar('\n');
		table_print(stdout, columns, json_object_get(reply, "nodes"));
	} else {
		puts("This appliance is in no cluster.");
	}
	return 0;
}

static const json_t *find_node(const json_t *status, const char *id)
{
	const json_t *nodes = json_object_get(status, "nodes");

	for (size_t i = 0; i < json_array_size(nodes); i++)
		if (strcmp(member_text(json_array_get(nodes, i), "id"), id) == 0)
			return json_array_get(nodes, i);
	return NULL;
}

static bool is_in_state(const json_t *node, const char *state)
{
	return strcmp(member_text(node, "state"), state) == 0;
}

static enum outlook is_drained(const json_t *status, const char *id)
{
	const json_t *node = find_node(status, id);

	if (!node || is_in_state(node, "drained") || is_in_state(node, "lost"))
		return REACHED;
	return is_in_state(node, "active") ? CALLED_OFF : PENDING;
}

static enum outlook has_gone(const json_t *status, const char *id)
{
	const json_t *node = find_node(status, id);

	return !node ? REACHED : is_in_state(node, "active") ? CALLED_OFF : PENDING;
}

/* The one that must be ready first, so that `id` can stop with no loss of quorum. */
static const json_t *find_unready(const json_t *status, const char *id)
{
	const json_t *nodes = json_object_get(status, "nodes");

	for (size_t i = 0; i < json_array_size(nodes); i++) {
		const json_t *node = json_array_get(nodes, i);

		if (!json_is_true(json_object_get(node, "ready")) &&
		    (json_is_true(json_object_get(node, "etcd")) || node == find_node(status, id)))
			return node;
	}
	return NULL;
}

static enum outlook is_sound(const json_t *status, const char *id)
{
	if (find_unready(status, id) || *member_text(json_object_get(status, "cluster"), "problem"))
		return PENDING;
	return REACHED;
}

static char *find_obstacle(const json_t *status, const char *id, goal_fn *goal)
{
	const char *problem = member_text(json_object_get(status, "cluster"), "problem");
	const json_t *node = goal == is_sound ? find_unready(status, id) : find_node(status, id);

	if (*problem || !node)
		return xstrdup(problem);
	problem = member_text(node, "problem");
	if (is_in_state(node, "unreachable") || is_in_state(node, "lost"))
		return xasprintf("node %s is %s", member_text(node, "id"),
				 member_text(node, "state"));
	return *problem ? xasprintf("node %s: %s", member_text(node, "id"), problem) : xstrdup("");
}

/* For as long as it takes, and tells each thing that holds it up. */
static int await(struct client *client, const char *id, goal_fn *goal, const char *doing,
		 struct error *err)
{
	AUTO_PROGRESS bool shown = progress_offer(doing, 0, PROGRESS_ITEMS);
	uint64_t heard_ms = clock_mono_ms();
	char told[512] = "";

	for (;; usleep(CLUSTER_POLL_MS * 1000)) {
		AUTO_JSON json_t *status = NULL;
		AUTO_FREE char *problem = NULL;

		if (client_call(client, "GET", CLUSTER_ROUTE, NULL, &status, err) < 0) {
			if (err->kind == ERR_UNAUTHENTICATED ||
			    clock_mono_ms() - heard_ms > SILENCE_MINUTES * 60000UL)
				return -1;
			http_close(&client->api);
			continue;
		}
		heard_ms = clock_mono_ms();
		if (goal(status, id) == REACHED)
			return 0;
		if (goal(status, id) == CALLED_OFF)
			return fail(err, ERR_CONFLICT, "someone has undrained node %.16s", id);
		problem = find_obstacle(status, id, goal);
		if (*problem && strcmp(problem, told) != 0)
			text_report("%s: %s", doing, problem);
		TEXT_COPY(told, problem);
	}
}

/* It releases `request`. */
static int call_node(struct client *client, const char *method, const char *id, const char *query,
		     json_t *request, struct error *err)
{
	AUTO_FREE char *escaped = url_escape(id);
	AUTO_FREE char *target = xasprintf(CLUSTER_ROUTE "/nodes/%s%s", escaped, query);
	AUTO_JSON json_t *body = request;

	return client_call(client, method, target, body, NULL, err);
}

static int set_draining(struct client *client, const char *id, bool is_draining, struct error *err)
{
	return call_node(client, "PATCH", id, "", json_pack("{sb}", "draining", is_draining), err);
}

/* Gives NULL unless the appliance is in a cluster, and that has the node `id`, if one is given. */
static json_t *get_status(struct client *client, const char *id, struct error *err)
{
	AUTO_JSON json_t *status = NULL;

	if (client_call(client, "GET", CLUSTER_ROUTE, NULL, &status, err) < 0)
		return NULL;
	if (!json_is_object(json_object_get(status, "cluster")))
		error_set(err, ERR_CONFLICT, "this appliance is in no cluster");
	else if (id && !find_node(status, id))
		error_set(err, ERR_INVALID,
			  "there is no node %.64s; redoubt cluster status lists them", id);
	else
		return json_incref(status);
	return NULL;
}

static bool tell_count(const json_t *node, const char *key, const char *fate)
{
	const long long count =
		json_integer_value(json_object_get(json_object_get(node, "sandboxes"), key));

	if (count)
		text_report("%lld sandbox%s on node %s %s", count, count == 1 ? "" : "es",
			    member_text(node, "id"), fate);
	return count > 0;
}

/* Gives whether a move would take anything from a sandbox. */
static bool tell_costs(const json_t *node)
{
	const bool drops = tell_count(node, "checkpointed", "will lose all checkpoints by moving");
	const bool changes = tell_count(node, "mapped", "will have mapped ports at a new address");

	tell_count(node, "pinned", "cannot move, because of a volume or a label");
	return drops || changes;
}

static int command_drain(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *status = get_status(client, args->words[0], err);

	if (!status ||
	    (tell_costs(find_node(status, args->words[0])) &&
	     prompt_consent(args, "Drain it all the same?", err) < 0) ||
	    set_draining(client, args->words[0], true, err) < 0)
		return -1;
	return arguments_get(args, &opt_no_wait)
		       ? 0
		       : await(client, args->words[0], is_drained, "draining", err);
}

static int command_undrain(struct client *client, const struct arguments *args, struct error *err)
{
	return set_draining(client, args->words[0], false, err);
}

static int command_label(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *pairs = json_array();
	json_t *labels;

	for (int i = 1; i < args->count; i++)
		json_array_append_new(pairs, member_of_bytes(args->words[i]));
	labels = cluster_labels(pairs, err);
	return labels ? call_node(client, "PATCH", args->words[0], "",
				  json_pack("{so}", "labels", labels), err)
		      : -1;
}

static int command_leave(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *status = get_status(client, args->count ? args->words[0] : NULL, err);
	const char *id = args->count ? args->words[0] : member_text(status, "node");
	AUTO_FREE char *question =
		xasprintf("Drain node %.16s, and take it out of the cluster?", id);

	if (!status)
		return -1;
	tell_costs(find_node(status, id));
	if (prompt_consent(args, question, err) < 0 ||
	    call_node(client, "DELETE", id, arguments_get(args, &opt_lose) ? "?force=true" : "",
		      NULL, err) < 0)
		return -1;
	return arguments_get(args, &opt_no_wait) ? 0 : await(client, id, has_gone, "leaving", err);
}

static bool is_chosen(const struct arguments *args, const json_t *node, const json_t *staged)
{
	const json_t *ids = arguments_list(args, &opt_only);

	for (size_t i = 0; i < json_array_size(ids); i++)
		if (json_equal(json_array_get(ids, i), json_object_get(node, "id")))
			return true;
	return !ids && !is_in_state(node, "lost") &&
	       strcmp(member_text(node, "version"), member_text(staged, "version")) != 0;
}

/* A node whose update fails stays drained, with its last system, for someone to look at. */
static int update_node(struct client *client, const struct arguments *args, const json_t *node,
		       struct error *err)
{
	const char *id = member_text(node, "id");
	AUTO_JSON json_t *staged = NULL, *last = NULL;

	if (await(client, id, is_sound, "waiting for the cluster", err) < 0)
		return -1;
	client->node = id;
	staged = update_stage(client, args, err);
	client->node = NULL;
	if (!staged || set_draining(client, id, true, err) < 0 ||
	    await(client, id, is_drained, "draining", err) < 0)
		return -1;
	client->node = id;
	last = update_apply(client, args, staged, err);
	client->node = NULL;
	if (last && !is_in_state(last, "applied"))
		return fail(err, ERR_CONFLICT, "it is drained, and %s is back: %s",
			    member_text(last, "from"), member_text(last, "cause"));
	if (!last || await(client, id, is_sound, "waiting for the cluster", err) < 0)
		return -1;
	text_report("node %s runs %s%s", id, member_text(last, "to"),
		    is_in_state(node, "active") ? "" : ", and stays drained, as it was before");
	return is_in_state(node, "active") ? set_draining(client, id, false, err) : 0;
}

static int check_chosen(const struct arguments *args, const json_t *status, struct error *err)
{
	const json_t *ids = arguments_list(args, &opt_only);

	for (size_t i = 0; i < json_array_size(ids); i++) {
		const char *id = json_string_value(json_array_get(ids, i));

		if (!id || !find_node(status, id))
			return fail(err, ERR_INVALID, "--only: there is no node %.64s",
				    id ? id : "");
	}
	return 0;
}

static int command_update(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *status = NULL, *staged = NULL;
	const json_t *nodes;

	if (strcmp(args->words[0], "-") == 0)
		return fail(err, ERR_INVALID, "each node is sent the update, so it must be a file");
	if (prompt_check_possible(args, err) < 0 || !(status = get_status(client, NULL, err)) ||
	    check_chosen(args, status, err) < 0 || !(staged = update_stage(client, args, err)))
		return -1;
	nodes = json_object_get(status, "nodes");
	update_cover_cluster(staged, nodes);
	if (update_review(args, staged, err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(nodes); i++)
		if (is_chosen(args, json_array_get(nodes, i), staged))
			tell_costs(json_array_get(nodes, i));
	if (prompt_consent(
		    args,
		    "Drain, update and restart each node in turn? Only sandboxes that cannot "
		    "move are ended or paused.",
		    err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(nodes); i++) {
		const json_t *node = json_array_get(nodes, i);

		if (!is_chosen(args, node, staged))
			text_report("node %s is left as it is: %s, with %s",
				    member_text(node, "id"), member_text(node, "state"),
				    member_text(node, "version"));
		else if (update_node(client, args, node, err) < 0)
			return fail_wrap(err, "node %s", member_text(node, "id"));
	}
	return 0;
}

const struct command cluster_commands[] = {
	{ "cluster status",
	  "",
	  "show the cluster and its nodes",
	  command_status,
	  { 0, 0, FLAGS(&opt_node), false },
	  "redoubt cluster status",
	  0 },
	{ "cluster drain",
	  "NODE",
	  "move a node's sandboxes to others, and give it no more",
	  command_drain,
	  { 1, 1, FLAGS(&opt_no_wait, &opt_yes), false },
	  "redoubt cluster drain 3f9a61c0",
	  COMMAND_SILENT },
	{ "cluster undrain",
	  "NODE",
	  "give a node sandboxes again",
	  command_undrain,
	  { 1, 1, NULL, false },
	  "redoubt cluster undrain 3f9a61c0",
	  COMMAND_SILENT },
	{ "cluster label",
	  "NODE [NAME=VALUE...]",
	  "replace a node's labels",
	  command_label,
	  { 1, INT_MAX, NULL, false },
	  "redoubt cluster label 3f9a61c0 zone=east",
	  COMMAND_SILENT },
	{ "cluster leave",
	  "[NODE]",
	  "drain a node, and take it out of the cluster",
	  command_leave,
	  { 0, 1, FLAGS(&opt_lose, &opt_no_wait, &opt_yes), false },
	  "redoubt cluster leave 3f9a61c0",
	  COMMAND_SILENT },
	{ "cluster update",
	  "FILE",
	  "drain, update and restart the nodes, one at a time",
	  command_update,
	  { 1, 1, FLAGS(&opt_only, &opt_downgrade, &opt_memory_loss, &opt_yes), false },
	  "redoubt cluster update redoubt.update",
	  COMMAND_SILENT },
	{ NULL },
};
