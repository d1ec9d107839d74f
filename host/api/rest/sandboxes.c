/*
 * sandboxes.c - requests about one sandbox, and how a sandbox is described.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include "handlers.h"
#include "identity.h"
#include "metadata.h"

static json_t *describe(const struct control_sandbox *sandbox)
{
	json_t *out = json_pack("{ss so ss ss}", "sandboxID", sandbox->id, "templateID",
				json_of_text(sandbox->template_id), "clientID",
				*sandbox->node ? sandbox->node : identity_get()->node_id,
				"envdVersion", ENVD_VERSION);

	json_set_text(out, "alias", sandbox->template_name);
	return out;
}

json_t *sandboxes_describe_access(const struct control_sandbox *sandbox)
{
	json_t *out = describe(sandbox);

	json_set_text(out, "envdAccessToken", sandbox->access_token);
	json_set_text(out, "trafficAccessToken", sandbox->traffic_token);
	json_set_text(out, "domain", identity_get()->domain);
	return out;
}

json_t *sandboxes_describe_listed(const struct control_sandbox *sandbox, struct reader tail)
{
	json_t *out = describe(sandbox);

	json_object_set_new(out, "startedAt", json_of_time(sandbox->started_ms));
	json_object_set_new(out, "endAt", json_of_time(sandbox->end_ms));
	json_object_set_new(out, "cpuCount", json_of_number(sandbox->vcpus));
	json_object_set_new(out, "memoryMB", json_of_number(sandbox->memory_mib));
	json_object_set_new(out, "diskSizeMB", json_of_number(sandbox->disk_mib));
	json_object_set_new(out, "metadata", metadata_describe(tail));
	json_object_set_new(out, "volumeMounts", volumes_describe_mounts(tail));
	pausing_describe_state(sandbox, out);
	return out;
}

static int on_found(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_sandbox *sandbox = &answer->reply.sandbox;
	json_t *out = sandboxes_describe_listed(sandbox, buf_reader(&answer->tail));
	json_t *network = json_pack("{sb}", "allowPublicTraffic", !sandbox->private_ports);

	json_set_text(network, "maskRequestHost", sandbox->mask_host);
	json_object_update_new(out, sandboxes_describe_access(sandbox));
	json_object_set_new(out, "network", network);
	json_object_set_new(out, "lifecycle", pausing_describe_lifecycle(&sandbox->lifecycle));
	return network_reply_with_options(req, out);
}

int sandboxes_get(struct request *req, UNUSED struct error *err)
{
	return request_ask_sandbox(req, OP_SANDBOX_GET, 0, on_found);
}

int sandboxes_kill(struct request *req, UNUSED struct error *err)
{
	return request_ask_sandbox(req, OP_SANDBOX_KILL, 0, reply_no_content);
}

static int on_connected(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_sandbox *sandbox = &answer->reply.sandbox;

	return reply_json(req, sandbox->resumed ? 201 : 200, sandboxes_describe_access(sandbox));
}

int sandboxes_connect(struct request *req, struct error *err)
{
	return pausing_connect(req, DEFAULT_TIMEOUT_S, on_connected, err);
}

int sandboxes_timeout(struct request *req, struct error *err)
{
	struct fields f = { err, false };
	uint64_t timeout_s = field_number(&f, req->json, "timeout", UINT32_MAX, 0);

	field_only(&f, req->json, (const char *const[]){ "timeout", NULL });
	field_require(&f, req->json, "timeout");
	if (f.bad)
		return -1;
	return request_ask_sandbox(req, OP_SANDBOX_TIMEOUT, (uint32_t)timeout_s, reply_no_content);
}

int sandboxes_refresh(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SANDBOX_CONNECT);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "duration", NULL });
	TEXT_COPY(message.sandbox.id, req->sandbox);
	message.sandbox.only_running = true;
	message.sandbox.timeout_s =
		(uint32_t)field_number(&f, req->json, "duration", UINT32_MAX, DEFAULT_V1_TIMEOUT_S);
	return f.bad ? -1 : request_ask(req, &message, NULL, reply_no_content);
}
