/*
 * secrets.c - E2B's secrets, with Redoubt's `hosts` and `header`. A value only ever goes in.
 * Trusts: the supervisor's answers, and nothing in a request.
 *
 * A binding changes only together with the value, so that nobody can send a value that they do
 * not know to a host of their choice.
 */
#include <ctype.h>
#include <openssl/crypto.h>
#include <string.h>

#include "draft.h"
#include "handlers.h"
#include "text.h"

#define DEFAULT_HEADER "Authorization"
#define METADATA_MAX (9 * KIB) /* E2B's 8 KiB, encoded */

static json_t *describe(const struct control_secret *secret, struct reader tail)
{
	json_t *out = json_pack("{ss so so sb so so}", "secretID", secret->id, "name",
				json_of_text(secret->name), "currentVersion",
				json_of_number(secret->version), "randomizedPlaceholder",
				secret->randomized, "createdAt", json_of_time(secret->created_ms),
				"updatedAt", json_of_time(secret->updated_ms));
	json_t *list = json_array();
	struct text_list hosts;

	json_object_set_new(out, "metadata", json_of_map(reader_list(&tail)));
	json_set_text(out, "placeholder", secret->placeholder);
	json_set_text(out, "header", reader_text(&tail));
	hosts = reader_list(&tail);
	for (uint32_t i = 0; i < hosts.count; i++)
		json_array_append_new(list, json_of_text(reader_text(&hosts.items)));
	json_object_set_new(out, "hosts", list);
	return out;
}

static bool set_name(struct control_request *message, const char *name)
{
	bool fits = TEXT_COPY(message->secret.name, name);

	for (char *at = message->secret.name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return fits;
}

static int name_from_path(const struct request *req, struct control_request *message,
			  struct error *err)
{
	if (!set_name(message, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "there is no secret \"%.64s...\"", req->params[0]);
	return 0;
}

static void read_binding(struct fields *f, json_t *body, struct buf *out)
{
	json_t *hosts = draft_list(f, body, "hosts", JSON_STRING, SECRET_HOSTS_MAX);
	const char *header = field_text(f, body, "header");
	size_t count = json_array_size(hosts);

	if (*header && !count)
		field_fault(f, "header needs hosts");
	buf_text(out, count && !*header ? DEFAULT_HEADER : header);
	buf_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++)
		buf_text(out, json_string_value(json_array_get(hosts, i)));
}

static int ask_store(struct request *req, struct fields *f, const struct control_request *message,
		     answer_fn *on_answer)
{
	const char *value = field_text(f, req->json, "value");
	AUTO_BUF struct buf tail = { 0 };
	int result;

	field_require(f, req->json, "value");
	if (strlen(value) > SECRET_VALUE_MAX)
		field_fault(f, "value is over the limit of %lu bytes", SECRET_VALUE_MAX);
	buf_text(&tail, value);
	field_map(f, req->json, "metadata", METADATA_MAX, &tail);
	read_binding(f, req->json, &tail);
	if (tail.len > CONTROL_TAIL_MAX)
		field_fault(f, "header and hosts are too long");
	result = f->bad ? -1 : request_ask(req, message, &tail, on_answer);
	OPENSSL_cleanse(tail.data, tail.len);
	return result;
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, describe(&answer->reply.secret, buf_reader(&answer->tail)));
}

int secrets_create(struct request *req, struct error *err)
{
	static const char *const names[] = {
		"name", "value", "metadata", "randomizedPlaceholder", "hosts", "header", NULL,
	};
	struct control_request message = request_message(req, OP_SECRET_CREATE);
	struct fields f = { err, false };

	field_only(&f, req->json, names);
	field_require(&f, req->json, "name");
	if (!set_name(&message, field_text(&f, req->json, "name")))
		field_fault(&f, "name is over the limit of %d bytes", NAME_SIZE - 1);
	message.secret.randomized = field_flag(&f, req->json, "randomizedPlaceholder", false);
	return ask_store(req, &f, &message, on_created);
}

static int reply_without_placeholder(struct request *req, const struct answer *answer,
				     UNUSED struct error *err)
{
	json_t *out = describe(&answer->reply.secret, buf_reader(&answer->tail));

	json_object_del(out, "placeholder");
	return reply_json(req, 200, out);
}

int secrets_update(struct request *req, struct error *err)
{
	static const char *const names[] = { "value", "metadata", "hosts", "header", NULL };
	struct control_request message = request_message(req, OP_SECRET_UPDATE);
	struct fields f = { err, false };

	if (name_from_path(req, &message, err) < 0)
		return -1;
	field_only(&f, req->json, names);
	message.secret.keep_metadata = !field_get(req->json, "metadata");
	message.secret.keep_binding = !field_get(req->json, "hosts");
	return ask_store(req, &f, &message, reply_without_placeholder);
}

static int on_found(struct request *req, const struct answer *answer, struct error *err)
{
	if (pairs_get(&req->query, "includePlaceholder") && !*answer->reply.secret.placeholder)
		return fail(err, ERR_FORBIDDEN, "a read-only key cannot see a placeholder");
	return reply_json(req, 200, describe(&answer->reply.secret, buf_reader(&answer->tail)));
}

int secrets_get(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SECRET_GET);
	const char *include = pairs_get(&req->query, "includePlaceholder");
	bool wanted = !include || strcasecmp(include, "true") == 0;

	if (!wanted && strcasecmp(include, "false") != 0)
		return fail(err, ERR_INVALID, "includePlaceholder must be true or false");
	if (name_from_path(req, &message, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, wanted ? on_found : reply_without_placeholder);
}

int secrets_delete(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SECRET_DELETE);

	if (name_from_path(req, &message, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, reply_no_content);
}

/* A page's token is the last key of the one before, so a deletion makes no page skip a secret. */
static int compare_keys(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static int on_all(struct request *req, const struct answer *answer, struct error *err)
{
	const char *after = pairs_text(&req->query, "nextToken"), *keys[SECRETS_MAX], *key;
	struct reader items = buf_reader(&answer->items), tail;
	AUTO_JSON json_t *secrets = json_object();
	uint64_t limit = CONTROL_PAGE_MAX;
	struct control_reply item;
	json_t *secret;
	size_t count = 0;

	if (request_query_number(req, "limit", 1, CONTROL_PAGE_MAX, &limit, err) < 0)
		return -1;
	while (control_next_item(&items, &item, &tail)) {
		AUTO_FREE char *own =
			xasprintf("%016lu-%s", item.secret.created_ms, item.secret.id);

		json_object_set_new(secrets, own, describe(&item.secret, tail));
	}
	json_object_foreach(secrets, key, secret)
		if (strcmp(key, after) > 0 && count < SECRETS_MAX)
			keys[count++] = key;
	qsort(keys, count, sizeof(*keys), compare_keys);
	if (count > limit)
		reply_header(req, "x-next-token", keys[limit - 1]);
	buf_u8(&req->reply.body, '[');
	for (size_t i = 0; i < MIN(count, limit); i++)
		reply_item(req, json_incref(json_object_get(secrets, keys[i])));
	return reply_end_items(req, "]");
}

int secrets_list(struct request *req, struct error *err)
{
	const char *token = pairs_text(&req->query, "nextToken");
	uint64_t created_ms;

	if (*token && !text_to_number(token, strcspn(token, "-"), UINT64_MAX, &created_ms))
		return fail(err, ERR_INVALID, "nextToken is not one that this server gave");
	return request_ask_plain(req, OP_SECRET_LIST, on_all);
}
