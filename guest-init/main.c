/*
 * main.c - PID 1 of every guest. It assembles the root, then serves the host over vsock.
 * Trusts: the host. Nothing here is a security boundary: code in the guest may be root.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "control.h"
#include "defaults.h"
#include "identity.h"
#include "lib/log.h"
#include "network.h"
#include "process.h"
#include "root.h"
#include "service.h"
#include "trust.h"
#include "tuning.h"
#include "vsock.h"
#include "workload.h"

#define ACCEPT_RETRY_MS 100

struct listener {
	unsigned int port;
	void (*accept)(int fd);
	struct watch watch;
	struct timer retry;
};

static struct listener listeners[] = {
	{ .port = GUEST_PORT_CALL, .accept = service_accept },
	{ .port = GUEST_PORT_CONTROL, .accept = control_accept }, /* last: it says we are ready */
};

static void on_retry(struct timer *timer)
{
	watch_set(&CONTAINER_OF(timer, struct listener, retry)->watch, EPOLLIN);
}

static void on_connection(struct watch *watch, UNUSED uint32_t events)
{
	struct listener *listener = CONTAINER_OF(watch, struct listener, watch);
	int fd = vsock_accept(watch->fd);

	if (fd >= 0) {
		listener->accept(fd);
	} else if (errno != EAGAIN) {
		watch_set(watch, 0);
		timer_start(&listener->retry, ACCEPT_RETRY_MS, on_retry);
	}
}

static int listen_on(struct listener *listener, struct error *err)
{
	int fd = vsock_listen(listener->port, CALLS_MAX, err);

	return fd < 0 ? -1 : watch_start(&listener->watch, fd, EPOLLIN, on_connection, err);
}

/*
 * The kernel opens the standard streams only if the initrd has a console. They must be taken
 * before anything else is opened, since a launch assumes that they are.
 */
static int open_console(struct error *err)
{
	static const char path[] = "/console";
	int fd;

	if (fcntl(STDERR_FILENO, F_GETFD) >= 0)
		return 0;
	fd = mknod(path, S_IFCHR | 0600, makedev(5, 1)) < 0 ? -1 : open(path, O_RDWR | O_NOCTTY);
	if (fd < 0)
		fd = open("/", O_RDONLY | O_DIRECTORY); /* no console, so anything will do */
	if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
		return fail_errno(err, "open the console");
	return 0;
}

static int boot(struct error *err)
{
	umask(022);
	if (open_console(err) < 0 || root_assemble(err) < 0 || tuning_apply(err) < 0 ||
	    network_configure(err) < 0 || identity_open(err) < 0 || workload_open(err) < 0 ||
	    loop_open(err) < 0 || process_open(err) < 0)
		return -1;
	trust_open(open("/", O_PATH | O_CLOEXEC));
	defaults_open(root_open_disk(), open(ROOT_PRIVATE_DIR, O_PATH | O_CLOEXEC));
	for (size_t i = 0; i < ARRAY_LEN(listeners); i++)
		if (listen_on(&listeners[i], err) < 0)
			return -1;
	return 0;
}

int main(void)
{
	struct error err;

	if (getpid() != 1)
		log_fatal("this program runs only as the first process of a guest");
	/* The kernel panics when we exit, and that is how the host learns of it. */
	if (boot(&err) < 0)
		log_fatal("%s", err.text);
	loop_run();
	return EXIT_FAILURE;
}
