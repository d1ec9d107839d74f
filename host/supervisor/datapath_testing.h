/*
 * datapath_testing.h - for tests of the BPF programs, set up by the supervisor's own code in a
 * network namespace that has no way out. Frames are given to a program with BPF_PROG_TEST_RUN,
 * which hands back the verdict and the frame, and sends nothing.
 */
#pragma once

#include "lib/test.h"

#include <bpf/bpf.h>
#include <ftw.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "audit_notes.h"
#include "datapath.h"
#include "lib/loop.h"
#include "lib/policy_ranges.h"
#include "proxy_route.h"
#include "recorder.h"
#include "request.h"
#include "secret.h"
#include "tap.h"
#include "vault.h"

#define HOST DOTTED(198, 51, 100, 2)
#define SERVER DOTTED(203, 0, 113, 7)
#define OTHER_SERVER DOTTED(203, 0, 113, 8)
#define UPLINK_MTU 1400
#define TEAM "team"
#define GUEST_PORT 40000
#define IP_AT 14
#define TRANSPORT_AT 34

/* What to build. Addresses and ports are in the host's byte order. */
struct spec {
	uint8_t protocol, flags; /* for ICMP, `flags` is the type and `from_port` the identifier */
	uint32_t from, to;
	uint16_t from_port, to_port, fragment, len;
	const char *options; /* 8 bytes of TCP's */
};

struct frame {
	int verdict;
	uint32_t len;
	uint8_t bytes[2048];
};

static char folder[] = "/tmp/datapath-XXXXXX";
static struct attachment *sandboxes[2];
static struct tenant *tenant;
static int taps[2], heartbeat;

/* In place of audit_notes.c, which needs a data disk. */
void audit_notes_flow(const char *team, UNUSED const char *sandbox,
		      UNUSED const struct control_flow *flow)
{
	assert_string_equal(team, TEAM);
}

static inline uint32_t get(const struct frame *frame, size_t at, size_t len)
{
	uint32_t value = 0;

	while (len--)
		value = value << 8 | frame->bytes[at++];
	return value;
}

static inline void set(struct frame *frame, size_t at, size_t len, uint32_t value)
{
	for (; len--; value >>= 8)
		frame->bytes[at + len] = (uint8_t)value;
}

#define PROTOCOL(frame) get(frame, IP_AT + 9, 1)
#define FROM(frame) get(frame, IP_AT + 12, 4)
#define TO(frame) get(frame, IP_AT + 16, 4)
#define FROM_PORT(frame) ((uint16_t)get(frame, TRANSPORT_AT, 2))
#define TO_PORT(frame) ((uint16_t)get(frame, TRANSPORT_AT + 2, 2))
#define FLAGS(frame) get(frame, TRANSPORT_AT + 13, 1)

static inline uint16_t sum_of(const struct frame *frame, size_t at, size_t end, uint32_t sum)
{
	for (; at < end; at += 2)
		sum += at + 1 < end ? get(frame, at, 2) : get(frame, at, 1) << 8;
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)sum;
}

static inline uint16_t transport_check(const struct frame *frame)
{
	const uint32_t pseudo = sum_of(frame, IP_AT + 12, TRANSPORT_AT,
				       PROTOCOL(frame) + frame->len - TRANSPORT_AT);

	return (uint16_t)~sum_of(frame, TRANSPORT_AT, frame->len,
				 PROTOCOL(frame) == IPPROTO_ICMP ? 0 : pseudo);
}

static inline void seal(struct frame *frame)
{
	const size_t at = TRANSPORT_AT + (PROTOCOL(frame) == IPPROTO_TCP   ? 16UL
					  : PROTOCOL(frame) == IPPROTO_UDP ? 6
									   : 2);

	set(frame, IP_AT + 2, 2, frame->len - IP_AT);
	set(frame, IP_AT + 10, 2, 0);
	set(frame, IP_AT + 10, 2, (uint16_t)~sum_of(frame, IP_AT, TRANSPORT_AT, 0));
	set(frame, at, 2, 0);
	set(frame, at, 2, transport_check(frame));
}

