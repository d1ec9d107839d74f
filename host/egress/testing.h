/*
 * testing.h - a whole egress, and a stand-in for all that surrounds it, on one thread. The test
 * program moves to a network namespace of its own, which has only a loopback.
 *
 * A guest dials DIALLED, where egress listens on port 443, or the port given to world_listen().
 * The resolver knows allowed.test at ALLOWED and other.test at OTHER, where the test accepts.
 */
#pragma once

#include <errno.h>
#include <net/if.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "api/bytes.h"
#include "dns.h"
#include "lib/clock.h"
#include "lib/message.h"
#include "lib/test.h"
#include "link.h"
#include "listener.h"
#include "lookup.h"
#include "tls.h"

#define TEST(name) static void name(UNUSED void **state)
#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, world_open, world_close)

#define PEER 0x7f000001U
#define RESOLVER 0x7f000035U
#define DIALLED 0x7f000064U
#define ALLOWED 0x7f000101U
#define OTHER 0x7f000102U
#define PROXY 0x7f000103U
#define CLOSED 0x7f000201U /* outside what the rules open */
#define PATIENCE_MS 30000

/* A name, with the loopback addresses that the servers have. */
#define NAMED(text) .name = (text), .has_network = true, .network = 0x7f000100U, .prefix_len = 24
#define AT(address) .has_network = true, .network = (address), .prefix_len = 32

static char *ca_certificate, *ca_key;

static struct {
	int link_fd;
	struct policy ceiling, request;
	struct stream streams[16];
	size_t stream_count;
	int fds[16];
	size_t fd_count;
	uint32_t serial, synced;
	bool is_behind; /* the supervisor reads nothing */
	struct control_flow flows[64]; /* the first ones */
	size_t flow_count, unrecorded;

	int resolver_fd;
	uint32_t allowed_is_at;
	bool truncates;
	struct buf heard; /* by the resolver: each name, and a space */
} world;

static inline int keep_fd(int fd)
{
	assert_true(fd >= 0 && world.fd_count < ARRAY_LEN(world.fds));
	return world.fds[world.fd_count++] = fd;
}

static inline int bound_socket(int type, uint32_t address, uint16_t port)
{
	const struct sockaddr_in at = address_of(address, port);
	int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0), yes = 1;

	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)), 0);
	assert_int_equal(bind(fd, (const struct sockaddr *)&at, sizeof(at)), 0);
	assert_true(type != SOCK_STREAM || listen(fd, 16) == 0);
	return fd;
}

static inline int server_at(uint32_t address, uint16_t port)
{
	return keep_fd(bound_socket(SOCK_STREAM, address, port));
}

static inline void resolver_answer(struct reader query, struct buf *reply)
{
	struct dns_addresses addresses = { .count = 1 };
	struct dns_question question;

	assert_int_equal(dns_read_query(query, &question), ns_r_noerror);
	buf_printf(&world.heard, "%s ", question.name);
	addresses.list[0] = !strcmp(question.name, "allowed.test") ? world.allowed_is_at
			    : !strcmp(question.name, "other.test") ? OTHER
			    : !strcmp(question.name, "proxy.test") ? PROXY
								   : 0;
	if (addresses.list[0])
		dns_write_reply(reply, &question, ns_r_noerror, &addresses);
	else
		dns_write_reply(reply, &question, ns_r_nxdomain, NULL);
}

static inline void resolver_turn(void)
{
	AUTO_BUF struct buf reply = { 0 };
	uint8_t query[NS_PACKETSZ];
	struct sockaddr from;
	socklen_t from_len = sizeof(from);
	ssize_t len = recvfrom(world.resolver_fd, query, sizeof(query), 0, &from, &from_len);

	if (len < 0)
		return;
	resolver_answer(reader_of(query, (size_t)len), &reply);
	reply.data[2] |= world.truncates ? 2 : 0;
	assert_true(sendto(world.resolver_fd, reply.data, reply.len, 0, &from, from_len) > 0);
}

static inline void supervisor_turn(void)
{
	struct egress_report report;

	while (!world.is_behind &&
	       message_receive(world.link_fd, &report, sizeof(report), NULL) > 0) {
		if (report.kind == EGRESS_SYNCED)
			world.synced = report.serial;
		else if (report.flow.kind == FLOW_UNRECORDED)
			world.unrecorded += report.flow.count;
		else if (world.flow_count < ARRAY_LEN(world.flows))
			world.flows[world.flow_count++] = report.flow;
	}
}

