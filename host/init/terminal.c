/*
 * terminal.c - the status screens and the configured rescue shell.
 */
#include "terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "console.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"
#include "service.h"

struct terminal {
	struct service service;
	char *path;
	char *const *argv;
};

static const char *starting_path;

static int open_terminal(const char *path, struct termios *mode, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || tcgetattr(fd, mode) < 0)
		return fail_errno(err, "open the terminal %s", path);
	return take_fd(&fd);
}

/* Runs in the new process. */
static int take_terminal(struct error *err)
{
	struct termios mode;
	AUTO_FD int fd = open_terminal(starting_path, &mode, err);

	if (fd < 0)
		return -1;
	mode.c_cflag |= CLOCAL | CREAD;
	if (ioctl(fd, TIOCSCTTY, 1) < 0 || cfsetspeed(&mode, B115200) < 0 ||
	    tcsetattr(fd, TCSANOW, &mode) < 0 || fcntl(fd, F_SETFL, 0) < 0)
		return fail_errno(err, "set up the terminal %s", starting_path);
	for (int standard = 0; standard <= STDERR_FILENO; standard++)
		if (dup2(fd, standard) < 0)
			return fail_errno(err, "attach the terminal %s", starting_path);
	return file_set(AT_FDCWD, "/proc/self/oom_score_adj", err, "0");
}

static int launch_on_terminal(struct service *service, struct error *err)
{
	const struct terminal *terminal = CONTAINER_OF(service, struct terminal, service);
	const struct launch launch = {
		.argv = terminal->argv,
		.call = take_terminal,
		.fds = { -1, -1, STDERR_FILENO },
		.fd_count = 3,
	};

	starting_path = terminal->path;
	return child_start(&service->child, &launch, err);
}

static void start(const char *name, const char *path, char *const *argv)
{
	struct terminal *terminal = xcalloc(1, sizeof(*terminal));

	*terminal = (struct terminal){ { .name = name, .launch = launch_on_terminal },
				       xstrdup(path),
				       argv };
	service_start(&terminal->service);
}

void terminals_start(const char *rescue)
{
	static char *const shell[] = { ARG("/bin/sh"), NULL };
	static char *const screen[] = { ARG(STEWARD_PATH), ARG("console"), NULL };
	AUTO_FREE char *rescue_path = xasprintf("/dev/%s", rescue);

	if (*rescue) {
		log_line("warning: whoever can reach %s has a root shell", rescue);
		start("rescue shell", rescue_path, shell);
	}
	for (size_t i = 0; console_path(i); i++) {
		struct termios mode;
		struct error absent; /* the kernel names a serial port even if there is none */
		AUTO_FD int fd = open_terminal(console_path(i), &mode, &absent);

		if (fd >= 0 && strcmp(console_path(i), rescue_path) != 0)
			start("the status screen", console_path(i), screen);
	}
}
