/*
 * admin_calls.c - an administrator's requests: teams, keys and the API's certificate.
 * Runs in: supervisor.
 *
 * Changes are made one at a time. Each is checked on the loop, against a directory that cannot
 * change meanwhile; stored in a job; and answered once it is on the disk and in force.
 */
#include <inttypes.h>
#include <string.h>

#include "build.h"
#include "cache.h"
#include "catalogue.h"
#include "copies.h"
#include "directory.h"
#include "disk_rate.h"
#include "event.h"
#include "handlers.h"
#include "identity.h"
#include "image.h"
#include "lib/clock.h"
#include "network.h"
#include "node/quota.h"
#include "sign_in.h"
#include "usage.h"
#include "volume.h"

#define TEAMS_MAX 1000
#define KEYS_MAX 10000
#define CREDENTIAL_LEN_MAX (48 * KIB) /* so that it fits in one message with the CA's */

static struct link queue = { &queue, &queue };

static struct change {
	struct job job;
	struct call *call; /* NULL if there is none in progress */
	struct control_team team, before;
	struct control_key key;
	char secret[KEY_SIZE];
	const char *chain, *chain_key;
	struct directory *directory;
} change;

static int check_name(const char *name, struct error *err)
{
	if (!*name)
		return fail(err, ERR_INVALID, "the name is empty");
	for (const char *at = name; *at; at++)
		if ((uint8_t)*at < ' ' || *at == 0x7f)
			return fail(err, ERR_INVALID, "the name holds a control character");
	return 0;
}

static int set_quota(struct quota *quota, const struct quota *asked, struct error *err)
{
	uint64_t *const fields[] = { &quota->sandboxes, &quota->vcpus, &quota->memory_mib,
				     &quota->disk_mib, &quota->lifetime_s };
	const uint64_t values[] = { asked->sandboxes, asked->vcpus, asked->memory_mib,
				    asked->disk_mib, asked->lifetime_s };

	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		if (values[i] == QUOTA_KEEP)
			continue;
		if (values[i] > INT64_MAX)
			return fail(err, ERR_INVALID, "a quota is too large");
		*fields[i] = values[i];
	}
	return 0;
}

static int set_rate(uint64_t *rate, uint64_t asked, struct error *err)
{
	if (asked == QUOTA_KEEP)
		return 0;
	if (asked > DISK_RATE_MAX_MIB_PER_S)
		return fail(err, ERR_INVALID, "a disk's rate is too large");
	*rate = asked;
	return 0;
}

static void set_choice(uint8_t *option, uint8_t choice)
{
	if (choice != CHOICE_KEEP)
		*option = choice == CHOICE_YES;
}

static int set_options(const struct control_request *request, struct error *err)
{
	const struct disk_rates *asked = &request->team.disk_rates;
	struct disk_rates *rates = &change.team.disk_rates;

	set_choice(&change.team.pause_on_shutdown, request->team.pause_on_shutdown);
	set_choice(&change.team.pause_on_pressure, request->team.pause_on_pressure);
	set_choice(&change.team.own_templates, request->team.own_templates);
	if (set_rate(&rates->team_mib_per_s, asked->team_mib_per_s, err) < 0 ||
	    set_rate(&rates->sandbox_mib_per_s, asked->sandbox_mib_per_s, err) < 0)
		return -1;
	return set_quota(&change.team.quota, &request->team.quota, err);
}

static int choose_team(const char *name, struct error *err)
{
	const struct control_team *team = directory_team(name, err);

	if (!team)
		return -1;
	change.team = change.before = *team;
	return 0;
}

/* `doomed` is the id of a key or of a team. */
static int check_administrator_remains(const char *doomed, struct error *err)
{
	const struct directory *directory = directory_current();

	for (size_t i = 0; i < directory->key_count; i++) {
		const struct control_key *key = &directory->keys[i];

		if (key->role == ROLE_ADMINISTRATOR && strcmp(key->id, doomed) != 0 &&
		    strcmp(key->team_id, doomed) != 0 &&
		    (!key->expires_ms || key->expires_ms > clock_wall_ms()))
			return 0;
	}
	return fail(err, ERR_CONFLICT, "that would remove the last administrator's key");
}

static int check_team_create(struct control_request *request, struct error *err)
{
	TEXT_SEAL(request->team.name);
	if (check_name(request->team.name, err) < 0)
		return -1;
	if (directory_team(request->team.name, err))
		return fail(err, ERR_CONFLICT, "the team \"%s\" already exists",
			    request->team.name);
	if (directory_current()->team_count >= TEAMS_MAX)
		return fail(err, ERR_EXHAUSTED, "the appliance is at its limit of %d teams",
			    TEAMS_MAX);
	TEXT_COPY(change.team.name, request->team.name);
	return set_options(request, err);
}

static void store_team_create(struct db *db)
{
	directory_add_team(db, &change.team);
}

static int check_team_update(struct control_request *request, struct error *err)
{
	TEXT_SEAL(request->team.name);
	if (choose_team(request->team.name, err) < 0 || set_options(request, err) < 0)
		return -1;
	if (change.team.own_templates && !change.before.own_templates &&
	    (usage_of(change.team.id).sandboxes || inspection_count(change.team.id)))
		return fail(err, ERR_CONFLICT,
			    "the team's running sandboxes and builds share pages: pause or end them"
			    " before it gets its own templates");
	return 0;
}

