#include "datapath_testing.h"

#include <errno.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "lib/vmm_protocol.h"

/* Frames go through a real TAP here, since only then can a program give one to a socket. */
static struct frame exchange(struct frame frame)
{
	uint8_t header[VMM_NET_HEADER_LEN] = { 0 };
	struct iovec parts[] = { { header, sizeof(header) }, { frame.bytes, frame.len } };

	assert_int_equal(writev(taps[0], parts, 2), sizeof(header) + frame.len);
	assert_int_equal(poll(&(struct pollfd){ taps[0], POLLIN, 0 }, 1, 30000), 1);
	assert_true(readv(taps[0], parts, 2) > TRANSPORT_AT);
	return frame;
}

static void only_what_a_name_might_allow_reaches_the_teams_listener(UNUSED void **state)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(443) };
	AUTO_FD int api = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct frame answer;

	assert_int_equal(bind(api, (const struct sockaddr *)&any, sizeof(any)), 0);
	assert_int_equal(listen(api, 1), 0);
	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } });
	answer = exchange(SYN(SERVER, 443));
	assert_int_equal(FLAGS(&answer), TH_SYN | TH_ACK);
	assert_int_equal(FROM(&answer), SERVER);
	assert_int_equal(FROM_PORT(&answer), 443);
	assert_int_equal(TO(&answer), LINK_GUEST);

	answer = exchange(SYN(LINK_GATEWAY, 53));
	assert_int_equal(FLAGS(&answer), TH_SYN | TH_ACK);
	assert_true(was_refused(from_guest(SYN(SERVER, 22))));
	assert_true(was_refused(from_guest(SYN(DOTTED(169, 254, 169, 254), 80))));
	assert_true(was_refused(from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 443))));
	assert_true(was_refused(from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 53))));
	/* The host's own listener on that port is never a match. */
	assert_true(
		was_refused(from_guest(TCP(TH_ACK, .to = SERVER, .from_port = 7, .to_port = 443))));
	assert_int_equal(accept(api, NULL, NULL), -1);
}

static void with_no_listener_it_is_refused(UNUSED void **state)
{
	struct guest guest;

	assert_true(datapath_get(MAP_GUESTS, &sandboxes[0]->ifindex, &guest));
	guest.team++;
	assert_ok(datapath_put(MAP_GUESTS, &guest.ifindex, &guest, &err));
	assert_true(
		was_refused(from_guest(UDP(.to = LINK_GATEWAY, .from_port = 9, .to_port = 53))));
	assert_recorded(false, "no listener");
}

static void a_teams_resolver_answers_only_its_own_guests(UNUSED void **state)
{
	const uint32_t own = LISTENER_NETWORK + tenant->number, peer = sandboxes[0]->peer;
	const struct frame answer =
		run(PROGRAM_FROM_PROXY, 0, UDP(.from = own, .to = peer, .from_port = 53));

	assert_true(reached_guest(answer));
	assert_int_equal(FROM(&answer), LINK_GATEWAY);
	assert_int_equal(run(PROGRAM_FROM_PROXY, 0, UDP(.from = own + 1, .to = peer)).verdict,
			 TCX_DROP);
	assert_int_equal(run(PROGRAM_FROM_PROXY, 0, UDP(.from = own, .to = PEER_NETWORK)).verdict,
			 TCX_DROP);
}

/* The namespace has no route to these addresses, so one that is let through is unreachable. */
static int dial(const char *cgroup, uid_t uid, int type, uint32_t address, uint16_t port)
{
	const struct sockaddr_in to = { AF_INET, htons(port), { htonl(address) }, { 0 } };
	const struct sockaddr *named = (const struct sockaddr *)&to;
	const pid_t child = fork();
	int status;

	if (child == 0) {
		AUTO_FD int dir_fd = open(cgroup, O_RDONLY | O_DIRECTORY);
		int fd;

		if (file_set(dir_fd, "cgroup.procs", &err, "0") < 0 || setuid(uid) < 0)
			_exit(0);
		fd = socket(AF_INET, type, 0);
		_exit((type == SOCK_STREAM ? connect(fd, named, sizeof(to))
					   : sendto(fd, "?", 1, 0, named, sizeof(to))) < 0
			      ? errno
			      : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WEXITSTATUS(status);
}

static void the_hosts_sockets_are_held_to_the_ceiling(UNUSED void **state)
{
	const uid_t egress = EGRESS_UID_FIRST + tenant->number;
	AUTO_FREE char *root = xasprintf("%s/cgroups", folder);
	AUTO_FREE char *cgroup = xasprintf("%s/redoubt-test-%d", root, getpid());

	assert_int_equal(unshare(CLONE_NEWNS), 0);
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	assert_int_equal(mkdir(root, 0700), 0);
	assert_int_equal(mount("none", root, "cgroup2", 0, NULL), 0);
	assert_int_equal(mkdir(cgroup, 0700), 0);
	assert_ok(datapath_guard_sockets(cgroup, &err));
	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } }, .deny_count = 1,
		.deny = { network("203.0.113.8") }, .resolver_count = 1, .resolvers = { SERVER });

	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, SERVER, 443), ENETUNREACH);
	assert_int_equal(dial(cgroup, egress, SOCK_DGRAM, SERVER, 53), ENETUNREACH);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, SERVER, 22), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_DGRAM, SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, OTHER_SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, HOST, 443), EPERM);
	assert_int_equal(dial(cgroup, egress + 1, SOCK_STREAM, SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, 0, SOCK_STREAM, SERVER, 22), ENETUNREACH);
	assert_int_equal(rmdir(cgroup), 0);
	assert_int_equal(umount(root), 0);
}

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(only_what_a_name_might_allow_reaches_the_teams_listener),
		TEST(with_no_listener_it_is_refused),
		TEST(a_teams_resolver_answers_only_its_own_guests),
		TEST(the_hosts_sockets_are_held_to_the_ceiling),
	};

	become_root(argv[0]);
	return cmocka_run_group_tests(tests, set_up_host, tear_down_host);
}