static inline struct frame build(struct spec spec)
{
	struct frame frame = { .len = TRANSPORT_AT + 28U + spec.len };

	memcpy(frame.bytes, "\2RD\0\0\x16\2RD\0\0\x15\x08\0\x45\0\0\0\x12\x34\0\0\x40", 23);
	memset(frame.bytes + TRANSPORT_AT + 28, 'x', spec.len);
	set(&frame, IP_AT + 6, 2, spec.fragment);
	set(&frame, IP_AT + 9, 1, spec.protocol);
	set(&frame, IP_AT + 12, 4, spec.from ? spec.from : LINK_GUEST);
	set(&frame, IP_AT + 16, 4, spec.to);
	if (spec.protocol == IPPROTO_ICMP) {
		set(&frame, TRANSPORT_AT, 1, spec.flags);
		set(&frame, TRANSPORT_AT + 4, 2, spec.from_port);
	} else {
		set(&frame, TRANSPORT_AT, 2, spec.from_port);
		set(&frame, TRANSPORT_AT + 2, 2, spec.to_port);
		set(&frame, TRANSPORT_AT + 4, 2, frame.len - TRANSPORT_AT);
	}
	if (spec.protocol == IPPROTO_TCP) {
		set(&frame, TRANSPORT_AT + 4, 4, 1000);
		set(&frame, TRANSPORT_AT + 8, 4, spec.flags & TH_ACK ? 5000 : 0);
		set(&frame, TRANSPORT_AT + 12, 4, 7U << 28 | (uint32_t)spec.flags << 16 | 9999);
		if (spec.options)
			memcpy(frame.bytes + TRANSPORT_AT + 20, spec.options, 8);
	}
	seal(&frame);
	return frame;
}

#define TCP(flag_bits, ...) \
	build((struct spec){ .protocol = IPPROTO_TCP, .flags = (flag_bits), __VA_ARGS__ })
#define UDP(...) build((struct spec){ .protocol = IPPROTO_UDP, __VA_ARGS__ })
#define ICMP(type, ...) \
	build((struct spec){ .protocol = IPPROTO_ICMP, .flags = (type), __VA_ARGS__ })
#define SYN(address, port) TCP(TH_SYN, .to = (address), .from_port = GUEST_PORT, .to_port = (port))

static inline struct frame run(enum datapath_program program, uint32_t ifindex, struct frame in)
{
	struct __sk_buff context = { .ifindex = ifindex };
	struct frame out = { 0 };
	struct bpf_test_run_opts options = { .sz = sizeof(options),
					     .data_in = in.bytes,
					     .data_size_in = in.len,
					     .data_out = out.bytes,
					     .data_size_out = sizeof(out.bytes),
					     .ctx_in = &context,
					     .ctx_size_in = sizeof(context) };

	assert_int_equal(bpf_prog_test_run_opts(datapath_program(program), &options), 0);
	out.verdict = (int)options.retval;
	out.len = options.data_size_out;
	return out;
}

static inline struct frame from_slot(uint32_t slot, struct frame in)
{
	return run(PROGRAM_FROM_GUEST, (uint32_t)tap_index(slot, &err), in);
}

static inline struct frame from_guest(struct frame in)
{
	return from_slot(0, in);
}

static inline struct frame from_uplink(struct frame in)
{
	return run(PROGRAM_FROM_UPLINK, 0, in);
}

/* The server's answer to a frame that went out. */
static inline struct frame answer_to(const struct frame *sent, uint8_t flags)
{
	return build((struct spec){ (uint8_t)PROTOCOL(sent), flags, TO(sent), FROM(sent),
				    TO_PORT(sent), FROM_PORT(sent), .len = 11 });
}

static inline bool is_sound(const struct frame *frame)
{
	return frame->verdict == TCX_REDIRECT && sum_of(frame, IP_AT, TRANSPORT_AT, 0) == 0xffff &&
	       (get(frame, IP_AT + 6, 2) & (IP_MF | IP_OFFMASK) || transport_check(frame) == 0);
}

static inline bool went_out(struct frame frame)
{
	return is_sound(&frame) && FROM(&frame) == HOST;
}

static inline bool reached_guest(struct frame frame)
{
	return is_sound(&frame) && TO(&frame) == LINK_GUEST &&
	       memcmp(frame.bytes, "\2RD\0\0\x15", 6) == 0;
}

static inline bool was_refused(struct frame frame)
{
	return reached_guest(frame) &&
	       (PROTOCOL(&frame) == IPPROTO_TCP
			? FLAGS(&frame) & TH_RST
			: get(&frame, TRANSPORT_AT, 2) ==
				  (ICMP_DEST_UNREACH << 8 | ICMP_PKT_FILTERED));
}

static inline void keep_flow(const struct control_flow *flow, void *last)
{
	*(struct control_flow *)last = *flow;
}

static inline struct control_flow last_record(void)
{
	struct control_flow last = { 0 };

	recorder_settle(sandboxes[0]);
	flow_log_read(TEAM, sandboxes[0]->id, 0, FLOWS_KEPT, keep_flow, &last);
	return last;
}

