/*
 * updates.c - staging an update, its report, and applying it.
 * Trusts: nothing of a bundle, which it only relays.
 */
#include "handlers.h"
#include "stream.h"

static json_t *describe_last(const struct control_update *update)
{
	static const char *const states[] = {
		[UPDATE_WRITING] = "writing", [UPDATE_WRITTEN] = "written",
		[UPDATE_ON_TRIAL] = "trial",  [UPDATE_APPLIED] = "applied",
		[UPDATE_FAILED] = "failed",
	};
	json_t *out;

	if (update->state == UPDATE_NONE || update->state >= ARRAY_LEN(states))
		return json_null();
	out = json_pack("{ss so so so}", "state", states[update->state], "from",
			json_of_text(update->from), "to", json_of_text(update->to), "time",
			json_of_time(update->time_ms));
	json_set_text(out, "cause", update->cause);
	return out;
}

static json_t *describe_staged(const struct control_staged *staged)
{
	if (!*staged->id)
		return json_null();
	return json_pack(
		"{so so so so sb sb sb so so so so so}", "id", json_of_text(staged->id), "version",
		json_of_text(staged->version), "builtAt", json_of_time(staged->built_ms), "kernel",
		json_of_text(staged->kernel), "downgrade", staged->is_downgrade, "changesKernel",
		staged->changes_kernel, "warmsTemplates", staged->warms_templates,
		"sandboxesToPause", json_of_number(staged->to_pause), "sandboxesToEnd",
		json_of_number(staged->to_end), "pausedSandboxes", json_of_number(staged->paused),
		"snapshots", json_of_number(staged->snapshots), "templateBuilds",
		json_of_number(staged->templates));
}

static int on_update(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_update *update = &answer->reply.update;

	return reply_json(req, 200,
			  json_pack("{so so}", "last", describe_last(update), "staged",
				    describe_staged(&update->staged)));
}

int updates_get(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_UPDATE_GET, on_update);
}

int updates_upload(struct request *req, struct error *err)
{
	const struct control_request message = request_message(req, OP_UPDATE_STAGE);

	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return stream_ask(req, &message, stream_receive, on_update, err);
}

int updates_read_media(struct request *req, struct error *err)
{
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ NULL });
	return f.bad ? -1 : request_ask_plain(req, OP_UPDATE_STAGE, on_update);
}

int updates_apply(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_UPDATE_APPLY);
	struct fields f = { err, false };

	field_only(&f, req->json,
		   (const char *const[]){ "id", "allowDowngrade", "allowMemoryLoss", NULL });
	field_require(&f, req->json, "id");
	FIELD_COPY(&f, req->json, "id", message.update.id);
	message.update.allow_downgrade = field_flag(&f, req->json, "allowDowngrade", false);
	message.update.allow_memory_loss = field_flag(&f, req->json, "allowMemoryLoss", false);
	return f.bad ? -1 : request_ask(req, &message, NULL, reply_no_content);
}
