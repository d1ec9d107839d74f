/*
 * volumes.c - making, listing and deleting a team's volumes, and a sandbox's mounts of them.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "handlers.h"

#define DEFAULT_SIZE_MIB 4096

static json_t *describe(const struct control_reply *reply, UNUSED struct reader tail)
{
	const struct control_volume *volume = &reply->volume;

	return json_pack("{ss ss so so}", "volumeID", volume->id, "name", volume->name, "sizeMB",
			 json_of_number(volume->size_mib), "createdAt",
			 json_of_time(volume->created_ms));
}

/* The SDKs need the token's field, so a read-only key gets an empty one. */
static int on_volume(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	json_t *out = describe(&answer->reply, buf_reader(&answer->tail));

	json_object_set_new(out, "token", json_of_text(answer->reply.volume.token));
	return reply_json(req, strcmp(req->method, "POST") == 0 ? 201 : 200, out);
}

int volumes_create(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_VOLUME_CREATE);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "name", "sizeMB", NULL });
	field_require(&f, req->json, "name");
	FIELD_COPY(&f, req->json, "name", message.volume.name);
	message.volume.size_mib = (uint32_t)field_number(&f, req->json, "sizeMB",
							 VOLUME_SIZE_MAX_MIB, DEFAULT_SIZE_MIB);
	return f.bad ? -1 : request_ask(req, &message, NULL, on_volume);
}

static int on_all(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe);
}

int volumes_list(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_VOLUME_LIST, on_all);
}

int volumes_ask(struct request *req, struct control_request message, answer_fn *on_answer,
		struct error *err)
{
	if (!TEXT_COPY(message.volume.name, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "volume \"%.64s...\" was not found",
			    req->params[0]);
	return request_ask(req, &message, NULL, on_answer);
}

int volumes_get(struct request *req, struct error *err)
{
	return volumes_ask(req, request_message(req, OP_VOLUME_GET), on_volume, err);
}

int volumes_delete(struct request *req, struct error *err)
{
	return volumes_ask(req, request_message(req, OP_VOLUME_DELETE), reply_no_content, err);
}

void volumes_read_mounts(struct fields *f, json_t *body, struct buf *out)
{
	json_t *mounts = field_get(body, "volumeMounts");
	const size_t count = MIN(json_array_size(mounts), MOUNTS_MAX);

	if (mounts && (!json_is_array(mounts) || json_array_size(mounts) > MOUNTS_MAX))
		field_fault(f, "volumeMounts must be a list of at most %d mounts", MOUNTS_MAX);
	buf_u32(out, (uint32_t)(2 * count));
	for (size_t i = 0; i < count; i++) {
		json_t *mount = json_array_get(mounts, i);
		char name[NAME_SIZE] = "", path[MOUNT_PATH_MAX + 1] = "";

		if (!json_is_object(mount))
			field_fault(f, "each of volumeMounts must have a name and a path");
		field_only(f, mount, (const char *const[]){ "name", "path", NULL });
		field_require(f, mount, "name");
		field_require(f, mount, "path");
		FIELD_COPY(f, mount, "name", name);
		FIELD_COPY(f, mount, "path", path);
		for (size_t len = strlen(path); len > 1 && path[len - 1] == '/'; len--)
			path[len - 1] = '\0';
		buf_text(out, name);
		buf_text(out, path);
	}
}

json_t *volumes_describe_mounts(struct reader tail)
{
	json_t *out = json_array();
	struct text_list mounts;

	reader_list(&tail); /* the metadata */
	mounts = reader_list(&tail);
	for (uint32_t i = 0; i < mounts.count / MOUNT_TEXTS; i++) {
		json_t *mount = json_object();

		reader_text(&mounts.items); /* its id */
		json_set_text(mount, "name", reader_text(&mounts.items));
		json_set_text(mount, "path", reader_text(&mounts.items));
		json_array_append_new(out, mount);
	}
	return out;
}