#define assert_recorded(was_allowed, words)                       \
	do {                                                      \
		const struct control_flow record = last_record(); \
                                                                  \
		if (!strstr(record.rule, words))                  \
			fail_with_error(words, record.rule);      \
		assert_int_equal(record.allowed, was_allowed);    \
	} while (0)

static inline struct policy_rule network(const char *text)
{
	struct policy_rule rule = { 0 };

	assert_true(policy_parse_network(text, &rule));
	return rule;
}

static inline void set_ceiling(const struct policy *ceiling)
{
	AUTO_BUF struct buf encoded = { 0 };

	policy_encode(ceiling, &encoded);
	recorder_drain(tenant);
	policy_free(tenant->ceiling.policy);
	tenant->ceiling.policy = policy_decode(buf_reader(&encoded), POLICY_CEILING, &err);
	assert_non_null(tenant->ceiling.policy);
	assert_ok(attachment_apply_ceiling(tenant, &err));
}

static inline void set_request(const struct policy *request)
{
	AUTO_BUF struct buf sealed = { 0 };

	assert_ok(request_seal(TEAM, request, &sealed, &err));
	assert_ok(attachment_change(sandboxes[0], &sealed, &err));
}

#define CEILING(...) set_ceiling(&(struct policy){ __VA_ARGS__ })
#define REQUEST(...) set_request(&(struct policy){ __VA_ARGS__ })
#define ALLOW_ALL .allow_count = 1, .allow = { network("0.0.0.0/0") }

static inline void bind_slot(uint32_t slot)
{
	char id[SANDBOX_ID_SIZE];

	secret_name(id, sizeof(id));
	sandboxes[slot] = attachment_new(&(struct network_user){ slot, TEAM, id, -1, NULL },
					 &(struct buf){ 0 }, false, &err);
	assert_non_null(sandboxes[slot]);
}

/* Each test starts with two sandboxes of a team that may reach all ordinary addresses. */
static inline int set_up(UNUSED void **state)
{
	bind_slot(0);
	bind_slot(1);
	CEILING(ALLOW_ALL);
	return 0;
}

static inline int tear_down(UNUSED void **state)
{
	recorder_drain(tenant);
	attachment_free(sandboxes[0]);
	attachment_free(sandboxes[1]);
	return datapath_expire(&err); /* no flow outlives its sandbox */
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline int set_up_host(UNUSED void **state)
{
	const struct route uplink = { 1, htonl(HOST), UPLINK_MTU }, own = { .source = htonl(HOST) };
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	AUTO_FD int sock = -1;

	assert_int_equal(unshare(CLONE_NEWNET), 0);
	sock = socket(AF_INET, SOCK_DGRAM, 0);
	assert_int_equal(ioctl(sock, SIOCSIFFLAGS, &loopback), 0);
	assert_non_null(mkdtemp(folder));
	assert_ok(file_set(AT_FDCWD, "/proc/sys/net/ipv4/conf/all/rp_filter", &err, "0"));
	assert_ok(file_set(AT_FDCWD, "/proc/sys/net/ipv4/conf/default/rp_filter", &err, "0"));
	assert_ok(loop_open(&err));
	assert_ok(datapath_open("build/bpf/network.bpf.o", NULL, &err));
	assert_ok(tap_setup(&err));
	assert_ok(proxy_route_setup(&err));
	assert_ok(flow_log_setup(folder, &err));
	assert_ok(vault_setup(folder, &err));
	assert_ok(recorder_start(&err));
	assert_ok(heartbeat = datapath_start(&err));
	assert_ok(taps[0] = tap_open(0, &err));
	assert_ok(taps[1] = tap_open(1, &err));
	assert_ok(datapath_put(MAP_ROUTES, &(struct route_key){ 0, 0 }, &uplink, &err));
	assert_ok(datapath_put(MAP_ROUTES, &(struct route_key){ 32, own.source }, &own, &err));
	tenant = tenant_of(TEAM, &err);
	return 0;
}

static inline int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			       UNUSED struct FTW *walk)
{
	return remove(path);
}

static inline int tear_down_host(UNUSED void **state)
{
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_MOUNT | FTW_PHYS);
}

/* Only root may load such programs. */
static inline void become_root(const char *program)
{
	if (geteuid() == 0)
		return;
	execlp("sudo", "sudo", "-n", program, (char *)NULL);
	perror("these tests load BPF programs, and need root or sudo");
	exit(1);
}
