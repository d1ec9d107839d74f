/*
 * usage.c - the appliance's load over the last hour.
 * Trusts: the supervisor's answers.
 */
#include "handlers.h"

static json_t *describe(const struct control_gauge *gauge)
{
	json_t *out = json_pack(
		"{so so so so so so so sf so}", "timestampMs", json_of_number(gauge->time_ms),
		"running", json_of_number(gauge->running), "paused", json_of_number(gauge->paused),
		"pooled", json_of_number(gauge->pooled), "memorySharedMB",
		json_of_number(gauge->shared_mib), "memoryPrivateMB",
		json_of_number(gauge->private_mib), "memoryAvailableMB",
		json_of_number(gauge->available_mib), "cpuUsedPct", gauge->busy_permille / 10.0,
		"starts", json_of_number(gauge->creates));

	if (gauge->creates)
		json_object_update_new(out, json_pack("{sf sf}", "startMeanMs",
						      gauge->create_mean_us / 1e3, "startMaxMs",
						      gauge->create_max_us / 1e3));
	return out;
}

static int on_gauges(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	struct control_gauge gauge;

	buf_u8(&req->reply.body, '[');
	while (tail.left >= sizeof(gauge)) {
		reader_copy(&tail, &gauge, sizeof(gauge));
		reply_item(req, describe(&gauge));
	}
	return reply_end_items(req, "]");
}

int usage_get(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_GAUGES);

	if (request_query_only(req, (const char *const[]){ "after", NULL }, err) < 0 ||
	    request_query_number(req, "after", 0, INT64_MAX, &message.gauges_after, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, on_gauges);
}
