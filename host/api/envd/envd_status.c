/*
 * envd_status.c - what envd tells of a sandbox as a whole.
 * Trusts: no frame.
 */
#include "envd_status.h"

#include "bounds.h"
#include "reply.h"

int envd_status_health(struct request *req, struct error *err)
{
	return reply_no_content(req, NULL, err);
}

static json_t *describe_sample(struct reader *r)
{
	static const char *const sizes[] = { "mem_used", "mem_total", "mem_cache", "disk_used",
					     "disk_total" };
	json_t *sample = json_object();
	uint64_t bytes[ARRAY_LEN(sizes)];

	json_object_set_new(sample, "ts", json_of_number(reader_u64(r) / 1000));
	json_object_set_new(sample, "cpu_count", json_of_number(reader_u32(r)));
	json_object_set_new(sample, "cpu_used_pct", json_real(reader_u32(r) / 100.0));
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
		bytes[i] = reader_u64(r);
		json_object_set_new(sample, sizes[i], json_of_number(bytes[i]));
	}
	json_object_set_new(sample, "mem_used_mib", json_of_number(bytes[0] / MIB));
	json_object_set_new(sample, "mem_total_mib", json_of_number(bytes[1] / MIB));
	return sample;
}

/* The guest sends its history. Only the last sample, taken now, is wanted. */
static int on_sample(struct request *req, struct frame *frame, struct error *err)
{
	struct buf *last = &req->collected;
	struct reader r = buf_reader(last);
	AUTO_JSON json_t *sample = NULL;

	if (frame->type == FRAME_SAMPLE) {
		last->len = 0;
		buf_add(last, frame->payload.at, frame->payload.left);
		return 0;
	}
	sample = describe_sample(&r);
	if (frame->type != FRAME_END || !reader_done(&r))
		return call_reject(frame, err);
	return reply_json(req, 200, json_incref(sample));
}

int envd_status_metrics(struct request *req, struct error *err)
{
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_call(req, FRAME_METRICS, NULL, on_sample, err);
}

static int on_variables(struct request *req, struct frame *frame, struct error *err)
{
	struct text_list variables = reader_list(&frame->payload);

	if (frame->type != FRAME_VARIABLE_LIST || !reader_done(&frame->payload))
		return call_reject(frame, err);
	return reply_json(req, 200, json_of_map(variables));
}

int envd_status_envs(struct request *req, struct error *err)
{
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_call(req, FRAME_VARIABLES, NULL, on_variables, err);
}
