/*
 * templates.c - the templates that a sandbox can start from.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "handlers.h"

/* The SDKs require every field. As at E2B, a built-in template shows no one's use of it. */
static json_t *describe(const struct control_reply *item, UNUSED struct reader tail)
{
	const struct control_template *template = &item->template;
	json_t *out = json_pack("{sb sb ss ss sn sn si si}", "public", true, "isDefault", true,
				"buildStatus", "ready", "envdVersion", ENVD_VERSION, "createdBy",
				"lastSpawnedAt", "spawnCount", 0, "buildCount", 0);

	json_set_text(out, "templateID", template->id);
	json_set_text(out, "buildID", template->build_id);
	json_object_set_new(out, "aliases", json_pack("[o]", json_of_text(template->name)));
	json_object_set_new(out, "names", json_pack("[o]", json_of_text(template->name)));
	json_object_set_new(out, "cpuCount", json_of_number(template->vcpus));
	json_object_set_new(out, "memoryMB", json_of_number(template->memory_mib));
	json_object_set_new(out, "diskSizeMB", json_of_number(template->disk_mib));
	json_object_set_new(out, "createdAt", json_of_time(template->created_ms));
	json_object_set_new(out, "updatedAt", json_of_time(template->created_ms));
	return out;
}

static int on_all(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe);
}

int templates_list(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_TEMPLATE_LIST, on_all);
}

static int reply_found(struct request *req, const char *id, bool is_public)
{
	return reply_json(
		req, 200,
		json_pack("{so sb}", "templateID", json_of_text(id), "public", is_public));
}

static int on_snapshots(struct request *req, const struct answer *answer, struct error *err)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		if (snapshots_match(&item.snapshot, req->params[0]))
			return reply_found(req, item.snapshot.id, false);
	return fail(err, ERR_NOT_FOUND, "template \"%.128s\" does not exist", req->params[0]);
}

static int on_candidates(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const char *asked = req->params[0], *tag = strchrnul(asked, ':');
	size_t len = strcmp(tag, ":default") == 0 ? (size_t)(tag - asked) : strlen(asked);
	AUTO_FREE char *name = xmemdup(asked, len);
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		if (strcmp(item.template.name, name) == 0 || strcmp(item.template.id, name) == 0)
			return reply_found(req, item.template.id, true);
	return request_ask_plain(req, OP_SNAPSHOT_LIST, on_snapshots);
}

int templates_find(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_TEMPLATE_LIST, on_candidates);
}
