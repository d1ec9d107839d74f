/*
 * entering.c - founding a cluster, joining one, and changing its settings. Each is two chores: one
 * drafts the membership, and one proves it against S3 and etcd before it is stored.
 * Runs in: supervisor.
 */
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

#include "chore.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/settings.h"
#include "node/cluster_calls.h"
#include "node/courier.h"
#include "node/duty.h"
#include "node/mirror.h"
#include "node/placement.h"
#include "node/proposal.h"

#define REFUSAL "cluster.refused"
#define ADMISSION_MS 90000

/* The chore's. */
static struct {
	struct membership *draft;
	uint64_t revision; /* of the charter that it amends */
	bool is_on_trial; /* `cluster` runs as it */
	struct error failure;
} entering;

static int choose_address(uint32_t *address, struct error *err)
{
	struct ifaddrs *all = NULL;
	uint32_t found = 0;
	size_t count = 0;

	getifaddrs(&all);
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		struct sockaddr_in own;

		if (!one->ifa_addr || one->ifa_addr->sa_family != AF_INET ||
		    (one->ifa_flags & IFF_LOOPBACK))
			continue;
		memcpy(&own, one->ifa_addr, sizeof(own));
		if (*address && ntohl(own.sin_addr.s_addr) != *address)
			continue;
		found = ntohl(own.sin_addr.s_addr);
		count++;
	}
	freeifaddrs(all);
	if (*address && !count)
		return fail(err, ERR_INVALID, "that is not an address of this appliance");
	if (!*address && count != 1)
		return fail(
			err, ERR_INVALID,
			"this appliance has %zu IPv4 addresses: say by which the other nodes reach it",
			count);
	*address = found;
	return 0;
}

/* It would bring back every key that the cluster has revoked since. */
static int check_stranger(const struct charter *charter, struct error *err)
{
	AUTO_WIPE struct buf keys = { 0 };

	vault_list_keys(&keys);
	if (memmem(keys.data, keys.len, charter->vault_key, VAULT_KEY_LEN))
		return fail(
			err, ERR_CONFLICT,
			"this appliance has been in that cluster before: reset it, and then join");
	return 0;
}

static int draft_entry(struct call *call, struct error *err)
{
	const struct control_cluster_request *asked = &call->request.cluster;
	struct membership like = { .address = asked->address,
				   .is_founder = call->request.op == OP_CLUSTER_INIT };
	AUTO_WIPE struct buf made = { 0 };

	TEXT_COPY(like.labels, asked->labels);
	if (placement_check_own_labels(like.labels, err) < 0 ||
	    choose_address(&like.address, err) < 0)
		return -1;
	if (like.is_founder
		    ? charter_make(reader_list(&call->tail), asked->periods, &made, err) < 0 ||
			      pki_make_node_ca(&like.ca, err) < 0
		    : charter_accept(&call->tail, &like.ca, err) < 0)
		return -1;
	entering.draft =
		membership_new(&like, like.is_founder ? buf_reader(&made) : call->tail, err);
	if (entering.draft && check_stranger(&entering.draft->charter, err) == 0)
		return 0;
	membership_free(entering.draft);
	return -1;
}

/* Its era is 0, so a sweep takes it if this does not. */
static int try_s3(const struct charter *charter, struct error *err)
{
	AUTO_FREE char *name = xasprintf("0-probe/%s", membership_node());
	AUTO_FD int store = courier_open_store(charter, err);
	const struct reader nothing = reader_of(NULL, 0);

	if (store < 0 ||
	    courier_object(store, OBJECT_PUT, name, reader_of(name, 1), NULL, err) < 0 ||
	    courier_object(store, OBJECT_GET, name, nothing, NULL, err) < 0 ||
	    courier_object(store, OBJECT_LIST, "", nothing, NULL, err) < 0)
		return -1;
	return courier_object(store, OBJECT_DELETE, name, nothing, NULL, err);
}

/* The nodes' own etcd lets a new node in only once it has restarted with that node's CA. */
static int try_etcd(const struct charter *charter, struct error *err)
{
	const uint64_t due_ms =
		clock_mono_ms() + (charter_has_own_etcd(charter) ? ADMISSION_MS : 0);

	while (courier_ask(CLUSTER_HEAD, reader_of(NULL, 0), NULL, err) < 0) {
		if (clock_mono_ms() >= due_ms)
			return -1;
		sleep(1);
	}
	return 0;
}

