/*
 * flow.c - the proxy's state machine.
 *
 *   SNIFFING -> DIALLING -> RELAYING                  bytes pass unread
 *                        -> EXCHANGING                plain HTTP, inspected
 *                        -> VERIFYING -> EXCHANGING   TLS, ended here
 *
 * A WebSocket goes on from EXCHANGING to RELAYING, and any state may end in CLOSING. The server is
 * verified before the guest's handshake goes on, so a guest meets a bad server as a failure of TLS.
 */
#include "flow.h"

#include <string.h>

#include "dial.h"
#include "exchange.h"
#include "link.h"
#include "sniff.h"
#include "tls.h"

#define SNIFF_WEB_MS 30000
/* On other ports the guest may be waiting for the server to speak first. */
#define SNIFF_ALLOWED_MS 300
#define SNIFF_REFUSED_MS 3000
#define SNIFFS_MAX 128 /* each reads all the bytes again */
#define PATIENCE_MS 30000 /* to reach a server, and to close */
#define TRIM_MS 2000
#define STEPS_PER_TURN 16

enum state { SNIFFING, DIALLING, VERIFYING, EXCHANGING, RELAYING, CLOSING, CLOSED, ABORTED };

struct flow {
	struct activity activity;
	enum state state;
	struct stream guest, server;
	struct timer deadline, resume, trim;

	enum sniff_protocol protocol;
	char claimed[ADDRESS_NAME_SIZE]; /* the host that the guest named */
	size_t sniffed_len, sniff_count;

	struct destination to;
	char *proxy; /* the upstream proxy's description when the dial began */
	bool is_inspected, is_recorded;
	struct dial dial;
	struct exchange exchange;
};

static bool record(struct flow *flow, bool allowed, const char *rule)
{
	struct control_flow entry = { .kind = FLOW_PROXIED,
				      .allowed = allowed,
				      .protocol = POLICY_TCP,
				      .port = flow->to.port,
				      .address = flow->to.address };

	LINK_NOTE(entry.name, flow->claimed);
	LINK_NOTE(entry.rule, rule);
	flow->is_recorded = true;
	return link_record(flow->to.guest, &entry);
}

static void flow_free(struct flow *flow)
{
	void (*end)(struct stream *) = flow->state == CLOSED ? stream_close : stream_abort;

	if (!flow->is_recorded)
		record(flow, false, "it ended before the server was reached");
	activity_stop(&flow->activity);
	timer_stop(&flow->deadline);
	timer_stop(&flow->resume);
	timer_stop(&flow->trim);
	dial_stop(&flow->dial);
	exchange_close(&flow->exchange);
	end(&flow->guest);
	end(&flow->server);
	free(flow->proxy);
	free(flow);
}

static void on_deadline(struct timer *timer);
static void on_server(struct stream *stream);

static void enter(struct flow *flow, enum state state)
{
	flow->state = state;
	if (state == DIALLING || state == CLOSING)
		timer_start(&flow->deadline, PATIENCE_MS, on_deadline);
	else if (state != VERIFYING)
		timer_stop(&flow->deadline);
	if (state != DIALLING)
		dial_stop(&flow->dial);
	if (state == CLOSING) {
		stream_close(&flow->server);
		flow->guest.ending = true;
	}
}

/* Tells the guest in its own protocol. Nothing has been sent to it yet. */
static void refuse(struct flow *flow, enum error_kind kind, const char *cause)
{
	bool denied = kind == ERR_FORBIDDEN;

	record(flow, false, cause);
	if (flow->protocol == SNIFF_TLS)
		tls_add_alert(&flow->guest.out,
			      denied ? SSL_AD_ACCESS_DENIED : SSL_AD_HANDSHAKE_FAILURE);
	if (flow->protocol == SNIFF_HTTP)
		http_write_refusal(&flow->guest.out,
				   denied ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_BAD_GATEWAY, cause,
				   false);
	enter(flow, flow->guest.out.len ? CLOSING : ABORTED);
}

static char *describe_proxy(const struct guest *guest)
{
	const struct policy_proxy *proxy = team_proxy(guest);

	if (!proxy)
		return xstrdup("");
	return xasprintf("%u %u %s %u %s", proxy->kind, proxy->tls, proxy->host, proxy->port,
			 proxy->user);
}

static bool gains_credentials(const struct flow *flow)
{
	return flow->protocol == SNIFF_TLS && *flow->claimed &&
	       credential_applies(flow->to.guest, flow->claimed);
}

static struct destination claimed_destination(const struct flow *flow)
{
	struct destination named = { .guest = flow->to.guest, .port = flow->to.port };

	TEXT_COPY(named.name, flow->claimed);
	return named;
}

