/*
 * rows.c - what each row does and times, the same for every subject.
 * Runs in: bench-driver.
 */
#include "rows.h"

#include <string.h>

#include "crowd_rows.h"
#include "meter.h"
#include "saved_rows.h"

#define TRANSFER_MIB 64 /* as in peers.py */
#define SETTLE_LOOKS 3000
#define CROWDED_LOOKS 150 /* idle runsc sandboxes never leave an emulated CPU idle */
#define LOOK_MS 200
#define QUIET_SHARE 0.25 /* idle time is told in hundredths of a second */

int row_try_settle(const struct subject *subject, int looks, struct error *err)
{
	while (looks--) {
		int ready = subject->is_ready ? subject->is_ready(err) : 1;
		double busy;

		if (ready < 0 || meter_busy_share(LOOK_MS, &busy, err) < 0)
			return -1;
		if (ready && busy <= QUIET_SHARE)
			return 1;
	}
	return 0;
}

int row_settle(const struct subject *subject, struct error *err)
{
	const int settled = row_try_settle(subject, SETTLE_LOOKS, err);

	if (!settled)
		return fail(err, ERR_DEADLINE, "the appliance did not become idle");
	return settled < 0 ? -1 : 0;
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

static int repeat_command(const struct subject *subject, size_t count, bool flushes,
			  json_t *samples, struct error *err)
{
	if (subject->start(0, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < WARM_UPS + count; i++) {
		struct meter meter;

		if (flushes)
			sync();
		if (row_settle(subject, err) < 0 || meter_begin(&meter, err) < 0 ||
		    subject->exec(0, err) < 0 || meter_end(&meter, add_sample(samples), err) < 0)
			return -1;
	}
	drop_warm_ups(samples);
	return subject->stop(0, err);
}

static int row_exec(const struct subject *subject, size_t count, json_t *samples, struct error *err)
{
	return repeat_command(subject, count, false, samples, err);
}

/*
 * The command moves TRANSFER_MIB, and its own start is counted too. The host writes back what one
 * run wrote before the next begins.
 */
static int row_transfer(const struct subject *subject, size_t count, json_t *samples,
			struct error *err)
{
	if (repeat_command(subject, count, true, samples, err) < 0)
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
	if (row_try_settle(subject, CROWDED_LOOKS, err) < 0 ||
	    meter_available_mib(&after_mib, err) < 0)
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
		{ "start_burst", row_start_burst },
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
		{ "disk", row_transfer },
		{ "disk_read", row_transfer },
		{ "idle_memory", row_idle_memory },
		{ "idle_wakeups", row_idle_wakeups },
		{ "density", row_density },
		{ "cell", row_start },
		{ "idle_memory_interpreter", row_idle_memory },
	};

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (strcmp(rows[i].name, name) == 0)
			return rows[i].measure;
	return NULL;
}
