/*
 * seat.c - etcd's configuration and certificate. Its data is in a directory named by the seat, so a
 * node that becomes a member again never starts from what it had before.
 * Runs in: supervisor.
 *
 * etcd reads the CAs that it trusts only as it starts, so it is restarted when the roll changes.
 */
#include "node/seat.h"

#include <errno.h>
#include <netinet/in.h>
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
#include "node/mirror.h"
#include "node/roll.h"

#define RETRY_MS 5000
#define TURN_MS 5000 /* between one member's restart and the next's */
#define PROBE_MS 2000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789"
#define TLS \
	"{cert-file: /node.pem, key-file: /node.key, trusted-ca-file: /ca.pem, client-cert-auth: true}"

static struct {
	struct job job;
	struct node_record wanted;
	char *cas, *roll; /* and their digest */
	bool is_new; /* it is to begin a cluster of etcd */
	bool is_busy, is_applied;
	uint64_t due_ms, turn_ms, round_ends_ms;
	struct error problem;
} seat;

static struct {
	struct job job;
	bool is_busy;
	uint64_t due_ms, down_ms;
} probe;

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

/* Its first line tells whether etcd must start again. */
static void describe(struct buf *out)
{
	char address[POLICY_ADDRESS_SIZE];

	policy_format_address(membership->address, address);
	buf_printf(out, "# %s %s %s\n", seat.wanted.seat, seat.wanted.etcd_peers, seat.roll);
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
			"auto-compaction-mode: revision\nauto-compaction-retention: '10000'\n"
			"log-level: error\n");
}

/* A file is etcd's before it has its name, since etcd may start at any moment. */
static int give(int root, const char *name, const char *text, struct error *err)
{
	if (file_replace(root, "draft", text, strlen(text), err) < 0)
		return -1;
	if (fchownat(root, "draft", JAIL_UID_ETCD, JAIL_UID_ETCD, 0) < 0 ||
	    renameat(root, "draft", root, name) < 0)
		return fail_errno(err, "give %s to etcd", name);
	return 0;
}

static bool is_wanted(const char *name)
{
	return strcmp(name, seat.wanted.seat) == 0;
}

static void vacate(void)
{
	unlink(ETCD_CONFIG_FILE);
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
	if (give(root, "ca.pem", seat.cas, err) < 0 ||
	    give(root, "node.pem", own.certificate, err) < 0 ||
	    give(root, "node.key", own.key, err) < 0)
		return -1;
	return give(root, ETCD_CONFIG_NAME, text, err);
}

static bool is_in_force(const struct buf *config)
{
	AUTO_BUF struct buf old = { 0 };
	struct error absent;

	return file_read(AT_FDCWD, ETCD_CONFIG_FILE, 16 * KIB, &old, &absent) == 0 &&
	       strncmp((const char *)old.data, (const char *)config->data,
		       strcspn((const char *)old.data, "\n") + 1) == 0;
}

/* The last supervisor may have ended before it told init, so that is always done. */
static int apply(UNUSED struct job *job, struct error *err)
{
	const char *name = seat.wanted.seat, *peers = seat.wanted.etcd_peers;
	AUTO_BUF struct buf config = { 0 };

	if (!*name) {
		vacate();
		return 0;
	}
	if (name[strspn(name, NAME_CHARACTERS)] || peers[strspn(peers, NAME_CHARACTERS "=:/.,")])
		return fail(err, ERR_INVALID, "this node's record is damaged");
	describe(&config);
	if (!is_in_force(&config) && occupy(&config, err) < 0)
		return -1;
	return kill(1, SIGHUP) < 0 ? fail_errno(err, "tell init") : 0;
}

static void on_applied(UNUSED struct job *job, const struct error *failure)
{
	seat.is_busy = false;
	seat.is_applied = !failure;
	seat.due_ms = failure ? clock_mono_ms() + RETRY_MS : 0;
	seat.problem = failure ? *failure : (struct error){ 0 };
}

/* Members restart one after another, and each once in a round, so that etcd keeps its quorum. */
static bool take_turn(const struct node *own)
{
	const uint64_t now = clock_mono_ms();
	uint64_t wait_ms = 0, round_ms = 0;

	for (size_t i = 0; i < fleet_count(); i++) {
		wait_ms = fleet_at(i) == own ? round_ms : wait_ms;
		round_ms += fleet_at(i)->record.has_vote ? TURN_MS : 0;
	}
	if (!seat.turn_ms)
		seat.turn_ms = seat.round_ends_ms > now ? seat.round_ends_ms : now + wait_ms;
	if (now < seat.turn_ms)
		return false;
	seat.round_ends_ms = now + round_ms;
	return true;
}

static int knock(UNUSED struct job *job, struct error *err)
{
	const struct sockaddr_in own = { .sin_family = AF_INET,
					 .sin_port = htons(ETCD_CLIENT_PORT),
					 .sin_addr = { htonl(membership->address) } };
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 && connect(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 &&
	    errno == ECONNREFUSED)
		return fail_errno(err, "reach etcd");
	return 0;
}

/* One that ends as it starts still listens for a moment each time. */
static void on_knocked(UNUSED struct job *job, const struct error *failure)
{
	probe.is_busy = false;
	probe.due_ms = clock_mono_ms() + PROBE_MS;
	probe.down_ms = failure ? probe.down_ms + PROBE_MS : probe.down_ms / 2;
}

bool seat_is_broken(void)
{
	return probe.down_ms >= membership->charter.periods.lost_s * 1000UL;
}

/* Time without the others does not count, since a member may be waiting for them. */
static void watch_member(const struct node *own)
{
	struct error ignored;

	if (!own || !own->record.has_vote || mirror_check(&ignored) < 0) {
		probe.down_ms = 0;
	} else if (!probe.is_busy && clock_mono_ms() >= probe.due_ms) {
		probe.is_busy = true;
		job_start(&probe.job, knock, on_knocked);
	}
}

void seat_tick(void)
{
	const struct node *own = fleet_own();
	struct node_record wanted = own ? own->record : (struct node_record){ 0 };

	watch_member(own);
	if (!own && membership->is_founder)
		seat_describe_first(&wanted);
	if (seat.is_busy || clock_mono_ms() < seat.due_ms)
		return;
	if (seat.is_applied && strcmp(wanted.seat, seat.wanted.seat) == 0 &&
	    strcmp(wanted.etcd_peers, seat.wanted.etcd_peers) == 0 &&
	    (!*wanted.seat || strcmp(roll_digest(), seat.roll) == 0 || !take_turn(own)))
		return;
	free(seat.cas);
	free(seat.roll);
	seat.cas = xstrdup(roll_cas());
	seat.roll = xstrdup(roll_digest());
	seat.turn_ms = 0;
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
