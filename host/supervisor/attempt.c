/*
 * attempt.c - a state is its deadline and a MAC, both in hexadecimal. The key is new at each boot.
 * Runs in: supervisor. Trusts: api for the client's address, and nothing in a state.
 */
#include "attempt.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"

#define MINUTE_MS 60000UL
/* So none is overwritten before it has expired. */
#define SPENT_KEPT ((ATTEMPT_LIFETIME_MINUTES + 1UL) * ATTEMPTS_MAX)

static struct ring {
	uint8_t key[DIGEST_LEN];
	bool has_key;
	uint64_t count;
	struct spent {
		char state[ATTEMPT_STATE_SIZE];
		uint64_t time_ms;
		uint32_t peer;
		bool is_vouched;
	} entries[SPENT_KEPT];
} *ring;

int attempt_setup(const char *path, struct error *err)
{
	ring = file_map(path, sizeof(*ring), err);
	if (!ring)
		return -1;
	if (!ring->has_key)
		secret_bytes(ring->key, sizeof(ring->key));
	ring->has_key = true;
	return 0;
}

static void write_mac(char out[ATTEMPT_MAC_SIZE], const char *purpose, const struct buf *about)
{
	AUTO_BUF struct buf text = { 0 };
	uint8_t mac[DIGEST_LEN];

	buf_text(&text, purpose);
	buf_add(&text, about->data, about->len);
	if (!HMAC(EVP_sha256(), ring->key, sizeof(ring->key), text.data, text.len, mac, NULL))
		log_fatal("OpenSSL cannot make a MAC");
	for (size_t i = 0; i < DIGEST_LEN; i++)
		snprintf(out + 2 * i, 3, "%02x", mac[i]);
}

static struct attempt derive(const struct attempt_terms *terms, uint64_t due_ms)
{
	AUTO_BUF struct buf about = { 0 };
	struct attempt attempt;

	buf_u64(&about, due_ms);
	buf_text(&about, terms->proof);
	buf_text(&about, terms->redirect);
	buf_text(&about, terms->revision);
	snprintf(attempt.state, sizeof(attempt.state), "%0*" PRIx64, ATTEMPT_DUE_DIGITS, due_ms);
	write_mac(attempt.state + ATTEMPT_DUE_DIGITS, "state", &about);
	write_mac(attempt.nonce, "nonce", &about);
	write_mac(attempt.verifier, "verifier", &about);
	return attempt;
}

struct attempt attempt_begin(const struct attempt_terms *terms)
{
	return derive(terms, clock_mono_ms() + ATTEMPT_LIFETIME_MINUTES * MINUTE_MS);
}

static struct spent *find_spent(const char *state)
{
	for (size_t i = 0; i < MIN(ring->count, SPENT_KEPT); i++)
		if (strcmp(ring->entries[i].state, state) == 0)
			return &ring->entries[i];
	return NULL;
}

/* The second half is only for addresses with no failure, so a few cannot shut out the rest. */
static int check_pace(uint32_t peer, struct error *err)
{
	const uint64_t now_ms = clock_mono_ms();
	size_t all = 0, failed = 0;

	for (; all < MIN(ring->count, ATTEMPTS_MAX); all++) {
		const struct spent *spent = &ring->entries[(ring->count - 1 - all) % SPENT_KEPT];

		if (spent->time_ms + MINUTE_MS <= now_ms)
			break;
		failed += spent->peer == peer && !spent->is_vouched;
	}
	if (failed >= (all < ATTEMPTS_MAX / 2 ? ATTEMPTS_FAILED_MAX : 1))
		return fail(err, ERR_EXHAUSTED,
			    "too many sign-ins from this address have failed: wait a minute");
	if (all == ATTEMPTS_MAX)
		return fail(err, ERR_EXHAUSTED,
			    "the appliance is at its limit of %d sign-ins by provider in a minute",
			    ATTEMPTS_MAX);
	return 0;
}

int attempt_spend(const char *state, const struct attempt_terms *terms, uint32_t peer,
		  struct attempt *attempt, struct error *err)
{
	AUTO_FREE char *digits = xmemdup(state, strnlen(state, ATTEMPT_DUE_DIGITS));
	const uint64_t due_ms = strtoull(digits, NULL, 16);
	struct spent *spent = &ring->entries[ring->count % SPENT_KEPT];

	*attempt = derive(terms, due_ms);
	if (!secret_equal(attempt->state, state))
		return fail(
			err, ERR_UNAUTHENTICATED,
			"this attempt to sign in was not begun in this browser, or the appliance or its provider has changed since: begin again");
	if (due_ms <= clock_mono_ms())
		return fail(err, ERR_UNAUTHENTICATED,
			    "this attempt to sign in took over %d minutes: begin again",
			    ATTEMPT_LIFETIME_MINUTES);
	if (find_spent(state))
		return fail(err, ERR_UNAUTHENTICATED,
			    "this attempt to sign in has been used already: begin again");
	if (check_pace(peer, err) < 0)
		return -1;
	*spent = (struct spent){ .time_ms = clock_mono_ms(), .peer = peer };
	TEXT_COPY(spent->state, state);
	ring->count++;
	return 0;
}

void attempt_vouch(const struct attempt *attempt)
{
	struct spent *spent = find_spent(attempt->state);

	if (spent)
		spent->is_vouched = true;
}
