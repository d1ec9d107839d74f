/*
 * selftest.c - the command selftest: after doctor's checks, all that a new machine must be able to
 * do, in one sandbox that it then removes.
 * Runs in: redoubt. Trusts: no text in a reply.
 */
#include <string.h>

#include "command.h"
#include "doctor.h"
#include "process.h"
#include "table.h"
#include "text.h"

#define LIFE_S 900

/* A process, which only memory can keep, and a file. */
#define START_WITNESS                                                                                     \
	"setsid sleep 3600 >/dev/null 2>&1 & echo $! >/tmp/witness; head -c 16M /dev/urandom >/tmp/data;" \
	"sha256sum /tmp/data >/tmp/sum"
#define ASK_WITNESS "grep -q sleep /proc/$(cat /tmp/witness)/cmdline && sha256sum -c /tmp/sum"

static struct sandbox subject;

static enum verdict run(struct patient *patient, const struct sandbox *sandbox, const char *script,
			struct error *said)
{
	const struct process_spec spec = {
		.argv = (const char *const[]){ "sh", "-c", script, NULL }, .timeout_s = LIFE_S
	};
	AUTO_BUF struct buf output = { 0 };
	AUTO_FREE char *text = NULL;
	struct process process;
	const int status = process_start(&patient->client, sandbox, &spec, &process, said) < 0
				   ? -1
				   : process_collect(&process, &output, said);

	text = text_of(&output);
	if (status > 0)
		return SAY(FAILED, "the guest's check ended with status %d: %.120s", status, text);
	return status < 0 ? FAILED : FINE;
}

static int post(struct patient *patient, const char *suffix, json_t **reply, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(subject.id, suffix);
	AUTO_JSON json_t *request = strcmp(suffix, "/connect") == 0
					    ? json_pack("{si}", "timeout", LIFE_S)
					    : json_object();

	return client_call_slow(&patient->client, "POST", target, request, reply, err);
}

static enum verdict check_protection(struct patient *patient, struct error *said)
{
	const json_t *lacks = json_object_get(patient->status, "lacks");
	AUTO_FREE char *list = table_value(patient->status, "lacks");

	if (json_array_size(lacks))
		return SAY(WARNING, "it lacks: %.200s", list);
	return SAY(FINE, "it is installed, with Secure Boot and a disk key in its TPM");
}

static enum verdict check_guest(struct patient *patient, struct error *said)
{
	AUTO_JSON json_t *request = json_pack("{ss si sb}", "templateID", "base", "timeout", LIFE_S,
					      "allow_internet_access", false);

	if (sandbox_create(&patient->client, request, &subject, said) < 0 ||
	    run(patient, &subject, START_WITNESS "; sync; " ASK_WITNESS, said) == FAILED)
		return FAILED;
	return SAY(FINE, "a sandbox wrote 16 MiB, and read it back");
}

static enum verdict check_containment(struct patient *patient, struct error *said)
{
	if (run(patient, &subject, "! grep -Ew 'vmx|svm' /proc/cpuinfo", said) == FAILED)
		return FAILED;
	return SAY(FINE, "it is offered no nested virtualization");
}

static enum verdict check_pause(struct patient *patient, struct error *said)
{
	if (post(patient, "/pause", NULL, said) < 0 || post(patient, "/connect", NULL, said) < 0 ||
	    run(patient, &subject, ASK_WITNESS, said) == FAILED)
		return FAILED;
	return SAY(FINE, "it was stored, and came back with its processes and files");
}

static enum verdict check_fork(struct patient *patient, struct error *said)
{
	AUTO_JSON json_t *results = NULL;
	enum verdict verdict;
	struct error ignored; /* it times out */
	struct sandbox child;
	const json_t *result;

	if (post(patient, "/fork", &results, said) < 0)
		return FAILED;
	result = json_array_get(results, 0);
	if (!json_object_get(result, "sandbox"))
		return SAY(FAILED, "%.200s",
			   member_text(json_object_get(result, "error"), "message"));
	if (sandbox_open(&patient->client,
			 member_text(json_object_get(result, "sandbox"), "sandboxID"), &child,
			 said) < 0)
		return FAILED;
	verdict = run(patient, &child, ASK_WITNESS " && rm /tmp/data", said);
	sandbox_kill(&patient->client, child.id, &ignored);
	if (verdict == FAILED || run(patient, &subject, ASK_WITNESS, said) == FAILED)
		return FAILED;
	return SAY(FINE, "a copy had the same processes, and files of its own");
}

static enum verdict check_audit(struct patient *patient, struct error *said)
{
	struct http *http = &patient->client.api;

	client_begin(&patient->client, "GET", OWN_ROUTES "/audit/actions?limit=500");
	if (http_send(http, NULL, 0, said) < 0 || client_await_success(http, said) < 0)
		return said->kind == ERR_FORBIDDEN
			       ? SAY(WARNING, "this key may not read it; use an administrator's")
			       : FAILED;
	if (http_read_all(http, 16 * MIB, said) < 0)
		return FAILED;
	if (!memmem(http->body.data, http->body.len, subject.id, strlen(subject.id)))
		return SAY(FAILED, "it has no record of the sandbox %s", subject.id);
	return SAY(FINE, "it has recorded that sandbox");
}

static void remove_subject(struct patient *patient)
{
	struct error failure;

	if (*subject.id && sandbox_kill(&patient->client, subject.id, &failure) < 0)
		text_report("remove the sandbox %s: %s", subject.id, failure.text);
}

static int command_selftest(UNUSED struct client *none, const struct arguments *args,
			    UNUSED struct error *err)
{
	static const struct check more[] = {
		{ "protection", check_protection },
		{ "guest", check_guest },
		{ "containment", check_containment },
		{ "pause", check_pause },
		{ "fork", check_fork },
		{ "audit", check_audit },
	};

	return doctor_examine(args, more, ARRAY_LEN(more), remove_subject);
}

const struct command selftest_commands[] = {
	{ "selftest",
	  "",
	  "prove a new machine: its protection, and that sandboxes run, pause and fork",
	  command_selftest,
	  { 0, 0, NULL, false },
	  "redoubt selftest",
	  COMMAND_LOCAL },
	{ NULL },
};
