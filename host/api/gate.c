/*
 * gate.c - a hash table of gates, by sandbox id.
 * Trusts: what the supervisor says of a sandbox. A vmm holds the far end, so nothing is read.
 */
#include "gate.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"

#define BUCKET_COUNT 1024

/* What the supervisor has accepted for a set of ports that share one rule. */
struct grant {
	char token[TOKEN_SIZE]; /* empty until known */
	bool is_public;
};

enum { GRANT_ENVD, GRANT_INTERPRETER, GRANT_OTHERS, GRANT_COUNT };

struct gate {
	struct gate *next;
	struct watch watch;
	char id[SANDBOX_ID_SIZE];
	struct grant grants[GRANT_COUNT];
	bool takes_checkpoints;
	uint64_t serial;
	char mask_host[HOST_SIZE];
};

static _Thread_local struct gate *buckets[BUCKET_COUNT];
static _Thread_local uint64_t last_serial;

/* The pointer that leads to the entry, or the NULL where it would go. */
static struct gate **find(const char *id)
{
	struct gate **slot;
	size_t hash = 0;

	for (const char *at = id; *at; at++)
		hash = hash * 31 + (unsigned char)*at;
	slot = &buckets[hash % BUCKET_COUNT];
	while (*slot && strcmp((*slot)->id, id) != 0)
		slot = &(*slot)->next;
	return slot;
}

static void unlink_gate(struct gate **slot)
{
	struct gate *gate = *slot;

	if (!gate)
		return;
	*slot = gate->next;
	watch_close(&gate->watch);
	OPENSSL_cleanse(gate, sizeof(*gate));
	free(gate);
}

void gate_forget(const char *id)
{
	unlink_gate(find(id));
}

void gate_forget_all(void)
{
	for (size_t i = 0; i < BUCKET_COUNT; i++)
		while (buckets[i])
			unlink_gate(&buckets[i]);
}

static void on_hangup(struct watch *watch, UNUSED uint32_t events)
{
	gate_forget(CONTAINER_OF(watch, struct gate, watch)->id);
}

void gate_add(const struct control_sandbox *sandbox, int fd)
{
	struct gate **slot = find(sandbox->id);
	struct gate *gate = *slot ? *slot : xcalloc(1, sizeof(*gate));
	struct error err;

	if (!*slot)
		gate->serial = ++last_serial;
	*slot = gate;
	gate->takes_checkpoints = sandbox->lifecycle.auto_checkpoints != 0;
	TEXT_COPY(gate->id, sandbox->id);
	TEXT_COPY(gate->mask_host, sandbox->mask_host);
	if (sandbox->access_token[0])
		TEXT_COPY(gate->grants[GRANT_ENVD].token, sandbox->access_token);
	watch_close(&gate->watch);
	if (watch_start(&gate->watch, fd, 0, on_hangup, &err) < 0) {
		log_line("sandbox %s: %s", sandbox->id, err.text);
		close(fd);
		unlink_gate(slot);
	}
}

static struct grant *find_grant(const char *id, uint16_t port)
{
	struct gate *gate = *find(id);

	if (!gate)
		return NULL;
	if (port == ENVD_PORT)
		return &gate->grants[GRANT_ENVD];
	return &gate->grants[port == INTERPRETER_PORT ? GRANT_INTERPRETER : GRANT_OTHERS];
}

void gate_grant(const char *id, uint16_t port, const char *token)
{
	struct grant *grant = find_grant(id, port);

	if (grant && *token)
		TEXT_COPY(grant->token, token);
	else if (grant && port != ENVD_PORT)
		grant->is_public = true;
}

static bool token_matches(const char *known, const char *given)
{
	size_t len = strlen(known);

	return len && strlen(given) == len && CRYPTO_memcmp(known, given, len) == 0;
}

bool gate_allows(const char *id, uint16_t port, const char *token)
{
	const struct grant *grant = find_grant(id, port);

	return grant && (grant->is_public || token_matches(grant->token, token));
}

const char *gate_mask_host(const char *id)
{
	const struct gate *gate = *find(id);

	return gate ? gate->mask_host : "";
}

bool gate_may_take_checkpoints(const char *id)
{
	const struct gate *gate = *find(id);

	return !gate || gate->takes_checkpoints;
}

uint64_t gate_serial(const char *id)
{
	const struct gate *gate = *find(id);

	return gate ? gate->serial : 0;
}

int gate_dial(const char *id)
{
	const struct gate *gate = *find(id);

	if (gate)
		return gate_connect(gate->watch.fd, SOCK_STREAM);
	errno = EPIPE;
	return -1;
}
