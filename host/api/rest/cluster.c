/*
 * cluster.c - the cluster, its tokens and its nodes. Credentials only ever go in.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <openssl/crypto.h>
#include <string.h>

#include "handlers.h"
#include "lib/policy.h"
#include "text.h"

static void wipe(struct buf *tail)
{
	OPENSSL_cleanse(tail->data, tail->len);
	buf_free(tail);
}

#define AUTO_WIPE __attribute__((cleanup(wipe)))

static json_t *describe_labels(const char *labels)
{
	AUTO_FREE char *copy = xstrdup(labels);
	json_t *out = json_object();
	char *rest = copy;

	for (char *value, *name; (value = strsep(&rest, ",")) && (name = strsep(&value, "="));)
		if (value)
			json_object_set_new(out, name, json_of_text(value));
	return out;
}

static json_t *describe_node(const struct control_node *node)
{
	static const char *const states[] = NODE_STATE_NAMES;
	char address[POLICY_ADDRESS_SIZE];
	json_t *out;

	policy_format_address(node->address, address);
	out = json_pack("{so ss so so ss sb sb sb s{so so so so so so} so so so}", "id",
			json_of_text(node->id), "address", address, "version",
			json_of_text(node->version), "labels", describe_labels(node->labels),
			"state", states[node->state % NODE_STATE_COUNT], "leader", node->is_leader,
			"etcd", node->runs_etcd, "ready", node->is_ready, "sandboxes", "running",
			json_of_number(node->running), "paused", json_of_number(node->paused),
			"pinned", json_of_number(node->pinned), "unshared",
			json_of_number(node->unshared), "checkpointed",
			json_of_number(node->checkpointed), "mapped", json_of_number(node->mapped),
			"cpuCount", json_of_number(node->cpus), "memoryTotalMB",
			json_of_number(node->memory_total_mib), "memoryAvailableMB",
			json_of_number(node->memory_available_mib));
	json_set_text(out, "problem", node->problem);
	return out;
}

static json_t *describe_cluster(const struct control_cluster *cluster)
{
	json_t *out;

	if (!*cluster->id)
		return json_null();
	out = json_pack("{so s{so so} ss so sb so so so}", "id", json_of_text(cluster->id), "s3",
			"url", json_of_text(cluster->s3_url), "bucket",
			json_of_text(cluster->s3_bucket), "etcd",
			cluster->has_own_etcd ? "nodes" : "site", "revision",
			json_of_number(cluster->revision), "stale", cluster->is_stale,
			"lostSeconds", json_of_number(cluster->periods.lost_s), "staleSeconds",
			json_of_number(cluster->periods.stale_s), "sweepSeconds",
			json_of_number(cluster->periods.sweep_s));
	json_set_text(out, "problem", cluster->problem);
	return out;
}

static int on_described(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_cluster *cluster = &answer->reply.cluster;
	struct reader items = buf_reader(&answer->items), tail;
	json_t *nodes = json_array();
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		json_array_append_new(nodes, describe_node(&item.node));
	return reply_json(req, 200,
			  json_pack("{so so so}", "node", json_of_text(cluster->node), "cluster",
				    describe_cluster(cluster), "nodes", nodes));
}

int cluster_get(struct request *req, struct error *err)
{
	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return request_ask_plain(req, OP_CLUSTER_GET, on_described);
}

static void read_labels(struct fields *f, json_t *body, struct control_cluster_request *out)
{
	json_t *labels = field_object(f, body, "labels"), *value;
	AUTO_BUF struct buf text = { 0 };
	const char *name;

	json_object_foreach(labels, name, value) {
		const char *given = json_string_value(value);

		if (!given || strpbrk(name, ",=") || strpbrk(given, ",="))
			field_fault(f, "labels: each is a text, with no comma and no equals sign");
		else
			buf_printf(&text, "%s%s=%s", text.len ? "," : "", name, given);
	}
	if (text.len >= LABELS_SIZE)
		field_fault(f, "labels: they are over the limit of %d bytes", LABELS_SIZE - 1);
	else if (text.len)
		memcpy(out->labels, text.data, text.len);
	out->sets_labels = labels != NULL;
}

static void read_own(struct fields *f, json_t *body, struct control_cluster_request *out)
{
	const char *address = field_text(f, body, "address");

	if (*address && (!policy_parse_address(address, &out->address) || !out->address))
		field_fault(f, "address must be an IPv4 address");
	read_labels(f, body, out);
}

static void read_settings(struct fields *f, json_t *body, struct cluster_periods *periods,
			  struct buf *tail)
{
	static const char *const of_s3[] = { "url",	    "bucket",	       "region",
					     "accessKeyID", "secretAccessKey", "ca",
					     NULL };
	static const char *const of_etcd[] = { "urls", "ca", "certificate", "key", NULL };
	json_t *s3 = field_object(f, body, "s3"), *etcd = field_object(f, body, "etcd");
	const json_t *urls = field_texts(f, etcd, "urls", 16);
	AUTO_BUF struct buf joined = { 0 };

	field_only(f, s3, of_s3);
	field_only(f, etcd, of_etcd);
	buf_u32(tail, SETTING_COUNT);
	for (const char *const *name = of_s3; *name; name++)
		buf_text(tail, field_text(f, s3, *name));
	for (size_t i = 0; i < json_array_size(urls); i++)
		buf_printf(&joined, "%s%s", i ? "," : "",
			   json_string_value(json_array_get(urls, i)));
	buf_u8(&joined, 0);
	buf_text(tail, (const char *)joined.data);
	for (const char *const *name = of_etcd + 1; *name; name++)
		buf_text(tail, field_text(f, etcd, *name));
	if (tail->len > CLUSTER_SETTINGS_MAX)
		field_fault(f, "the settings are over the limit of %lu KiB",
			    CLUSTER_SETTINGS_MAX / KIB);
	periods->lost_s = (uint32_t)field_number(f, body, "lostSeconds", UINT32_MAX, 0);
	periods->stale_s = (uint32_t)field_number(f, body, "staleSeconds", UINT32_MAX, 0);
	periods->sweep_s = (uint32_t)field_number(f, body, "sweepSeconds", UINT32_MAX, 0);
}

int cluster_init(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLUSTER_INIT);
	AUTO_WIPE struct buf tail = { 0 };
	struct fields f = { err, false };

	field_only(&f, req->json,
		   (const char *const[]){ "s3", "etcd", "address", "labels", "lostSeconds",
					  "staleSeconds", "sweepSeconds", NULL });
	field_require(&f, req->json, "s3");
	read_own(&f, req->json, &message.cluster);
	read_settings(&f, req->json, &message.cluster.periods, &tail);
	return f.bad ? -1 : request_ask(req, &message, &tail, reply_no_content);
}

int cluster_set(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLUSTER_SET);
	AUTO_WIPE struct buf tail = { 0 };
	struct fields f = { err, false };

	field_only(&f, req->json,
		   (const char *const[]){ "s3", "etcd", "staleSeconds", "sweepSeconds", NULL });
	read_settings(&f, req->json, &message.cluster.periods, &tail);
	return f.bad ? -1 : request_ask(req, &message, &tail, reply_no_content);
}

static int on_invited(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);

	return reply_json(req, 201,
			  json_pack("{so so}", "secret", json_of_text(reader_text(&tail)),
				    "expiresAt", json_of_time(answer->reply.revision)));
}

int cluster_invite(struct request *req, struct error *err)
{
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ NULL });
	return f.bad ? -1 : request_ask_plain(req, OP_CLUSTER_INVITE, on_invited);
}

static int on_redeemed(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	AUTO_WIPE struct buf text = { 0 };

	text_add_base64(&text, answer->tail.data, answer->tail.len);
	return reply_json(req, 200, json_pack("{ss%}", "charter", text.data, text.len));
}

int cluster_redeem(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLUSTER_REDEEM);
	AUTO_WIPE struct buf tail = { 0 };
	struct fields f = { err, false };
	char secret[TOKEN_SIZE] = "";

	field_only(&f, req->json, (const char *const[]){ "secret", NULL });
	FIELD_COPY(&f, req->json, "secret", secret);
	buf_text(&tail, secret);
	*message.key = '\0';
	return f.bad ? -1 : request_ask(req, &message, &tail, on_redeemed);
}

int cluster_join(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLUSTER_JOIN);
	AUTO_WIPE struct buf tail = { 0 };
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "charter", "address", "labels", NULL });
	field_require(&f, req->json, "charter");
	read_own(&f, req->json, &message.cluster);
	if (!text_from_base64(&tail, field_text(&f, req->json, "charter")) ||
	    tail.len > CONTROL_TAIL_MAX)
		field_fault(&f, "charter must be as the cluster gave it");
	return f.bad ? -1 : request_ask(req, &message, &tail, reply_no_content);
}

int cluster_abandon(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_CLUSTER_ABANDON);
	AUTO_WIPE struct buf tail = { 0 };
	struct fields f = { err, false };
	const char *typed = field_text(&f, req->json, "recoveryKey");

	field_only(&f, req->json, (const char *const[]){ "recoveryKey", "force", NULL });
	field_require(&f, req->json, "recoveryKey");
	message.cluster.is_forced = field_flag(&f, req->json, "force", false);
	if (f.bad || maintenance_add_key(&tail, "recoveryKey", typed, err) < 0)
		return -1;
	return request_ask(req, &message, &tail, reply_no_content);
}

static int on_node(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 200, describe_node(&answer->reply.node));
}

static int ask_about_node(struct request *req, struct control_request *message, struct error *err)
{
	if (!TEXT_COPY(message->cluster.node, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "there is no node %.64s", req->params[0]);
	return request_ask(req, message, NULL, on_node);
}

int cluster_change_node(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_NODE_CHANGE);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "draining", "labels", NULL });
	read_labels(&f, req->json, &message.cluster);
	if (field_get(req->json, "draining"))
		message.cluster.draining =
			field_flag(&f, req->json, "draining", false) ? CHOICE_YES : CHOICE_NO;
	return f.bad ? -1 : ask_about_node(req, &message, err);
}

int cluster_remove_node(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_NODE_REMOVE);
	const char *force = pairs_get(&req->query, "force");

	if (request_query_only(req, (const char *const[]){ "force", NULL }, err) < 0)
		return -1;
	if (force && strcmp(force, "true") != 0 && strcmp(force, "false") != 0)
		return fail(err, ERR_INVALID, "force must be true or false");
	message.cluster.is_forced = force && *force == 't';
	return ask_about_node(req, &message, err);
}
