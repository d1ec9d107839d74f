/*
 * status.c - what the appliance says of itself.
 * Trusts: the supervisor's answers.
 */
#include "bytes.h"
#include "handlers.h"
#include "identity.h"

static int on_health(struct request *req, const struct answer *answer, struct error *err)
{
	const char *problem = answer->reply.status.problem;

	if (*problem)
		return fail(err, ERR_UNAVAILABLE, "%s", problem);
	return reply_json(req, 200, json_pack("{sb}", "ready", true));
}

/* The answer must not depend on a key that the caller happens to send. */
int status_health(struct request *req, UNUSED struct error *err)
{
	struct control_request message = request_message(req, OP_STATUS);

	memset(message.key, 0, sizeof(message.key));
	return request_ask(req, &message, NULL, on_health);
}

int status_ca(struct request *req, UNUSED struct error *err)
{
	reply_begin(req, 200, "application/x-pem-file");
	bytes_add_text(&req->reply.body, identity_get()->ca_pem);
	return reply_end(req);
}

static json_t *list_lacks(const struct control_status *status)
{
	const struct {
		const char *name;
		bool is_there;
	} protections[] = {
		{ "installation", status->installed },
		{ "Secure Boot", status->secure_boot },
		{ "TPM", status->tpm },
		{ "disk encryption", status->sealed },
	};
	json_t *out = json_array();

	for (size_t i = 0; i < ARRAY_LEN(protections); i++)
		if (!protections[i].is_there)
			json_array_append_new(out, json_string(protections[i].name));
	return out;
}

static void add_nodes(json_t *out, struct reader tail)
{
	json_t *nodes = json_array();

	json_set_text(out, "node", reader_text(&tail));
	while (tail.left && !tail.bad)
		json_array_append_new(nodes, json_of_text(reader_text(&tail)));
	json_object_set_new(out, "nodes", nodes);
}

static int on_status(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_status *status = &answer->reply.status;
	const struct {
		const char *name;
		json_t *value;
	} members[] = {
		{ "ready", json_boolean(!*status->problem) },
		{ "version", json_of_text(status->version) },
		{ "time", json_of_time(status->time_ms) },
		{ "uptimeSeconds", json_of_number(status->uptime_s) },
		{ "clockSynchronized", json_boolean(status->clock_synchronized) },
		{ "kvm", json_boolean(status->kvm) },
		{ "persistent", json_boolean(status->persistent) },
		{ "rescueShell", json_boolean(status->rescue_shell) },
		{ "installed", json_boolean(status->installed) },
		{ "secureBoot", json_boolean(status->secure_boot) },
		{ "tpm", json_boolean(status->tpm) },
		{ "diskEncrypted", json_boolean(status->sealed) },
		{ "lacks", list_lacks(status) },
		{ "cpus", json_of_number(status->cpus) },
		{ "smt", json_boolean(status->smt) },
		{ "memoryPressure", json_string(pressure_name(status->pressure)) },
		{ "memoryTotalMB", json_of_number(status->memory_total_mib) },
		{ "memoryAvailableMB", json_of_number(status->memory_available_mib) },
		{ "diskTotalMB", json_of_number(status->disk_total_mib) },
		{ "diskAvailableMB", json_of_number(status->disk_available_mib) },
		{ "pooled", json_of_number(status->pooled) },
		{ "poolSize", json_of_number(status->pool_size) },
		{ "sandboxes", json_of_number(status->sandboxes) },
	};
	json_t *out = json_object();

	for (size_t i = 0; i < ARRAY_LEN(members); i++)
		json_object_set_new(out, members[i].name, members[i].value);
	json_set_text(out, "problem", status->problem);
	if (answer->tail.len)
		add_nodes(out, buf_reader(&answer->tail));
	json_set_text(out, "domain", identity_get()->domain);
	return reply_json(req, 200, out);
}

int status_get(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_STATUS, on_status);
}
