/*
 * seat.c - etcd's configuration and certificate. Its data is in a directory named by the seat, so a
 * node that becomes a member again never starts from what it had before.
 * Runs in: supervisor.
 */
#include "node/seat.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "job.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/policy.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"
#include "node/courier.h"

#define RETRY_MS 5000
#define TLS \
	"{cert-file: /node.pem, key-file: /node.key, trusted-ca-file: /ca.pem, client-cert-auth: true}"

static struct {
	struct job job;
	struct node_record wanted;
	bool is_new; /* it is to begin a cluster of etcd */
	bool is_busy, is_applied;
	uint64_t due_ms;
	struct error problem;
} seat;

struct path seat_peer_url(uint32_t address)
{
	char text[POLICY_ADDRESS_SIZE];

	policy_format_address(address, text);
	return path_of("https://%s:%d", text, ETCD_PEER_PORT);
}

void seat_add_peer(char *peers, size_t size, uint32_t address)
{
	const size_t len = strlen(peers);

	snprintf(peers + len, size - len, "%sn%08x=%.32s", len ? "," : "", address,
		 seat_peer_url(address).text);
}

void seat_describe_first(struct node_record *record)
{
	if (!charter_has_own_etcd(&membership->charter))
		return;
	TEXT_COPY(record->seat, FIRST_SEAT);
	record->has_vote = true;
	seat_add_peer(record->etcd_peers, sizeof(record->etcd_peers), membership->address);
}

/* Its first line tells one seat's from another's. */
static void describe(struct buf *out)
{
	char address[POLICY_ADDRESS_SIZE];

	policy_format_address(membership->address, address);
	buf_printf(out, "# %s %s\n", seat.wanted.seat, seat.wanted.etcd_peers);
	buf_printf(out, "name: n%08x\ndata-dir: /data/%s\n", membership->address, seat.wanted.seat);
	buf_printf(
		out, "initial-cluster: %s\ninitial-cluster-token: c%s\ninitial-cluster-state: %s\n",
		seat.wanted.etcd_peers, membership->charter.id, seat.is_new ? "new" : "existing");
	for (int i = 0; i < 2; i++) {
		buf_printf(out, "%s-client-urls: https://%s:%d\n", i ? "advertise" : "listen",
			   address, ETCD_CLIENT_PORT);
		buf_printf(out, "%s-peer-urls: https://%s:%d\n", i ? "initial-advertise" : "listen",
			   address, ETCD_PEER_PORT);
	}
	buf_printf(out, "client-transport-security: " TLS "\npeer-transport-security: " TLS "\n"
			"tls-min-version: TLS1.3\nenable-grpc-gateway: true\n"
			"heartbeat-interval: 250\nelection-timeout: 2500\nsnapshot-count: 10000\n"
			"quota-backend-bytes: 8589934592\n"
			"auto-compaction-mode: periodic\nauto-compaction-retention: 15m\n"
			"log-level: error\n");
}

static int give(int root, const char *name, const char *text, struct error *err)
{
	if (file_replace(root, name, text, strlen(text), err) < 0)
		return -1;
	if (fchownat(root, name, JAIL_UID_ETCD, JAIL_UID_ETCD, 0) < 0)
		return fail_errno(err, "give %s to etcd", name);
	return 0;
}

static bool is_wanted(const char *name)
{
	return strcmp(name, seat.wanted.seat) == 0;
}

static void vacate(void)
{
	if (unlink(ETCD_CONFIG_FILE) == 0)
		kill(1, SIGHUP);
	dir_delete(ETCD_ROOT_DIR);
	dir_delete(ETCD_STORE_DIR);
}

static int occupy(const struct buf *config, struct error *err)
{
	AUTO_FREE char *text = xmemdup(config->data, config->len);
	AUTO_CREDENTIAL struct credential own = { 0 };
	AUTO_FD int store = dir_ensure(AT_FDCWD, ETCD_STORE_DIR, err);
	AUTO_FD int root = store < 0 ? -1 : dir_ensure(AT_FDCWD, ETCD_ROOT_DIR, err);

	if (root < 0 || courier_credential(membership, &own, err) < 0 ||
	    (access(ETCD_CONFIG_FILE, F_OK) < 0 &&
	     run_program(WORDS(STEWARD_PATH, "etcd"), -1, -1, err) < 0))
		return -1;
	if (fchown(store, JAIL_UID_ETCD, JAIL_UID_ETCD) < 0 || fchmod(root, 0755) < 0)
		return fail_errno(err, "give etcd its directories");
	saved_prune(ETCD_STORE_DIR, is_wanted);
	if (give(root, "ca.pem", membership->charter.ca, err) < 0 ||
	    give(root, "node.pem", own.certificate, err) < 0 ||
	    give(root, "node.key", own.key, err) < 0 || give(root, ETCD_CONFIG_NAME, text, err) < 0)
		return -1;
	return kill(1, SIGHUP) < 0 ? fail_errno(err, "tell init") : 0;
}

static int apply(UNUSED struct job *job, struct error *err)
{
	AUTO_BUF struct buf config = { 0 }, old = { 0 };

	if (!*seat.wanted.seat) {
		vacate();
		return 0;
	}
	describe(&config);
	if (file_read(AT_FDCWD, ETCD_CONFIG_FILE, 16 * KIB, &old, err) == 0 &&
	    strncmp((const char *)old.data, (const char *)config.data,
		    strcspn((const char *)old.data, "\n") + 1) == 0)
		return 0;
	return occupy(&config, err);
}

static void on_applied(UNUSED struct job *job, const struct error *failure)
{
	seat.is_busy = false;
	seat.is_applied = !failure;
	seat.due_ms = failure ? clock_mono_ms() + RETRY_MS : 0;
	seat.problem = failure ? *failure : (struct error){ 0 };
}

void seat_tick(void)
{
	const struct node *own = fleet_own();
	struct node_record wanted = own ? own->record : (struct node_record){ 0 };

	if (!own && membership->is_founder)
		seat_describe_first(&wanted);
	if (seat.is_busy || clock_mono_ms() < seat.due_ms ||
	    (seat.is_applied && strcmp(wanted.seat, seat.wanted.seat) == 0 &&
	     strcmp(wanted.etcd_peers, seat.wanted.etcd_peers) == 0))
		return;
	seat.wanted = wanted;
	seat.is_new = !own;
	seat.is_busy = true;
	job_start(&seat.job, apply, on_applied);
}

int seat_check(struct error *err)
{
	if (!*seat.problem.text)
		return 0;
	return fail(err, ERR_UNAVAILABLE, "etcd cannot be started: %s", seat.problem.text);
}

void seat_clear(void)
{
	if (access(CLUSTER_DIR, F_OK) < 0)
		return;
	vacate();
	dir_delete(CLUSTER_DIR);
}