static inline void world_turn(uint64_t deadline_ms, const char *awaited)
{
	if (clock_mono_ms() > deadline_ms)
		fail_with_error(awaited, "no sign of it");
	loop_turn(1);
	for (size_t i = 0; i < world.stream_count; i++)
		while (stream_pump(&world.streams[i]))
			continue;
	resolver_turn();
	supervisor_turn();
}

#define UNTIL(condition)                                                          \
	for (uint64_t deadline_ms = clock_mono_ms() + PATIENCE_MS; !(condition);) \
	world_turn(deadline_ms, #condition)

/* Gives an order, and waits until it is in force. */
static inline void order(enum egress_op op, struct buf *tail)
{
	const struct egress_order head = {
		.op = op, .peer = PEER, .resolver_count = 1, .resolvers = { RESOLVER }
	};
	const struct egress_order sync = { .op = EGRESS_SYNC, .serial = ++world.serial };

	assert_ok(message_send(world.link_fd, &head, sizeof(head), tail->data, tail->len, -1));
	assert_ok(message_send(world.link_fd, &sync, sizeof(sync), NULL, 0, -1));
	buf_free(tail);
	UNTIL(world.synced == world.serial);
}

/* Sends the world's two policies as they now are. */
static inline void apply(void)
{
	struct buf tail = { 0 };

	buf_text(&tail, ca_certificate);
	buf_text(&tail, ca_key);
	policy_encode(&world.ceiling, &tail);
	order(EGRESS_TEAM, &tail);
	policy_encode(&world.request, &tail);
	order(EGRESS_SANDBOX, &tail);
}

static inline void allow(struct policy_rule rule)
{
	world.ceiling.allow[world.ceiling.allow_count++] = rule;
	apply();
}

static inline void set_secret(const char *name, const char *header, const char *value)
{
	AUTO_FREE char *placeholder = xasprintf(PLACEHOLDER_PREFIX "%s}", name);
	struct buf tail = { 0 };

	buf_text(&tail, name);
	buf_text(&tail, placeholder);
	buf_text(&tail, header);
	buf_u32(&tail, 1);
	buf_text(&tail, "allowed.test");
	buf_text(&tail, value);
	order(EGRESS_SECRET, &tail);
}

static inline void ignore_wake(UNUSED struct stream *stream)
{
}

static inline struct stream *new_stream(int fd)
{
	assert_true(fd >= 0 && world.stream_count < ARRAY_LEN(world.streams));
	assert_ok(stream_open(&world.streams[world.stream_count], fd, ignore_wake, &err));
	return &world.streams[world.stream_count++];
}

static inline struct stream *guest_dial(uint16_t port)
{
	return new_stream(address_connect(SOCK_STREAM, DIALLED, port, &err));
}

/* A strict client, which trusts only the team's CA. */
static inline struct stream *guest_dial_tls(const char *host)
{
	struct stream *guest = guest_dial(443);
	SSL *ssl = tls_new_client(host, ca_certificate, &err);

	X509_VERIFY_PARAM_set_flags(SSL_get0_param(ssl), X509_V_FLAG_X509_STRICT);
	assert_ok(stream_start_tls(guest, ssl, &err));
	return guest;
}

static inline struct stream *server_accept(int listener)
{
	int fd;

	UNTIL((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0);
	return new_stream(fd);
}

/* Servers borrow the team's CA, which the world's ceiling names as the site's. */
static inline struct stream *serve_tls(struct stream *server, const char *host)
{
	assert_ok(stream_start_tls(server, tls_new_server(host, &err), &err));
	return server;
}

static inline void assert_never_dialled(int listener)
{
	assert_int_equal(accept(listener, NULL, NULL), -1);
	assert_int_equal(errno, EAGAIN);
}

static inline void say(struct stream *stream, const char *text)
{
	bytes_add_text(&stream->out, text);
}

static inline void expect_bytes(struct stream *stream, const void *bytes, size_t len)
{
	UNTIL(stream->in.len >= len || stream->ended);
	if (stream->in.len < len || memcmp(stream->in.data, bytes, len) != 0)
		fail_with_error((const char *)bytes, bytes_as_text(&stream->in));
	stream_consume(stream, len);
}

static inline void expect(struct stream *stream, const char *text)
{
	expect_bytes(stream, text, strlen(text));
}

static inline void expect_end(struct stream *stream)
{
	UNTIL(stream->ended);
	assert_string_equal(bytes_as_text(&stream->in), "");
}

static inline void expect_refusal(struct stream *guest, const char *status, const char *words)
{
	expect(guest, "HTTP/1.1 ");
	expect(guest, status);
	UNTIL(guest->ended);
	if (!strstr(bytes_as_text(&guest->in), words))
		fail_with_error(words, bytes_as_text(&guest->in));
}

static inline const struct control_flow *find_flow(enum flow_kind kind, bool allowed,
						   const char *words)
{
	for (const struct control_flow *flow = world.flows; flow < world.flows + world.flow_count;
	     flow++)
		if (flow->kind == kind && flow->allowed == allowed && strstr(flow->rule, words))
			return flow;
	return NULL;
}

static inline const struct control_flow *expect_flow(enum flow_kind kind, bool allowed,
						     const char *words)
{
	UNTIL(find_flow(kind, allowed, words));
	return find_flow(kind, allowed, words);
}

static inline void world_listen(uint16_t port)
{
	listener_close();
	assert_ok(listener_open(bound_socket(SOCK_STREAM, DIALLED, port),
				bound_socket(SOCK_DGRAM, DIALLED, DNS_PORT), &err));
}

static inline void on_world_whole(void)
{
	world_listen(443);
}

static inline int world_open(UNUSED void **state)
{
	int pair[2];

	memset(&world, 0, sizeof(world));
	assert_ok(loop_open(&err));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	world.link_fd = keep_fd(pair[0]);
	world.resolver_fd = keep_fd(bound_socket(SOCK_DGRAM, RESOLVER, DNS_PORT));
	world.allowed_is_at = ALLOWED;
	world.ceiling.site_ca = ca_certificate;
	assert_ok(link_open(pair[1], "", on_world_whole, &err));
	apply();
	return 0;
}

static inline int world_close(UNUSED void **state)
{
	team_close();
	for (size_t i = 0; i < world.stream_count; i++)
		stream_abort(&world.streams[i]);
	for (size_t i = 0; i < world.fd_count; i++)
		close(world.fds[i]);
	buf_free(&world.heard);
	listener_close();
	link_close();
	lookup_forget_all();
	tls_close();
	loop_close();
	return 0;
}

static inline char *take_pem(BIO *bio)
{
	char *text;
	long len = BIO_get_mem_data(bio, &text);

	text = xmemdup(text, (size_t)len);
	BIO_free(bio);
	return text;
}

static inline void add_extension(X509 *ca, int nid, const char *value)
{
	X509_EXTENSION *extension;
	X509V3_CTX context;

	X509V3_set_ctx(&context, ca, ca, NULL, NULL, 0);
	extension = X509V3_EXT_nconf_nid(NULL, &context, nid, value);
	assert_true(X509_add_ext(ca, extension, -1));
	X509_EXTENSION_free(extension);
}

static inline void make_ca(void)
{
	BIO *certificate_out = BIO_new(BIO_s_mem()), *key_out = BIO_new(BIO_s_mem());
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *ca = X509_new();

	X509_set_version(ca, X509_VERSION_3);
	X509_gmtime_adj(X509_getm_notBefore(ca), -3600);
	X509_gmtime_adj(X509_getm_notAfter(ca), 3600);
	X509_NAME_add_entry_by_txt(X509_get_subject_name(ca), "CN", MBSTRING_UTF8,
				   (const uint8_t *)"Test CA", -1, -1, 0);
	X509_set_issuer_name(ca, X509_get_subject_name(ca));
	X509_set_pubkey(ca, key);
	add_extension(ca, NID_basic_constraints, "critical,CA:TRUE");
	add_extension(ca, NID_key_usage, "critical,keyCertSign");
	add_extension(ca, NID_subject_key_identifier, "hash");
	assert_true(X509_sign(ca, key, NULL) && PEM_write_bio_X509(certificate_out, ca) &&
		    PEM_write_bio_PrivateKey(key_out, key, NULL, NULL, 0, NULL, NULL));
	ca_certificate = take_pem(certificate_out);
	ca_key = take_pem(key_out);
	X509_free(ca);
	EVP_PKEY_free(key);
}

static inline int seal_off(UNUSED void **state)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	AUTO_FD int fd = -1;

	signal(SIGPIPE, SIG_IGN);
	assert_int_equal(unshare(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0)), 0);
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
	make_ca();
	return 0;
}