static void store_team_update(struct db *db)
{
	directory_change_team(db, &change.team);
}

static int check_team_delete(struct control_request *request, struct error *err)
{
	TEXT_SEAL(request->team.name);
	if (choose_team(request->team.name, err) < 0)
		return -1;
	if (usage_of(change.team.id).sandboxes)
		return fail(err, ERR_CONFLICT, "the team \"%s\" still has sandboxes",
			    change.team.name);
	if (catalogue_stored_mib(change.team.id) || build_is_pending(change.team.id, NULL))
		return fail(err, ERR_CONFLICT, "the team \"%s\" still has templates or builds",
			    change.team.name);
	VOLUME_EACH(volume)
	if (strcmp(volume->team, change.team.id) == 0)
		return fail(err, ERR_CONFLICT, "the team \"%s\" still has volumes, such as \"%s\"",
			    change.team.name, volume->info.name);
	if (usage_of(change.team.id).disk_mib > image_stored_mib(change.team.id))
		return fail(err, ERR_CONFLICT,
			    "the team \"%s\" still has paused sandboxes or snapshots",
			    change.team.name);
	if (quota_check_unused(&change.team, err) < 0)
		return -1;
	return check_administrator_remains(change.team.id, err);
}

static void store_team_delete(struct db *db)
{
	db_run(db, "DELETE FROM teams WHERE id = ?", "t", change.team.id);
}

static int check_key_create(struct control_request *request, struct error *err)
{
	struct control_key *key = &change.key;

	TEXT_SEAL(request->new_key.team);
	TEXT_SEAL(request->new_key.name);
	if (check_name(request->new_key.name, err) < 0 ||
	    choose_team(*request->new_key.team ? request->new_key.team : change.call->key.team_id,
			err) < 0)
		return -1;
	key->role = request->new_key.role;
	key->expires_ms = request->new_key.expires_ms;
	if (key->role < ROLE_READ_ONLY || key->role > ROLE_ADMINISTRATOR)
		return fail(err, ERR_INVALID, "there is no role %u", key->role);
	if (key->expires_ms && (key->expires_ms <= clock_wall_ms() || key->expires_ms > INT64_MAX))
		return fail(err, ERR_INVALID, "the key's expiry is in the past, or out of range");
	if (directory_current()->key_count >= KEYS_MAX)
		return fail(err, ERR_EXHAUSTED, "the appliance is at its limit of %d keys",
			    KEYS_MAX);
	TEXT_COPY(key->name, request->new_key.name);
	TEXT_COPY(key->team_id, change.team.id);
	TEXT_COPY(key->team_name, change.team.name);
	secret_key(change.secret);
	return 0;
}

static void store_key_create(struct db *db)
{
	directory_add_key(db, &change.key, change.secret);
}

static int check_key_revoke(struct control_request *request, struct error *err)
{
	const struct control_key *key;

	TEXT_SEAL(request->revoke.id);
	key = directory_key(request->revoke.id);
	if (!key)
		return fail(err, ERR_NOT_FOUND, "there is no key with the id %s",
			    request->revoke.id);
	change.key = *key;
	if (choose_team(change.key.team_id, err) < 0)
		return -1;
	return check_administrator_remains(change.key.id, err);
}

static void store_key_revoke(struct db *db)
{
	db_run(db, "DELETE FROM keys WHERE id = ?", "t", change.key.id);
}

static int check_certificate(UNUSED struct control_request *request, struct error *err)
{
	struct reader *tail = &change.call->tail;

	if (tail->left > CREDENTIAL_LEN_MAX)
		return fail(err, ERR_INVALID,
			    "the certificate and its key are over the limit of %lu KiB",
			    CREDENTIAL_LEN_MAX / KIB);
	change.chain = reader_text(tail);
	change.chain_key = reader_text(tail);
	if (!reader_done(tail) || !*change.chain != !*change.chain_key)
		return fail(err, ERR_INVALID, "a certificate and its key go together");
	return 0;
}

static void store_certificate(struct db *db)
{
	identity_store_override(db, change.chain, change.chain_key);
}

static const struct kind {
	const char *action;
	int (*check)(struct control_request *, struct error *);
	void (*store)(struct db *);
} kinds[OP_COUNT] = {
	[OP_TEAM_CREATE] = { "team.created", check_team_create, store_team_create },
	[OP_TEAM_UPDATE] = { "team.updated", check_team_update, store_team_update },
	[OP_TEAM_DELETE] = { "team.deleted", check_team_delete, store_team_delete },
	[OP_KEY_CREATE] = { "key.created", check_key_create, store_key_create },
	[OP_KEY_REVOKE] = { "key.revoked", check_key_revoke, store_key_revoke },
	[OP_CERTIFICATE_SET] = { "certificate.changed", check_certificate, store_certificate },
};

