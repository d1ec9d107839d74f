/*
 * main.c - cluster, which speaks to etcd, to S3 and to other nodes. See cluster_protocol.h.
 * Runs in: a jail on the host's network. It has no key that opens what it keeps in etcd.
 *
 * The loop carries sockets between nodes. Each request to etcd or S3 blocks a thread of its own.
 */
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>

#include "etcd.h"
#include "follow.h"
#include "gateway.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "s3.h"
#include "trust.h"
#include "wire.h"

#define STACK_LEN (512 * KIB)

struct setup setup;

struct task {
	uint32_t op;
	int fd;
};

static int (*const answerers[CLUSTER_OP_COUNT])(struct reader, struct buf *, struct error *) = {
	[CLUSTER_BEAT] = etcd_beat,
	[CLUSTER_HEAD] = etcd_head,
	[CLUSTER_COMMIT] = etcd_commit,
	[CLUSTER_MEMBERS] = etcd_members,
};

static void *run_task(void *arg)
{
	AUTO_FREE struct task *task = arg;
	AUTO_FD int fd = task->fd;
	AUTO_BUF struct buf asked = { 0 }, answer = { 0 };
	struct reader request;
	struct error err;

	if (cluster_receive(fd, &asked, &err) < 0)
		return NULL;
	request = buf_reader(&asked);
	if (task->op == CLUSTER_FOLLOW)
		follow_run(fd, reader_u64(&request));
	else if (task->op == CLUSTER_STORE)
		s3_serve(fd, request);
	else if (answerers[task->op](request, &answer, &err) < 0)
		cluster_send_error(fd, &err);
	else
		cluster_send(fd, buf_reader(&answer), &err);
	return NULL;
}

static void start_task(uint32_t op, int fd)
{
	struct task *task = xcalloc(1, sizeof(*task));
	pthread_attr_t attributes;
	pthread_t thread;

	*task = (struct task){ op, fd };
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_LEN);
	if (pthread_create(&thread, &attributes, run_task, task) != 0) {
		close(fd);
		free(task);
	}
	pthread_attr_destroy(&attributes);
}

static void take_roll(struct reader r)
{
	const uint64_t revision = reader_u64(&r), member_revision = reader_u64(&r);
	const char *of_etcd = reader_text(&r);

	if (*of_etcd)
		gateway_trust(of_etcd);
	trust_set_roll(revision, member_revision, r);
	wire_review();
}

static void on_order(struct watch *watch, UNUSED uint32_t events)
{
	static uint8_t bytes[CLUSTER_ORDER_MAX];
	AUTO_FD int fd = -1;
	const ssize_t len = message_receive(watch->fd, bytes, sizeof(bytes), &fd);
	struct reader message = reader_of(bytes, (size_t)MAX(len, 0));
	struct cluster_order order;

	if (len == 0)
		_exit(0); /* the supervisor has gone */
	reader_copy(&message, &order, sizeof(order));
	if (order.op == CLUSTER_AIM) {
		gateway_aim(reader_text(&message));
		web_set_resolvers(message);
	} else if (order.op == CLUSTER_ROLL) {
		take_roll(message);
	} else if (order.op == CLUSTER_DIAL && fd >= 0) {
		wire_dial(order.address, take_fd(&fd));
	} else if (order.op > CLUSTER_DIAL && order.op < CLUSTER_OP_COUNT && fd >= 0) {
		start_task(order.op, take_fd(&fd));
	}
}

static struct identity read_identity(struct reader *r)
{
	struct identity identity;

	identity.ca = reader_text(r);
	identity.certificate = reader_text(r);
	identity.key = reader_text(r);
	return identity;
}

static int read_setup(struct error *err)
{
	static struct buf content, roots;
	struct reader r;

	if (fd_read_all(CLUSTER_FD_SETUP, MIB, &content, err) < 0 ||
	    fd_read_all(CLUSTER_FD_ROOTS, 4 * MIB, &roots, err) < 0)
		return -1;
	r = buf_reader(&content);
	setup.cluster = reader_text(&r);
	setup.lease = reader_u64(&r);
	setup.lease_s = reader_u32(&r);
	setup.node = read_identity(&r);
	setup.etcd = read_identity(&r);
	setup.roots = (const char *)roots.data;
	return reader_done(&r) ? 0 : fail(err, ERR_INTERNAL, "its setup is malformed");
}

static void *json_allocate(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

static int start_libraries(struct error *err)
{
	uint32_t seed;

	if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
		return fail_errno(err, "get random bytes");
	json_set_alloc_funcs(json_allocate, free);
	json_object_seed(seed | 1); /* 0 would make it open /dev/urandom */
	if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL) ||
	    curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		return fail(err, ERR_INTERNAL, "OpenSSL or libcurl cannot start");
	return 0;
}

int main(void)
{
	static struct watch orders;
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	if (read_setup(&err) < 0 || start_libraries(&err) < 0 || loop_open(&err) < 0 ||
	    wire_setup(&err) < 0 ||
	    watch_start(&orders, CLUSTER_FD_ORDERS, EPOLLIN, on_order, &err) < 0)
		log_fatal("%s", err.text);
	loop_run();
	return 0;
}