/* An address that is allowed by itself is reached as if the kernel had let the guest through. */
static void choose_destination(struct flow *flow)
{
	const struct destination named = claimed_destination(flow);
	struct policy_answer by_address = destination_decide(&flow->to, NULL, NULL), by_name;

	if (team_proxy(named.guest) && flow->to.address == EGRESS_STAND_IN_ADDRESS)
		by_address = (struct policy_answer){ .rule = "the connection names no host" };
	by_name = *named.name ? destination_decide(&named, NULL, NULL) : by_address;
	if (*named.name && by_name.allowed &&
	    (!by_address.allowed || gains_credentials(flow) || team_proxy(named.guest))) {
		flow->to = named;
	} else if (!by_address.allowed) {
		refuse(flow, ERR_FORBIDDEN, by_name.rule);
		return;
	}
	flow->proxy = describe_proxy(named.guest);
	enter(flow, DIALLING);
	dial_start(&flow->dial, &flow->to, &flow->server, on_server);
}

static bool step_sniffing(struct flow *flow)
{
	const struct stream *guest = &flow->guest;

	if (guest->in.len != flow->sniffed_len) {
		flow->sniffed_len = guest->in.len;
		flow->sniff_count++;
		flow->protocol = sniff(&guest->in, flow->claimed);
	}
	if (flow->protocol == SNIFF_MORE && !guest->ended && guest->in.len < stream_window() &&
	    flow->sniff_count < SNIFFS_MAX)
		return false;
	choose_destination(flow);
	return true;
}

static bool needs_inspection(const struct flow *flow, const struct policy_answer *answer)
{
	const struct destination named = claimed_destination(flow);

	return answer->inspect ||
	       (gains_credentials(flow) && destination_decide(&named, NULL, NULL).allowed);
}

static int start_tls(struct stream *stream, SSL *ssl, struct error *err)
{
	return ssl ? stream_start_tls(stream, ssl, err) : -1;
}

static void begin(struct flow *flow)
{
	struct policy_answer answer = destination_decide(&flow->to, NULL, NULL);
	struct error err;

	if (!answer.allowed) {
		refuse(flow, ERR_FORBIDDEN, answer.rule);
	} else if (flow->state == VERIFYING &&
		   start_tls(&flow->guest, tls_new_server(flow->to.name, &err), &err) < 0) {
		refuse(flow, err.kind, err.text);
	} else if (!record(flow, true, answer.rule)) {
		enter(flow, ABORTED);
	} else if (flow->is_inspected) {
		exchange_open(&flow->exchange, &flow->to, &flow->guest, &flow->server);
		enter(flow, EXCHANGING);
	} else {
		enter(flow, RELAYING);
	}
}

static bool step_dialling(struct flow *flow)
{
	bool changed = dial_step(&flow->dial);
	struct policy_answer answer;
	struct error err;

	if (flow->dial.state == DIAL_FAILED) {
		refuse(flow, flow->dial.error.kind, flow->dial.error.text);
		return true;
	}
	if (flow->dial.state != DIAL_CONNECTED)
		return changed;
	answer = destination_decide(&flow->to, NULL, NULL);
	flow->is_inspected = *flow->to.name && needs_inspection(flow, &answer);
	if (!flow->is_inspected || flow->protocol != SNIFF_TLS)
		begin(flow);
	else if (start_tls(&flow->server, tls_new_client(flow->to.name, "", &err), &err) < 0)
		refuse(flow, err.kind, err.text);
	else
		enter(flow, VERIFYING);
	return true;
}

static bool step_verifying(struct flow *flow)
{
	const struct stream *server = &flow->server;
	struct error err;

	if (server->shaking_hands)
		return false;
	if (SSL_is_init_finished(server->ssl)) {
		begin(flow);
	} else {
		fail(&err, ERR_UNAVAILABLE, "TLS with the server: %s", server->fault);
		refuse(flow, err.kind, err.text);
	}
	return true;
}

static bool step_exchanging(struct flow *flow)
{
	static const enum state next[] = { [EXCHANGE_UPGRADED] = RELAYING,
					   [EXCHANGE_OVER] = CLOSING,
					   [EXCHANGE_BROKEN] = ABORTED };
	enum exchange_outcome outcome = exchange_step(&flow->exchange);
	const struct stream *guest = &flow->guest;

	if (guest->deaf && guest->ssl && !guest->received) {
		AUTO_FREE char *cause = xasprintf("TLS with the guest: %s", guest->fault);

		record(flow, false, cause);
	}
	if (outcome > EXCHANGE_MOVED)
		enter(flow, next[outcome]);
	return outcome != EXCHANGE_WAITING;
}

/* All that `from` will ever send has been passed on. */
static bool is_spent(const struct stream *from, const struct stream *to)
{
	return from->ended && !from->in.len && stream_is_flushed(to);
}

