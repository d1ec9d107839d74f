/*
 * pausing.c - pause and resume, and the options that make a sandbox save itself.
 * Trusts: the supervisor's answers, and nothing in a request.
 *
 * The SDKs can send no field of Redoubt's own, so its options are metadata under a reserved prefix.
 */
#include <string.h>

#include "handlers.h"
#include "text.h"

#define RESERVED "redoubt."
#define STANDBY_KEY RESERVED "standby"
#define CHECKPOINTS_KEY RESERVED "checkpoints"

static uint32_t read_reserved(struct fields *f, const char *name, json_t *value, uint32_t max)
{
	const char *text = json_is_string(value) ? json_string_value(value) : "";
	uint64_t number;

	if (text_to_number(text, strlen(text), max, &number))
		return (uint32_t)number;
	field_fault(f, "metadata: %s must be a whole number from 0 to %u", name, max);
	return 0;
}

void pausing_read_lifecycle(struct fields *f, json_t *body, struct control_lifecycle *lifecycle)
{
	json_t *metadata = field_object(f, body, "metadata"), *value;
	const char *name;

	lifecycle->auto_pause = field_flag(f, body, "autoPause", false);
	lifecycle->auto_pause_disk_only = !field_flag(f, body, "autoPauseMemory", true);
	lifecycle->auto_resume =
		field_flag(f, field_object(f, body, "autoResume"), "enabled", false);
	if (lifecycle->auto_pause_disk_only && !lifecycle->auto_pause)
		field_fault(f, "autoPauseMemory: false needs autoPause");
	if (lifecycle->auto_pause_disk_only && lifecycle->auto_resume)
		field_fault(f, "autoResume cannot go with autoPauseMemory: false");
	json_object_foreach(metadata, name, value) {
		if (strcmp(name, STANDBY_KEY) == 0)
			lifecycle->standby_s = read_reserved(f, name, value, UINT32_MAX);
		else if (strcmp(name, CHECKPOINTS_KEY) == 0)
			lifecycle->auto_checkpoints =
				read_reserved(f, name, value, CHECKPOINTS_MAX - 1);
		else if (strncmp(name, RESERVED, strlen(RESERVED)) == 0 &&
			 strcmp(name, LABELS_KEY) != 0)
			field_fault(f,
				    "metadata: %.64s is not supported: names that begin with %s "
				    "are reserved for Redoubt's options",
				    name, RESERVED);
	}
}

void pausing_describe_state(const struct control_sandbox *sandbox, json_t *out)
{
	json_object_set_new(out, "state", json_string(sandbox->paused ? "paused" : "running"));
	json_object_set_new(out, "pausedRetentionSeconds", json_null());
	json_object_set_new(out, "expiresAt",
			    sandbox->expires_ms ? json_of_time(sandbox->expires_ms) : json_null());
	if (sandbox->paused)
		json_object_update_new(out, json_pack("{sb sb}", "memory", !sandbox->disk_only,
						      "diskSynced", sandbox->disk_synced));
	else if (sandbox->lifecycle.standby_s)
		json_object_set_new(out, "standby", json_boolean(sandbox->standby));
}

json_t *pausing_describe_lifecycle(const struct control_lifecycle *lifecycle)
{
	return json_pack("{ss sb}", "onTimeout", lifecycle->auto_pause ? "pause" : "kill",
			 "autoResume", lifecycle->auto_resume);
}

int pausing_pause(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SANDBOX_PAUSE);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "memory", "requireHealthyGuest", NULL });
	TEXT_COPY(message.capture.id, req->sandbox);
	message.capture.disk_only = !field_flag(&f, req->json, "memory", true);
	message.capture.must_sync = field_flag(&f, req->json, "requireHealthyGuest", false);
	if (f.bad)
		return -1;
	req->on_failure = create_forbid_blind_retry; /* each try would freeze the guest again */
	return request_ask(req, &message, NULL, reply_no_content);
}

static int ask_connect(struct request *req, uint32_t default_timeout_s, bool only_paused,
		       answer_fn *on_answer, struct error *err)
{
	static const char *const names[] = { "timeout",	 "memory",   "autoPause",
					     "cpuCount", "memoryMB", NULL };
	struct control_request message = request_message(req, OP_SANDBOX_CONNECT);
	struct fields f = { err, false };

	field_only(&f, req->json, names);
	TEXT_COPY(message.sandbox.id, req->sandbox);
	message.sandbox.timeout_s =
		(uint32_t)field_number(&f, req->json, "timeout", UINT32_MAX, default_timeout_s);
	message.sandbox.only_paused = only_paused;
	message.sandbox.from_disk = !field_flag(&f, req->json, "memory", true);
	create_refuse_unbuilt(&f, req->json);
	if (field_flag(&f, req->json, "autoPause", false))
		field_fault(&f, "the option autoPause is not supported here: set it at create");
	return f.bad ? -1 : request_ask(req, &message, NULL, on_answer);
}

int pausing_connect(struct request *req, uint32_t default_timeout_s, answer_fn *on_answer,
		    struct error *err)
{
	return ask_connect(req, default_timeout_s, false, on_answer, err);
}

static int on_resumed(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, sandboxes_describe_access(&answer->reply.sandbox));
}

int pausing_resume(struct request *req, struct error *err)
{
	return ask_connect(req, DEFAULT_V1_TIMEOUT_S, true, on_resumed, err);
}
