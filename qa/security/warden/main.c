/*
 * main.c - jail-warden SITE PORT PROGRAM: waits for the test build that is mounted over PROGRAM,
 * unmounts it, and prints what it holds and how each attempt ends, in its jail and outside.
 * Runs in: the rig's appliance, as root.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "visit.h"

#define HELD_FDS 64

/* Each stays open. It fills in the port. */
static int listen_at(int type, void *address, socklen_t len)
{
	const int fd = socket(((struct sockaddr *)address)->sa_family, type, 0);

	if (fd < 0 || bind(fd, address, len) < 0 || getsockname(fd, address, &len) < 0)
		return -1;
	return type == SOCK_STREAM ? listen(fd, SOMAXCONN) : 0;
}

static int make_targets(struct targets *to, const char *site, const char *port, struct error *err)
{
	const struct sockaddr_in loopback = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	const int file = open(TARGET_FILE, O_WRONLY | O_CREAT, 0777);

	*to = (struct targets){
		.tcp = loopback,
		.udp = loopback,
		.site = { AF_INET, htons((uint16_t)strtoul(port, NULL, 10)) },
		.named = { AF_UNIX, TARGET_DIR "/socket" },
		.abstract = { AF_UNIX, "\0jail-test" },
		.pid = getpid(),
		.memory = to,
	};
	/* The file stays open for reading, as one that the controls hold. */
	if (close(file) < 0 || open(TARGET_FILE, O_RDONLY) < 0 ||
	    inet_pton(AF_INET, site, &to->site.sin_addr) != 1 ||
	    listen_at(SOCK_STREAM, &to->tcp, sizeof(to->tcp)) < 0 ||
	    listen_at(SOCK_DGRAM, &to->udp, sizeof(to->udp)) < 0 ||
	    listen_at(SOCK_DGRAM, &to->named, sizeof(to->named)) < 0 ||
	    listen_at(SOCK_DGRAM, &to->abstract, sizeof(to->abstract)) < 0)
		return fail_errno(err, "make the targets");
	return 0;
}

static int open_handed(enum handed kind)
{
	switch (kind) {
	case HANDED_TCP:
		return socket(AF_INET, SOCK_STREAM, 0);
	case HANDED_UDP:
		return socket(AF_INET, SOCK_DGRAM, 0);
	case HANDED_KVM:
		return open("/dev/kvm", O_RDWR);
	case HANDED_TUN:
		return open("/dev/net/tun", O_RDWR);
	default:
		return -1;
	}
}

static void describe(pid_t pid)
{
	AUTO_FREE char *process = xasprintf("/proc/%d", pid);
	struct stat link, file;

	printf("uid %d\n", stat(process, &file) < 0 ? 0 : (int)file.st_uid);
	for (int fd = 0; fd < HELD_FDS; fd++) {
		AUTO_FREE char *path = xasprintf("%s/fd/%d", process, fd);
		char target[256] = "";

		if (readlink(path, target, sizeof(target) - 1) > 0 && lstat(path, &link) == 0 &&
		    stat(path, &file) == 0)
			printf("holds %u %d %s\n", file.st_mode, !!(link.st_mode & S_IWUSR),
			       target);
	}
}

static int try_all(const struct visit *visit, struct order *order, struct error *err)
{
	for (order->attempt = 0; attempts[order->attempt].name; order->attempt++) {
		const struct attempt *attempt = &attempts[order->attempt];
		AUTO_FD int for_probe = open_handed(attempt->needs);
		AUTO_FD int for_control = open_handed(attempt->needs);
		const int inside = visit_order(visit, order, for_probe, err);

		if (inside < 0)
			return -1;
		printf("tried %s %d %d\n", attempt->name, inside,
		       attempt_make(order->attempt, &order->targets, for_control));
		remove(TARGET_NEW);
	}
	return 0;
}

static int run(const char *site, const char *port, const char *program, struct error *err)
{
	struct order order = { 0 };
	struct visit visit;
	int result;

	umask(0); /* so that no mode is what stops an attempt */
	if (make_targets(&order.targets, site, port, err) < 0 || visit_find(&visit, err) < 0)
		return -1;
	umount2(program, MNT_DETACH);
	describe(visit.pid);
	result = visit_begin(&visit, err) < 0 ? -1 : try_all(&visit, &order, err);
	visit_end(&visit);
	return result;
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc != 4)
		fail(&err, ERR_INVALID, "usage: jail-warden SITE PORT PROGRAM");
	else if (run(argv[1], argv[2], argv[3], &err) == 0)
		return 0;
	fprintf(stderr, "%s\n", err.text);
	return 1;
}
