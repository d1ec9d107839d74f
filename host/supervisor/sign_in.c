/*
 * sign_in.c - a table of sign-ins in a shared mapping, whose pages cost nothing until they are
 * used. Runs in: supervisor. Only digests of secrets are kept. Nothing is done to a sign-in when
 * its key, team or provider goes: each use looks for them, so no crash can leave one in force.
 */
#include "sign_in.h"

#include <stdatomic.h>
#include <string.h>

#include "directory.h"
#include "lib/clock.h"
#include "lib/file.h"

#define CLOCK_STEP_MS 1000 /* a greater difference shows that the date was set */

/* One that has ended stays until its place is needed, so that its browser can be told why. */
static struct table {
	size_t used;
	struct sign_in entries[SIGN_INS_MAX];
} *table;

static char provider_revision[UUID_SIZE];
static const struct control_key *(*vouched)(const char *secret);

void sign_in_trust(const struct control_key *(*find)(const char *secret))
{
	vouched = find;
}

int sign_in_setup(const char *path, struct error *err)
{
	table = file_map(path, sizeof(*table), err);
	return table ? 0 : -1;
}

void sign_in_set_provider(const char *revision)
{
	TEXT_COPY(provider_revision, revision);
}

static const char *why_ended(const struct sign_in *sign_in)
{
	const struct control_key *key;

	if (sign_in->is_signed_out)
		return "has ended: it was signed out";
	if (sign_in->due_ms <= clock_mono_ms())
		return "has expired";
	if (!directory_team_by_id(sign_in->grants[sign_in->current].team))
		return "has ended: its team was deleted";
	if (*sign_in->provider)
		return strcmp(sign_in->provider, provider_revision) != 0
			       ? "has ended: the provider's settings were changed or removed"
			       : NULL;
	key = directory_key(sign_in->holder);
	if (!key)
		return "has ended: its key was revoked";
	return key->expires_ms && key->expires_ms <= clock_wall_ms() ? "has expired with its key"
								     : NULL;
}

static struct sign_in *find_vacant(struct error *err)
{
	if (table->used < SIGN_INS_MAX)
		return &table->entries[table->used++];
	for (struct sign_in *entry = table->entries; entry < table->entries + table->used; entry++)
		if (entry->began_ms + SIGN_IN_REPLACED_AFTER_MS <= clock_mono_ms() &&
		    why_ended(entry))
			return entry;
	error_set(err, ERR_EXHAUSTED, "the appliance is at its limit of %d sign-ins", SIGN_INS_MAX);
	return NULL;
}

/* The wait also bounds how fast a read-only key can fill the audit log. */
static struct sign_in *find_place(const char *holder, struct error *err)
{
	struct sign_in *oldest = NULL;
	size_t count = 0;

	for (struct sign_in *entry = table->entries; entry < table->entries + table->used;
	     entry++) {
		if (strcmp(entry->holder, holder) != 0)
			continue;
		count++;
		if (!oldest || entry->began_ms < oldest->began_ms)
			oldest = entry;
	}
	if (count < SIGN_INS_EACH)
		return find_vacant(err);
	if (oldest->began_ms + SIGN_IN_REPLACED_AFTER_MS <= clock_mono_ms())
		return oldest;
	error_set(err, ERR_EXHAUSTED, "one key or user may sign in %d times in %d seconds",
		  SIGN_INS_EACH, SIGN_IN_REPLACED_AFTER_MS / 1000);
	return NULL;
}

struct sign_in *sign_in_add(const struct sign_in *draft, uint32_t lifetime_s, char secret[KEY_SIZE],
			    struct error *err)
{
	struct sign_in *entry = find_place(draft->holder, err);
	struct sign_in made = *draft;

	if (!entry)
		return NULL;
	made.began_ms = clock_mono_ms();
	made.due_ms = made.began_ms + lifetime_s * 1000UL;
	secret_name(secret, 2 * SIGN_IN_HALF_LEN + 2);
	secret[SIGN_IN_HALF_LEN] = SIGN_IN_JOINT;
	secret_mark(secret);
	secret_digest(secret, made.digest);
	/* The old secret goes first: a supervisor that is killed here must not leave it new rights.
	 */
	memset(entry->digest, 0, DIGEST_LEN);
	atomic_signal_fence(memory_order_seq_cst);
	*entry = made;
	return entry;
}

struct sign_in *sign_in_find(const char *secret, struct error *err)
{
	const char *why = "is unknown: the appliance may have restarted";
	uint8_t digest[DIGEST_LEN];

	secret_digest(secret, digest);
	for (struct sign_in *entry = table->entries; entry < table->entries + table->used;
	     entry++) {
		if (memcmp(entry->digest, digest, DIGEST_LEN) != 0)
			continue;
		why = why_ended(entry);
		if (!why)
			return entry;
	}
	error_set(err, ERR_UNAUTHENTICATED, "the sign-in %s", why);
	return NULL;
}

uint64_t sign_in_expiry_ms(struct sign_in *sign_in)
{
	const struct control_key *key = directory_key(sign_in->holder);
	const uint64_t due_ms = clock_wall_ms() + sign_in->due_ms - clock_mono_ms();

	if (MAX(due_ms, sign_in->expires_ms) - MIN(due_ms, sign_in->expires_ms) > CLOCK_STEP_MS)
		sign_in->expires_ms = due_ms;
	return key && key->expires_ms ? MIN(key->expires_ms, sign_in->expires_ms)
				      : sign_in->expires_ms;
}

const struct control_key *sign_in_authenticate(const char *secret, struct error *err)
{
	static struct control_key user;
	struct sign_in *sign_in;
	const struct sign_in_grant *grant;

	if (!sign_in_is_secret(secret))
		return directory_authenticate(secret, err);
	sign_in = sign_in_find(secret, err);
	if (!sign_in)
		return vouched ? vouched(secret) : NULL;
	if (!*sign_in->provider)
		return directory_key(sign_in->holder);
	grant = &sign_in->grants[sign_in->current];
	user = (struct control_key){ .role = grant->role,
				     .expires_ms = sign_in_expiry_ms(sign_in) };
	user.created_ms = user.expires_ms - (sign_in->due_ms - sign_in->began_ms);
	TEXT_COPY(user.id, sign_in->holder);
	TEXT_COPY(user.name, sign_in->name);
	TEXT_COPY(user.team_id, grant->team);
	TEXT_COPY(user.team_name, directory_team_by_id(grant->team)->name);
	return &user;
}