static int store(UNUSED struct job *job, struct error *err)
{
	struct db db = db_begin(err);

	kinds[change.call->request.op].store(&db);
	if (change.call->request.op != OP_KEY_CREATE)
		change.directory = directory_load(&db);
	return db_commit(&db);
}

/* For the audit log: the team's name, and each of its settings that is not as it was. */
static char *describe_team_change(void)
{
	const struct control_team *now = &change.team, *was = &change.before;
#define SETTING(name, member) { name, was->member, now->member }
	const struct {
		const char *name;
		uint64_t was, now;
	} settings[] = {
		SETTING("sandboxes", quota.sandboxes),
		SETTING("cpuCount", quota.vcpus),
		SETTING("memoryMB", quota.memory_mib),
		SETTING("diskMB", quota.disk_mib),
		SETTING("lifetimeSeconds", quota.lifetime_s),
		SETTING("diskMBPerSecond", disk_rates.team_mib_per_s),
		SETTING("sandboxDiskMBPerSecond", disk_rates.sandbox_mib_per_s),
		SETTING("pauseOnShutdown", pause_on_shutdown),
		SETTING("pauseOnPressure", pause_on_pressure),
		SETTING("ownTemplates", own_templates),
	};
	AUTO_BUF struct buf text = { 0 };

	buf_printf(&text, "%s", now->name);
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		if (settings[i].now != settings[i].was)
			buf_printf(&text, "; %s=%" PRIu64, settings[i].name, settings[i].now);
	return xmemdup(text.data, text.len);
}

static void add_use(struct control_team *team)
{
	team->used = usage_of(team->id);
	team->copies_mib = copies_cached_mib(team->id);
}

void admin_forget_teams(void)
{
	network_forget_teams();
	image_forget_teams();
	build_tidy();
	cache_tidy();
}

static void put_in_force(void)
{
	const bool of_key = *change.key.id != '\0';
	const struct event_source source = { change.team.id, change.call->key.id,
					     of_key ? change.key.id : change.team.id, false };
	struct control_reply reply = { .team = change.team };
	AUTO_FREE char *detail =
		of_key ? xasprintf("%s: %s", role_name(change.key.role), change.key.name)
		       : describe_team_change();
	AUTO_BUF struct buf tail = { 0 };

	if (change.directory)
		directory_install(change.directory);
	else
		directory_install_key(&change.key, change.secret);
	admin_forget_teams();
	if (!of_key)
		disk_rate_follow(change.team.id);
	if (change.chain)
		identity_use_override(change.chain, change.chain_key);
	event_emit(source, kinds[change.call->request.op].action, "%s", detail);
	if (of_key)
		reply = (struct control_reply){ .key = change.key };
	else if (*change.team.id)
		add_use(&reply.team);
	if (*change.secret)
		buf_text(&tail, change.secret);
	call_done(change.call, &reply, &tail, -1);
}

static void start_next(void);

static void on_stored(UNUSED struct job *job, const struct error *failure)
{
	if (failure) {
		directory_free(change.directory);
		call_fail(change.call, failure);
	} else {
		put_in_force();
	}
	explicit_bzero(&change, sizeof(change));
	copies_tidy(); /* even after a failure, as it counted while it was being stored */
	start_next();
}

static void start_next(void)
{
	struct error err;

	while (!change.call && !list_empty(&queue)) {
		struct call *call = LIST_FIRST(&queue, struct call, link);

		list_remove(&call->link);
		change.call = call;
		/* A change ahead of it in the queue may have revoked its key. */
		if (sign_in_authenticate(call->request.key, &err) &&
		    kinds[call->request.op].check(&call->request, &err) == 0) {
			job_start(&change.job, store, on_stored);
		} else {
			explicit_bzero(&change, sizeof(change));
			call_fail(call, &err);
		}
	}
}

int admin_change(struct call *call, UNUSED struct error *err)
{
	list_append(&queue, &call->link);
	start_next();
	return 0;
}

bool admin_is_deleting(const char *team)
{
	return change.call && change.call->request.op == OP_TEAM_DELETE &&
	       strcmp(change.team.id, team) == 0;
}

bool admin_is_separating(const char *team)
{
	return change.call && change.call->request.op == OP_TEAM_UPDATE &&
	       change.team.own_templates && strcmp(change.team.id, team) == 0;
}

void admin_send_teams(struct call *call)
{
	const struct directory *directory = directory_current();

	for (size_t i = 0; i < directory->team_count; i++) {
		struct control_reply item = { .team = directory->teams[i] };

		if (call->key.role < ROLE_ADMINISTRATOR &&
		    strcmp(item.team.id, call->key.team_id) != 0)
			continue;
		add_use(&item.team);
		call_item(call, &item, NULL);
	}
}

int admin_list_teams(struct call *call, UNUSED struct error *err)
{
	admin_send_teams(call);
	call_done(call, NULL, NULL, -1);
	return 0;
}

int admin_list_keys(struct call *call, UNUSED struct error *err)
{
	const struct directory *directory = directory_current();

	for (size_t i = 0; i < directory->key_count; i++)
		call_item(call, &(struct control_reply){ .key = directory->keys[i] }, NULL);
	call_done(call, NULL, NULL, -1);
	return 0;
}
