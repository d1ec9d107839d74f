/*
 * metrics.c - the samples that a guest keeps of its own CPU, memory and disk use.
 * Trusts: no frame from a guest; the figures are its own word.
 */
#include "bounds.h"
#include "bytes.h"
#include "handlers.h"

#define UNIX_S_MAX (UINT64_MAX / 1000)

struct sample {
	uint64_t time_ms;
	uint32_t cpus, cpu_hundredths;
	uint64_t memory_used, memory_total, cache, disk_used, disk_total;
};

struct survey {
	size_t count; /* of samples from this guest */
	uint64_t start_s, end_s;
	/* Of many sandboxes. */
	const char *ids; /* those not yet asked, in the query */
	struct sample latest;
	json_t *found;
};

static void survey_release(void *state)
{
	json_decref(((struct survey *)state)->found);
}

static int read_sample(struct survey *survey, struct frame *frame, struct sample *sample,
		       struct error *err)
{
	struct reader *r = &frame->payload;

	sample->time_ms = reader_u64(r);
	sample->cpus = reader_u32(r);
	sample->cpu_hundredths = reader_u32(r);
	sample->memory_used = reader_u64(r);
	sample->memory_total = reader_u64(r);
	sample->cache = reader_u64(r);
	sample->disk_used = reader_u64(r);
	sample->disk_total = reader_u64(r);
	if (frame->type != FRAME_SAMPLE || !reader_done(r))
		return call_reject(frame, err);
	if (++survey->count > METRICS_SAMPLES_MAX)
		return fail(err, ERR_INTERNAL, "the guest sent more than the limit of %d samples",
			    METRICS_SAMPLES_MAX);
	return 0;
}

static json_t *describe(const struct sample *sample)
{
	json_t *out = json_object();

	json_object_set_new(out, "timestamp", json_of_time(sample->time_ms));
	json_object_set_new(out, "timestampUnix", json_of_number(sample->time_ms / 1000));
	json_object_set_new(out, "cpuCount", json_of_number(sample->cpus));
	json_object_set_new(out, "cpuUsedPct", json_real(sample->cpu_hundredths / 100.0));
	json_object_set_new(out, "memUsed", json_of_number(sample->memory_used));
	json_object_set_new(out, "memTotal", json_of_number(sample->memory_total));
	json_object_set_new(out, "memCache", json_of_number(sample->cache));
	json_object_set_new(out, "diskUsed", json_of_number(sample->disk_used));
	json_object_set_new(out, "diskTotal", json_of_number(sample->disk_total));
	return out;
}

static int on_sample(struct request *req, struct frame *frame, struct error *err)
{
	struct survey *survey = req->state;
	struct sample sample;

	if (frame->type == FRAME_END)
		return reply_end_items(req, "]");
	if (read_sample(survey, frame, &sample, err) < 0)
		return -1;
	if (sample.time_ms / 1000 >= survey->start_s && sample.time_ms / 1000 <= survey->end_s)
		reply_item(req, describe(&sample));
	return 0;
}

/* A guest must not be able to tell the caller that its key is wrong, or its sandbox gone. */
static int blame_guest(UNUSED struct request *req, struct error *err)
{
	err->kind = ERR_UNAVAILABLE;
	return fail_wrap(err, "the guest gave no metrics");
}

static int on_sandbox(struct request *req, const struct answer *answer, struct error *err)
{
	buf_u8(&req->reply.body, '[');
	if (answer->reply.sandbox.paused)
		return reply_end_items(req, "]");
	req->on_failure = blame_guest;
	return request_call(req, FRAME_METRICS, NULL, on_sample, err);
}

int metrics_of_one(struct request *req, struct error *err)
{
	struct survey *survey = request_state_new(req, sizeof(*survey), survey_release);

	survey->end_s = UNIX_S_MAX;
	if (request_query_number(req, "start", 0, UNIX_S_MAX, &survey->start_s, err) < 0 ||
	    request_query_number(req, "end", 0, UNIX_S_MAX, &survey->end_s, err) < 0)
		return -1;
	return request_ask_sandbox(req, OP_SANDBOX_GET, 0, on_sandbox);
}

/* Of many sandboxes, those that are not the caller's or do not answer are left out. */

static step_fn ask_next;

static int move_on(struct request *req, UNUSED struct error *err)
{
	req->on_frame = NULL;
	req->step = ask_next;
	return 0;
}

static int skip_if_unknown(struct request *req, struct error *err)
{
	return err->kind == ERR_NOT_FOUND ? move_on(req, err) : -1;
}

static int on_latest_sample(struct request *req, struct frame *frame, struct error *err)
{
	struct survey *survey = req->state;

	if (frame->type != FRAME_END)
		return read_sample(survey, frame, &survey->latest, err);
	if (survey->count)
		json_object_set_new(survey->found, req->sandbox, describe(&survey->latest));
	return move_on(req, err);
}

static int on_one_of_many(struct request *req, const struct answer *answer, struct error *err)
{
	if (answer->reply.sandbox.paused || answer->reply.sandbox.standby)
		return move_on(req, err);
	req->on_failure = move_on;
	request_set_patience(req, REPORT_TIMEOUT_MS);
	return request_call(req, FRAME_METRICS, NULL, on_latest_sample, err);
}

static int ask_next(struct request *req, struct error *err)
{
	struct survey *survey = req->state;

	request_end_call(req);
	survey->count = 0;
	while (*survey->ids) {
		size_t len = strcspn(survey->ids, ",");
		AUTO_FREE char *id = xmemdup(survey->ids, len);

		survey->ids += len + (survey->ids[len] == ',');
		if (request_set_sandbox(req, id, err) < 0)
			continue;
		req->on_failure = skip_if_unknown;
		return request_ask_sandbox(req, OP_SANDBOX_GET, 0, on_one_of_many);
	}
	return reply_json(req, 200, json_pack("{sO}", "sandboxes", survey->found));
}

int metrics_of_many(struct request *req, struct error *err)
{
	struct survey *survey = request_state_new(req, sizeof(*survey), survey_release);
	size_t count = 1;

	survey->found = json_object();
	survey->ids = pairs_text(&req->query, "sandbox_ids");
	for (const char *at = survey->ids; *at; at++)
		count += *at == ',';
	if (!*survey->ids || count > METRICS_SANDBOXES_MAX)
		return fail(err, ERR_INVALID, "sandbox_ids must list from 1 to %d sandboxes",
			    METRICS_SANDBOXES_MAX);
	return move_on(req, err);
}
