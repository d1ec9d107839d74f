/*
 * trial.c - healthy means: base can start, api is serving, the network is back, and saved memory
 * that ran before still runs. init keeps the deadline.
 * Runs in: supervisor.
 */
#include "trial.h"

#include "builtin.h"
#include "call.h"
#include "identity.h"
#include "job.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"
#include "survey.h"

#define POLL_MS 1000
#define ADDRESS_PATIENCE_MS 300000

static bool is_on_trial;
static void (*on_settled)(void);
static struct update_record record;
static struct error verdict; /* with no text while all is well */
static struct timer timer;
static struct job job;

int trial_admit(struct error *err)
{
	if (is_on_trial)
		return fail(
			err, ERR_UNAVAILABLE,
			"the appliance has been updated, and takes no work until it has proved healthy");
	return 0;
}

static int decide(UNUSED struct job *self, struct error *err)
{
	struct error why;

	if (!*verdict.text && !record.may_lose_memory && survey_check_fit(&why) < 0)
		verdict = why;
	if (*verdict.text) {
		log_line("giving up on this update: %s", verdict.text);
		return run_program(WORDS(STEWARD_PATH, "abandon", verdict.text), -1, -1, err);
	}
	if (run_program(WORDS(STEWARD_PATH, "commit"), -1, -1, err) < 0)
		return -1;
	survey_prune_images();
	return 0;
}

static void look(struct timer *self);

static void on_decided(UNUSED struct job *self, const struct error *failure)
{
	if (failure)
		log_line("end the trial: %s", failure->text);
	else if (!*verdict.text)
		log_line("the update to %s is applied", record.to);
	is_on_trial = access(TRIAL_FILE, F_OK) == 0;
	timer_start(&timer, is_on_trial ? 10UL * POLL_MS : 0, look);
}

static void look(UNUSED struct timer *self)
{
	const bool lacks_address = record.had_address && !*identity_urls();
	struct error problem;
	const bool is_ready = builtin_base(&problem) != NULL;

	if (!is_on_trial && is_ready) {
		on_settled();
		return;
	}
	if (!is_ready && !builtin_await("base"))
		verdict = problem;
	else if (lacks_address && clock_mono_ms() > ADDRESS_PATIENCE_MS)
		error_set(&verdict, ERR_UNAVAILABLE, "it had no network address after 5 minutes");
	if (is_on_trial && (*verdict.text || (is_ready && !lacks_address && call_has_clients())))
		job_start(&job, decide, on_decided);
	else
		timer_start(&timer, POLL_MS, look);
}

void trial_setup(void (*settled)(void))
{
	on_settled = settled;
	is_on_trial = access(TRIAL_FILE, F_OK) == 0;
	if (is_on_trial && update_record_read(&record, &verdict) == 0)
		verdict = (struct error){ 0 };
	look(NULL);
}
