/*
 * datapath.c - loading, pinning and attaching with libbpf.
 * Runs in: supervisor.
 */
#include "datapath.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "lib/file.h"

#define KEY_LEN_MAX 16
#define OBJECT_COUNT (MAP_COUNT + PROGRAM_COUNT)

/* Maps, then programs. They are pinned in this order, so if the last is there, all are. */
static const char *const names[OBJECT_COUNT] = {
	[MAP_GUESTS] = "guests",
	[MAP_BINDINGS] = "bindings",
	[MAP_TABLES] = "tables",
	[MAP_FLOWS] = "flows",
	[MAP_REPLIES] = "replies",
	[MAP_MAPPINGS] = "mappings",
	[MAP_ROUTES] = "routes",
	[MAP_NODES] = "nodes",
	[MAP_RESERVED] = "reserved",
	[MAP_HEARTBEAT] = "heartbeat",
	[MAP_RECORDS] = "records",
	[MAP_COUNT + PROGRAM_FROM_GUEST] = "from_guest",
	[MAP_COUNT + PROGRAM_FROM_UPLINK] = "from_uplink",
	[MAP_COUNT + PROGRAM_FROM_PROXY] = "from_proxy",
	[MAP_COUNT + PROGRAM_ON_CONNECT] = "on_connect",
	[MAP_COUNT + PROGRAM_ON_SEND] = "on_send",
	[MAP_COUNT + PROGRAM_HIDE_LISTENERS] = "hide_listeners",
	[MAP_COUNT + PROGRAM_EXPIRE] = "expire",
};

static int fds[OBJECT_COUNT];

static int load(const char *path, struct error *err)
{
	struct bpf_object *object = bpf_object__open_file(path, NULL);
	int result = object ? bpf_object__load(object) : -1;

	for (size_t i = 0; result >= 0 && i < OBJECT_COUNT; i++) {
		const int fd = i < MAP_COUNT ? bpf_object__find_map_fd_by_name(object, names[i])
					     : bpf_program__fd(bpf_object__find_program_by_name(
						       object, names[i]));

		fds[i] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		result = fds[i];
	}
	if (result < 0)
		fail_errno(err, "load %s", path);
	bpf_object__close(object);
	return result < 0 ? -1 : 0;
}

int datapath_open(const char *object_path, const char *pin_dir, struct error *err)
{
	AUTO_FREE char *last =
		pin_dir ? xasprintf("%s/%s", pin_dir, names[OBJECT_COUNT - 1]) : NULL;
	const bool pinned = last && access(last, F_OK) == 0;

	if (!pinned && load(object_path, err) < 0)
		return -1;
	for (size_t i = 0; pin_dir && i < OBJECT_COUNT; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", pin_dir, names[i]);

		if (pinned)
			fds[i] = bpf_obj_get(path);
		else
			unlink(path);
		if (fds[i] < 0 || (!pinned && bpf_obj_pin(fds[i], path) < 0))
			return fail_errno(err, "pin %s", path);
	}
	return 0;
}

int datapath_program(enum datapath_program program)
{
	return fds[MAP_COUNT + program];
}

int datapath_map(enum datapath_map map)
{
	return fds[map];
}

bool datapath_get(enum datapath_map map, const void *key, void *value)
{
	return bpf_map_lookup_elem(fds[map], key, value) == 0;
}

int datapath_put(enum datapath_map map, const void *key, const void *value, struct error *err)
{
	if (bpf_map_update_elem(fds[map], key, value, BPF_ANY) == 0)
		return 0;
	return fail(err, ERR_EXHAUSTED, "the network's table of %s takes no more: %s", names[map],
		    strerror(errno));
}

void datapath_delete(enum datapath_map map, const void *key)
{
	bpf_map_delete_elem(fds[map], key);
}

void datapath_prune(enum datapath_map map, bool (*keep)(const void *key))
{
	uint64_t key[KEY_LEN_MAX / sizeof(uint64_t)], next[ARRAY_LEN(key)] = { 0 };

	for (bool more = bpf_map_get_next_key(fds[map], NULL, next) == 0; more;) {
		memcpy(key, next, sizeof(key));
		more = bpf_map_get_next_key(fds[map], key, next) == 0;
		if (!keep(key))
			datapath_delete(map, key);
	}
}

/* The link is never closed, and so lasts at least as long as the heartbeat. */
static int hide_listeners(struct error *err)
{
	AUTO_FD int namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

	if (namespace < 0 || bpf_link_create(datapath_program(PROGRAM_HIDE_LISTENERS), namespace,
					     BPF_SK_LOOKUP, NULL) < 0)
		return fail_errno(err, "hide the host's listeners from guests");
	return 0;
}

int datapath_start(struct error *err)
{
	AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const struct sockaddr_in local = { .sin_family = AF_INET,
					   .sin_addr = { htonl(LISTENER_NETWORK + TEAM_NUMBERS) } };
	const uint64_t value = (uint64_t)fd;
	const uint32_t first = 0;
	const int on = 1;

	if (hide_listeners(err) < 0)
		return -1;
	/* The map takes only a bound socket. Nothing can be sent to this one. */
	if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0 ||
	    bind(fd, (const struct sockaddr *)&local, sizeof(local)) < 0)
		return fail_errno(err, "open the network's heartbeat");
	return datapath_put(MAP_HEARTBEAT, &first, &value, err) < 0 ? -1 : take_fd(&fd);
}

int datapath_attach(enum datapath_program program, int ifindex, struct error *err)
{
	const enum bpf_attach_type direction =
		program == PROGRAM_FROM_PROXY ? BPF_TCX_EGRESS : BPF_TCX_INGRESS;

	if (bpf_prog_attach_opts(datapath_program(program), ifindex, direction, NULL) < 0 &&
	    errno != EEXIST)
		return fail_errno(err, "attach %s to interface %d", names[MAP_COUNT + program],
				  ifindex);
	return 0;
}

int datapath_guard_sockets(const char *cgroup_dir, struct error *err)
{
	AUTO_FD int fd = open(cgroup_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 ||
	    bpf_prog_attach(datapath_program(PROGRAM_ON_CONNECT), fd, BPF_CGROUP_INET4_CONNECT, 0) <
		    0 ||
	    bpf_prog_attach(datapath_program(PROGRAM_ON_SEND), fd, BPF_CGROUP_UDP4_SENDMSG, 0) < 0)
		return fail_errno(err, "attach the programs for sockets to %s", cgroup_dir);
	return 0;
}

int datapath_expire(struct error *err)
{
	const uint8_t frame[64] = { 0 };
	struct bpf_test_run_opts run = { .sz = sizeof(run),
					 .data_in = frame,
					 .data_size_in = sizeof(frame) };

	if (bpf_prog_test_run_opts(datapath_program(PROGRAM_EXPIRE), &run) < 0)
		return fail_errno(err, "expire flows");
	return (int)run.retval;
}
