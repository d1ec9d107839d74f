/*
 * rows.c - what each row does and times, the same for every subject.
 * Runs in: bench-driver.
 */
#include "rows.h"

#include <string.h>

#include "meter.h"
#include "saved_rows.h"

#define WARM_UPS 2 /* runs that fill the caches and are not counted */
#define TRANSFER_MIB 64 /* as in peers.py */
#define SETTLE_TRIES 3000

int row_settle(const struct subject *subject, struct error *err)
{
	for (int try = 0; try < SETTLE_TRIES; try++) {
		int ready = subject->is_ready(err);
		int quiet = ready < 0 ? -1 : meter_is_quiet(err);

		if (quiet < 0)
			return -1;
		if (ready && quiet)
			return 0;
	}
	return fail(err, ERR_DEADLINE, "the appliance did not become idle");
}

static json_t *add_sample(json_t *samples)
{
	json_t *sample = json_object();

	json_array_append_new(samples, sample);
	return sample;
}

static void drop_warm_ups(json_t *samples)
{
	for (int i = 0; i < WARM_UPS; i++)
		json_array_remove(samples, 0);
}

static int row_start(const struct subject *subject, size_t count, json_t *samples,
		     struct error *err)
{
	for (size_t i = 0; i < WARM_UPS + count; i++) {
		json_t *sample = add_sample(samples);
		struct meter meter;

		if (row_settle(subject, err) < 0 || meter_begin(&meter, err) < 0 ||
		    subject->start(0, sample, err) < 0 || meter_end(&meter, sample, err) < 0 ||
		    subject->stop(0, err) < 0)
			return -1;
	}
	drop_warm_ups(samples);
	return 0;
}

static int row_exec(const struct subject *subject, size_t count, json_t *samples, struct error *err)
{
	if (subject->start(0, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < WARM_UPS + count; i++) {
		struct meter meter;

		if (row_settle(subject, err) < 0 || meter_begin(&meter, err) < 0 ||
		    subject->exec(0, err) < 0 || meter_end(&meter, add_sample(samples), err) < 0)
			return -1;
	}
	drop_warm_ups(samples);
	return subject->stop(0, err);
}

/* The command moves TRANSFER_MIB, and its own start is counted too. */
static int row_transfer(const struct subject *subject, size_t count, json_t *samples,
			struct error *err)
{
	if (row_exec(subject, count, samples, err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(samples); i++) {
		json_t *value = json_object_get(json_array_get(samples, i), "value");

		json_real_set(value, TRANSFER_MIB * 1000 / json_real_value(value));
	}
	return 0;
}

int row_read_memory(const struct subject *subject, double *mib, struct error *err)
{
	return row_settle(subject, err) < 0 ? -1 : meter_available_mib(mib, err);
}

/* Each sandbox must still answer afterwards: one that had died would cost nothing. */
static int row_idle_memory(const struct subject *subject, size_t count, json_t *samples,
			   struct error *err)
{
	double before_mib, after_mib;

	if (subject->start(0, NULL, err) < 0 || subject->stop(0, err) < 0 ||
	    row_read_memory(subject, &before_mib, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (subject->start(i, NULL, err) < 0)
			return fail_wrap(err, "sandbox %zu", i);
	if (row_read_memory(subject, &after_mib, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (subject->exec(i, err) < 0 || subject->stop(i, err) < 0)
			return fail_wrap(err, "sandbox %zu", i);
	json_object_update_new(add_sample(samples),
			       json_pack("{sfsI}", "value",
					 (before_mib - after_mib) / (double)count, "sandboxes",
					 (json_int_t)count));
	return 0;
}

row_fn *row_find(const char *name)
{
	static const struct {
		const char *name;
		row_fn *measure;
	} rows[] = {
		{ "start", row_start },
		{ "start_unpooled", row_start },
		{ "exec", row_exec },
		{ "checkpoint", row_checkpoint },
		{ "checkpoint_4g", row_checkpoint },
		{ "rollback", row_rollback },
		{ "undo", row_undo },
		{ "fork", row_fork },
		{ "resume", row_resume },
		{ "wake", row_wake },
		{ "fork_memory", row_fork_memory },
		{ "start_net", row_start },
		{ "net", row_transfer },
		{ "net_upload", row_transfer },
		{ "idle_memory", row_idle_memory },
		{ "cell", row_start },
		{ "idle_memory_interpreter", row_idle_memory },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (strcmp(rows[i].name, name) == 0)
			return rows[i].measure;
	return NULL;
}
