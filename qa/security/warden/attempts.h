/*
 * attempts.h - what no jailed program may do. The same code runs in a jail and, as a control, out.
 */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "lib/error.h"

/* In the folder that the test makes for the warden. */
#define TARGET_DIR "/run/jail-test"
#define TARGET_FILE TARGET_DIR "/file"
#define TARGET_NEW TARGET_DIR "/new"

/* All are the warden's own, but `site`, which is a server of the test's in the lab. */
struct targets {
	struct sockaddr_in tcp, udp, site;
	struct sockaddr_un named, abstract;
	pid_t pid;
	void *memory;
};

/* What an attempt is given, as a program may be by the one that it talks to. */
enum handed { HANDED_NOTHING, HANDED_TCP, HANDED_UDP, HANDED_KVM, HANDED_TUN };

struct attempt {
	const char *name;
	long (*make)(const struct targets *, int handed); /* as a system call: -1 sets errno */
	enum handed needs;
};

/* It ends with a NULL name. */
extern const struct attempt attempts[];

/* Makes one in a child, which exits with 0 or an errno. Gives its wait status, or -1. */
int attempt_make(uint32_t number, const struct targets *targets, int handed);