static bool step_relaying(struct flow *flow)
{
	struct stream *guest = &flow->guest, *server = &flow->server;
	bool outward = stream_relay(guest, server), inward = stream_relay(server, guest);
	bool guest_done, server_done;

	if (outward || inward)
		return true;
	guest_done = is_spent(guest, server);
	server_done = is_spent(server, guest);
	if ((guest_done && guest->truncated) || (server_done && server->truncated))
		enter(flow, ABORTED);
	else if ((guest_done && (server_done || guest->deaf)) || (server_done && server->deaf))
		enter(flow, CLOSED);
	return false;
}

/* Closing with input unread would reset the connection, and could destroy the last reply. */
static bool step_closing(struct flow *flow)
{
	size_t len = flow->guest.in.len;

	stream_consume(&flow->guest, len);
	if (flow->guest.ended && stream_is_flushed(&flow->guest))
		enter(flow, CLOSED);
	return len;
}

static bool step(struct flow *flow)
{
	static bool (*const steps[])(struct flow *) = {
		[SNIFFING] = step_sniffing,   [DIALLING] = step_dialling,
		[VERIFYING] = step_verifying, [EXCHANGING] = step_exchanging,
		[RELAYING] = step_relaying,   [CLOSING] = step_closing,
	};
	bool guest_moved = stream_pump(&flow->guest), server_moved = stream_pump(&flow->server);

	return steps[flow->state](flow) || guest_moved || server_moved;
}

static void on_trim(struct timer *timer)
{
	struct flow *flow = CONTAINER_OF(timer, struct flow, trim);

	stream_trim(&flow->guest);
	stream_trim(&flow->server);
}

static void on_resume(struct timer *timer);

/* May free the flow. */
static void run(struct flow *flow)
{
	bool moved = true;

	for (int i = 0; i < STEPS_PER_TURN && moved && flow->state < CLOSED; i++)
		moved = step(flow);
	if (flow->state >= CLOSED) {
		flow_free(flow);
		return;
	}
	if (moved)
		timer_start(&flow->resume, 0, on_resume);
	if (!timer_active(&flow->trim))
		timer_start(&flow->trim, TRIM_MS, on_trim);
}

static void on_resume(struct timer *timer)
{
	run(CONTAINER_OF(timer, struct flow, resume));
}

static void on_guest(struct stream *stream)
{
	run(CONTAINER_OF(stream, struct flow, guest));
}

static void on_server(struct stream *stream)
{
	run(CONTAINER_OF(stream, struct flow, server));
}

static void on_deadline(struct timer *timer)
{
	struct flow *flow = CONTAINER_OF(timer, struct flow, deadline);

	if (flow->state == SNIFFING)
		choose_destination(flow);
	else if (flow->state == CLOSING)
		enter(flow, flow->guest.shut ? CLOSED : ABORTED);
	else
		refuse(flow, ERR_DEADLINE, "the server did not answer in time");
	run(flow);
}

/* Gives why the connection could not be made now as it was, or NULL. */
static const char *find_objection(const struct flow *flow, const struct policy_answer *answer)
{
	AUTO_FREE char *proxy = describe_proxy(flow->to.guest);

	if (!answer->allowed)
		return answer->rule;
	if (strcmp(proxy, flow->proxy) != 0)
		return "the upstream proxy has changed";
	if (flow->state == RELAYING && !flow->is_inspected && needs_inspection(flow, answer))
		return "the new rules need the connection inspected";
	if (flow->server.ssl && !tls_is_current(flow->server.ssl))
		return "the trusted CAs have changed";
	return NULL;
}

static void review(struct activity *activity)
{
	struct flow *flow = CONTAINER_OF(activity, struct flow, activity);
	struct policy_answer answer;
	const char *objection;

	if (flow->state == SNIFFING || flow->state == CLOSING)
		return;
	answer = flow->exchange.to ? exchange_review(&flow->exchange)
				   : destination_decide(&flow->to, NULL, NULL);
	objection = find_objection(flow, &answer);
	if (objection) {
		record(flow, false, objection);
		flow_free(flow);
	}
}

static void end(struct activity *activity)
{
	flow_free(CONTAINER_OF(activity, struct flow, activity));
}

static uint64_t sniffing_time_ms(const struct destination *to)
{
	if (to->port == 80 || to->port == 443)
		return SNIFF_WEB_MS;
	return destination_decide(to, NULL, NULL).allowed ? SNIFF_ALLOWED_MS : SNIFF_REFUSED_MS;
}

int flow_open(struct guest *guest, int fd, uint32_t address, uint16_t port, struct error *err)
{
	static const struct activity_ops ops = { ACTIVITY_CONNECTION, review, end };
	struct flow *flow = xcalloc(1, sizeof(*flow));

	if (activity_start(&flow->activity, guest, &ops, err) < 0) {
		free(flow);
		return -1;
	}
	flow->to = (struct destination){ .guest = guest, .address = address, .port = port };
	timer_start(&flow->deadline, sniffing_time_ms(&flow->to), on_deadline);
	if (stream_open(&flow->guest, fd, on_guest, err) < 0)
		flow_free(flow);
	return 0;
}