/* Before the membership is stored: see departure_setup(). */
static int make_dir(struct error *err)
{
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);
	AUTO_FD int own = data < 0 ? -1 : dir_ensure(AT_FDCWD, CLUSTER_DIR, err);

	if (own < 0)
		return -1;
	return fsync(data) < 0 ? fail_errno(err, "sync " DATA_DIR) : 0;
}

static int prove_and_store(struct error *err)
{
	const struct membership *draft = entering.draft;
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	struct db db;

	if (try_s3(&draft->charter, err) < 0)
		return -1;
	if (membership) { /* a commit by the draft's certificate proves that too */
		proposal_put(&proposal,
			     &(struct etcd_entry){ KIND_CHARTER, "", entering.revision,
						   .body = buf_reader(&draft->encoded_charter) });
		return mirror_catch_up(err) < 0 ? -1 : proposal_commit(&proposal, err);
	}
	if (!(draft->is_founder && charter_has_own_etcd(&draft->charter)) &&
	    try_etcd(&draft->charter, err) < 0)
		return -1;
	if (make_dir(err) < 0)
		return -1;
	db = db_begin(err);
	membership_store(&db, draft);
	return db_commit(&db);
}

static int prove(UNUSED struct call *call, UNUSED struct error *err)
{
	if (prove_and_store(&entering.failure) == 0)
		entering.failure = (struct error){ 0 };
	return 0;
}

static void on_proved(struct call *call)
{
	struct error err;

	if (entering.is_on_trial && duty_try(NULL, &err) < 0)
		membership_restart();
	if (*entering.failure.text) {
		chore_record(call, REFUSAL, "%s", entering.failure.text);
		call_fail(call, &entering.failure);
	} else {
		chore_record(call,
			     membership			  ? "cluster.changed"
			     : entering.draft->is_founder ? "cluster.founded"
							  : "cluster.joined",
			     "%s", entering.draft->charter.id);
		call_done(call, NULL, NULL, -1);
		if (!membership)
			membership_restart();
	}
	membership_free(entering.draft);
}

static void on_drafted(struct call *call)
{
	entering.is_on_trial = !membership || !charter_has_same_etcd(&membership->charter,
								     &entering.draft->charter);
	if ((entering.is_on_trial && duty_try(entering.draft, &entering.failure) < 0) ||
	    chore_start(call, prove, on_proved, REFUSAL, &entering.failure) < 0)
		on_proved(call);
}

int cluster_call_enter(struct call *call, struct error *err)
{
	TEXT_SEAL(call->request.cluster.labels);
	if (membership || membership_is_restarting())
		return fail(err, ERR_CONFLICT, "this appliance is already in a cluster");
	return chore_start(call, draft_entry, on_drafted, REFUSAL, err);
}

static int draft_change(struct call *call, struct error *err)
{
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *entry = entry_load(&db, KIND_CHARTER, "");
	AUTO_WIPE struct buf encoded = { 0 };
	struct charter old, next;

	if (!entry)
		db_refuse(&db, ERR_UNAVAILABLE, "this node is still joining the cluster");
	if (db_commit(&db) < 0 || !entry || charter_read(entry->body, &old, err) < 0)
		return -1;
	next = old;
	if (charter_amend(&next, reader_list(&call->tail), call->request.cluster.periods, err) < 0)
		return -1;
	if (strcmp(next.settings[SETTING_S3_BUCKET], old.settings[SETTING_S3_BUCKET]) != 0 ||
	    charter_has_own_etcd(&next) != charter_has_own_etcd(&old) ||
	    next.periods.lost_s != old.periods.lost_s)
		return fail(
			err, ERR_INVALID,
			"a cluster's bucket, its lostSeconds and who runs its etcd cannot be changed");
	charter_encode(&next, &encoded);
	entering.revision = entry->revision;
	entering.draft = membership_new(membership, buf_reader(&encoded), err);
	return entering.draft ? 0 : -1;
}

int cluster_call_set(struct call *call, struct error *err)
{
	return cluster_require(err) < 0 ? -1
					: chore_start(call, draft_change, on_drafted, REFUSAL, err);
}
