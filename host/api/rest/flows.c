/*
 * flows.c - the record of a sandbox's or a team's traffic, and which rule would decide a flow.
 * Trusts: the supervisor's answers, but for their texts, which guests chose.
 */
#include <string.h>

#include "bounds.h"
#include "draft.h"
#include "handlers.h"

#define HTTPS_PORT 443

static json_t *describe_decision(const struct control_flow *flow)
{
	return json_pack("{sb so}", "allowed", flow->allowed, "rule", json_of_text(flow->rule));
}

static json_t *describe(const struct control_flow *flow)
{
	static const char *const kinds[FLOW_KIND_COUNT] = FLOW_KIND_NAMES;
	json_t *out = json_pack("{so so ss}", "number", json_of_number(flow->number), "time",
				json_of_time(flow->time_ms), "kind",
				flow->kind < FLOW_KIND_COUNT ? kinds[flow->kind] : "unknown");

	json_object_update_new(out, describe_decision(flow));
	if (flow->kind == FLOW_UNRECORDED)
		json_object_set_new(out, "count", json_of_number(flow->count));
	else if (flow->kind != FLOW_LOOKUP)
		json_set_text(out, "protocol", policy_protocol_name(flow->protocol));
	json_set_text(out, "sandboxID", flow->sandbox);
	json_set_text(out, "host", flow->name);
	if (flow->address)
		json_object_set_new(out, "address", json_of_address(flow->address));
	if (flow->port && flow->kind != FLOW_LOOKUP)
		json_object_set_new(out, "port", json_of_number(flow->port));
	json_set_text(out, flow->kind == FLOW_LOOKUP ? "type" : "method", flow->method);
	json_set_text(out, "path", flow->path);
	json_set_text(out, "secrets", flow->secrets);
	return out;
}

static int on_page(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	buf_printf(&req->reply.body, "{\"more\":%s,\"flows\":[",
		   answer->reply.page.more ? "true" : "false");
	while (control_next_item(&items, &item, &tail))
		reply_item(req, describe(&item.flow));
	return reply_end_items(req, "]}");
}

static int ask_page(struct request *req, struct control_request *message, struct error *err)
{
	uint64_t limit = FLOWS_PAGE_MAX;

	if (request_query_only(req, (const char *const[]){ "after", "limit", NULL }, err) < 0 ||
	    request_query_number(req, "after", 0, INT64_MAX, &message->flows.after, err) < 0 ||
	    request_query_number(req, "limit", 1, FLOWS_PAGE_MAX, &limit, err) < 0)
		return -1;
	message->flows.limit = (uint32_t)limit;
	return request_ask(req, message, NULL, on_page);
}

int flows_list(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_NETWORK_LOG);

	TEXT_COPY(message.flows.id, req->sandbox);
	return ask_page(req, &message, err);
}

int flows_list_team(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_NETWORK_TEAM_LOG);

	if (req->params[0] && !TEXT_COPY(message.flows.team, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "team \"%.64s\" does not exist", req->params[0]);
	return ask_page(req, &message, err);
}

static int on_explained(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 200, describe_decision(&answer->reply.flow));
}

static void read_destination(struct fields *f, const struct pairs *query,
			     struct control_request *message)
{
	const char *host = pairs_text(query, "host"), *address = pairs_get(query, "address");

	if (policy_parse_address(host, &message->explain.address)) {
		if (address)
			field_fault(f, "address goes with a host that is a name");
	} else if (!policy_is_name(host) || !TEXT_COPY(message->explain.name, host)) {
		field_fault(f, "host must be a name or an IPv4 address, not \"%.64s\"", host);
	} else if (address && !policy_parse_address(address, &message->explain.address)) {
		field_fault(f, "\"%.64s\" is not an IPv4 address", address);
	}
}

int flows_explain(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_NETWORK_EXPLAIN);
	const char *protocol = pairs_get(&req->query, "protocol");
	struct fields f = { err, false };
	uint64_t port = HTTPS_PORT;

	if (request_query_number(req, "port", 1, UINT16_MAX, &port, err) < 0)
		return -1;
	TEXT_COPY(message.explain.id, req->sandbox);
	read_destination(&f, &req->query, &message);
	message.explain.protocol = protocol ? draft_protocol(&f, protocol) : POLICY_TCP;
	message.explain.port = message.explain.protocol == POLICY_ICMP ? 0 : (uint16_t)port;
	if (!TEXT_COPY(message.explain.method, pairs_text(&req->query, "method")) ||
	    !TEXT_COPY(message.explain.path, pairs_text(&req->query, "path")))
		field_fault(&f, "method or path is over its limit, of %zu and %zu bytes",
			    sizeof(message.explain.method) - 1, sizeof(message.explain.path) - 1);
	return f.bad ? -1 : request_ask(req, &message, NULL, on_explained);
}
