/*
 * doctor.c - the command doctor: each link from this machine to a guest's command, in turn.
 * Runs in: redoubt. Trusts: no text in a reply.
 */
#include "doctor.h"

#include <string.h>
#include <time.h>

#include "appliance.h"
#include "command.h"
#include "process.h"
#include "progress.h"
#include "table.h"
#include "text.h"

#define SKEW_MAX_S 120
#define DISK_LOW_MIB 1024
#define PROBE_TIMEOUT_S 120

static enum verdict check_login(struct patient *patient, struct error *said)
{
	static struct server server;

	if (appliance_choose(&server, arguments_get(patient->args, &opt_appliance), said) < 0)
		return FAILED;
	client_open(&patient->client, &server);
	return SAY(FINE, "%.100s, from %s%s", server.api.authority,
		   server.login ? "the login " : "E2B_API_URL", server.login ? server.login : "");
}

static enum verdict check_connection(struct patient *patient, struct error *said)
{
	struct client *client = &patient->client;

	if (http_connect(&client->api, said) < 0 || http_connect(client->sandboxes, said) < 0) {
		const struct error cause = *said;

		if (cause.kind == ERR_UNAUTHENTICATED)
			return FAILED;
		return SAY(FAILED, "%.150s; check the URL, and that the appliance is on",
			   cause.text);
	}
	if (!client->api.url->tls || !client->sandboxes->url->tls)
		return SAY(WARNING, "it is not encrypted; use https://");
	return SAY(FINE, "its certificate is trusted");
}

static enum verdict check_key(struct patient *patient, struct error *said)
{
	if (client_call(&patient->client, "GET", OWN_ROUTES "/whoami", NULL, &patient->caller,
			said) < 0) {
		const struct error cause = *said;

		return SAY(FAILED, "%.150s; get a key from an administrator, for redoubt login",
			   cause.text);
	}
	return SAY(FINE, "%.64s, %.20s of team %.64s", member_text(patient->caller, "name"),
		   member_text(patient->caller, "role"), member_text(patient->caller, "teamName"));
}

static enum verdict check_appliance(struct patient *patient, struct error *said)
{
	if (client_call(&patient->client, "GET", OWN_ROUTES "/status", NULL, &patient->status,
			said) < 0)
		return FAILED;
	if (!json_is_true(json_object_get(patient->status, "ready")))
		return SAY(FAILED, "it is not ready: %.150s; wait, or look at its screen",
			   member_text(patient->status, "problem"));
	return SAY(FINE, "it is ready");
}

static enum verdict check_version(struct patient *patient, struct error *said)
{
	const char *theirs = member_text(patient->status, "version");

	if (strcmp(theirs, REDOUBT_VERSION) == 0)
		return SAY(FINE, "%s on both", theirs);
	return SAY(WARNING, "%.40s there, and " REDOUBT_VERSION " here; update the older", theirs);
}

static enum verdict check_clock(struct patient *patient, struct error *said)
{
	struct tm theirs = { 0 };
	long long skew_s;

	if (!strptime(member_text(patient->status, "time"), "%Y-%m-%dT%H:%M:%S", &theirs))
		return SAY(WARNING, "the appliance does not tell its time; update it");
	skew_s = llabs((long long)(timegm(&theirs) - time(NULL)));
	if (skew_s > SKEW_MAX_S)
		return SAY(WARNING, "it is %lld s from this machine's; correct the wrong one",
			   skew_s);
	return SAY(FINE, "it agrees with this machine's");
}

static enum verdict check_disk(struct patient *patient, struct error *said)
{
	const json_int_t mib =
		json_integer_value(json_object_get(patient->status, "diskAvailableMB"));

	if (!json_is_true(json_object_get(patient->status, "persistent")))
		return SAY(WARNING,
			   "there is none, so a restart loses everything; set up a data disk");
	if (mib < DISK_LOW_MIB)
		return SAY(WARNING, "only %lld MiB is available; remove snapshots or volumes", mib);
	return SAY(FINE, "%lld MiB is available", mib);
}

static enum verdict check_sandbox(struct patient *patient, struct error *said)
{
	const struct process_spec spec = { .argv = (const char *const[]){ "true", NULL },
					   .timeout_s = PROBE_TIMEOUT_S };
	AUTO_JSON json_t *request =
		json_pack("{ss si}", "templateID", "base", "timeout", PROBE_TIMEOUT_S);
	struct client *client = &patient->client;
	AUTO_BUF struct buf output = { 0 };
	struct sandbox sandbox;
	struct process process;
	struct error ignored; /* it times out */
	int status;

	if (sandbox_create(client, request, &sandbox, said) < 0)
		return said->kind == ERR_FORBIDDEN
			       ? SAY(WARNING, "this key may not start one; ask for a member's")
			       : FAILED;
	status = process_start(client, &sandbox, &spec, &process, said) < 0
			 ? -1
			 : process_collect(&process, &output, said);
	sandbox_kill(client, sandbox.id, &ignored);
	if (status > 0)
		return SAY(FAILED, "`true` ended with status %d; see redoubt logs %s", status,
			   sandbox.id);
	return status < 0 ? FAILED : SAY(FINE, "a new one ran a command");
}

static const struct check checks[] = {
	{ "login", check_login },     { "connection", check_connection },
	{ "key", check_key },	      { "appliance", check_appliance },
	{ "version", check_version }, { "clock", check_clock },
	{ "disk", check_disk },	      { "sandbox", check_sandbox },
};

int doctor_examine(const struct arguments *args, const struct check *more, size_t more_count,
		   void (*tidy)(struct patient *patient))
{
	static const struct column columns[] = {
		{ "CHECK", "check", NULL },
		{ "RESULT", "result", NULL },
		{ "FINDING", "finding", NULL },
		{ NULL },
	};
	struct patient patient = { .args = args };
	AUTO_JSON json_t *rows = json_array();
	enum verdict verdict = FINE;

	progress_begin("checking", ARRAY_LEN(checks) + more_count, PROGRESS_ITEMS);
	for (size_t i = 0; i < ARRAY_LEN(checks) + more_count && verdict != FAILED; i++) {
		const struct check *check =
			i < ARRAY_LEN(checks) ? &checks[i] : &more[i - ARRAY_LEN(checks)];
		const char *const results[] = { "failed", "ok", "warning" };
		AUTO_FREE char *finding = NULL;
		struct error said;

		verdict = check->run(&patient, &said);
		finding = xasprintf("%s%s", said.text,
				    verdict == FAILED && !strstr(said.text, "; ")
					    ? "; correct that, or show it to an administrator"
					    : "");
		json_array_append_new(rows, json_pack("{ss ss so}", "check", check->name, "result",
						      results[verdict + 1], "finding",
						      member_of_bytes(finding)));
		progress_add(1);
	}
	progress_end();
	table_show(args, columns, rows);
	if (tidy)
		tidy(&patient);
	if (patient.client.server)
		client_close(&patient.client);
	json_decref(patient.caller);
	json_decref(patient.status);
	return verdict == FAILED ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int command_doctor(UNUSED struct client *none, const struct arguments *args,
			  UNUSED struct error *err)
{
	return doctor_examine(args, NULL, 0, NULL);
}

const struct command doctor_commands[] = {
	{ "doctor",
	  "",
	  "check the login, the appliance and a new sandbox, and say what to mend",
	  command_doctor,
	  { 0, 0, NULL, false },
	  "redoubt doctor\n"
	  "redoubt doctor --appliance lab",
	  COMMAND_LOCAL },
	{ NULL },
};
