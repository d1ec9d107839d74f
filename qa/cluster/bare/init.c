/*
 * init.c - PID 1 of a bare node: the appliance's init, less all that belongs to a whole machine.
 */
#include <netinet/in.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "child.h"
#include "etcd.h"
#include "lib/log.h"
#include "lib/settings.h"
#include "network.h"
#include "output.h"
#include "programs.h"

/* The test has set up its network. */
int network_listen(uint16_t port, struct error *err)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(port) };
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return fail_errno(err, "listen on port %u", port);
	return take_fd(&fd);
}

static void on_signal(struct watch *watch, UNUSED uint32_t events)
{
	struct signalfd_siginfo info;

	while (read(watch->fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo == SIGCHLD)
			child_reap();
		else
			etcd_reconsider();
}

int main(void)
{
	static struct settings settings;
	static struct output own_log;
	static struct watch signals;
	struct error err;
	sigset_t heard;

	if (getpid() != 1)
		log_fatal("this program runs only as PID 1 of a bare node");
	umask(077);
	sigemptyset(&heard);
	sigaddset(&heard, SIGCHLD);
	sigaddset(&heard, SIGHUP);
	sigprocmask(SIG_BLOCK, &heard, NULL);
	if (loop_open(&err) < 0 ||
	    watch_start(&signals, signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC), EPOLLIN,
			on_signal, &err) < 0 ||
	    output_open_log(OUTPUT_LOG_DIR, &err) < 0 ||
	    output_open(&own_log, OUTPUT_LOGGED, &err) < 0 ||
	    settings_read(SETTINGS_FILE, &settings, &err) < 0 ||
	    programs_start(&settings, &err) < 0)
		log_fatal("%s", err.text);
	dup2(own_log.fd, STDERR_FILENO);
	loop_run();
	return 0;
}
