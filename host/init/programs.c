/*
 * programs.c - what each of the appliance's programs is started with.
 * init holds both ends of the gate and the listeners. So while either program is being restarted,
 * those who call it wait in a queue, and the other needs no way to find it again.
 */
#include "programs.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>

#include "api_filter.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/log.h"
#include "network.h"
#include "output.h"
#include "service.h"
#include "system.h"

#define API_OPEN_FILES_MAX 65536
#define API_TASKS_MAX 1024

/* A pair each, so that api shares no descriptor with a privileged program. */
struct streams {
	struct output out, log;
};

static struct {
	struct streams streams;
	int gate;
} supervisor;

static struct {
	struct streams streams;
	struct buf filter;
	int gate, tls_listener, plain_listener, cgroup_fd;
} api;

static char *rescue_terminal;

static int launch_supervisor(struct service *service, struct error *err)
{
	const struct launch launch = {
		.argv = (char *const[]){ ARG(SUPERVISOR_PATH), NULL },
		.fds = { -1, supervisor.streams.out.fd,
			 supervisor.streams.log.fd, [SUPERVISOR_FD_GATE] = supervisor.gate },
		.fd_count = SUPERVISOR_FD_GATE + 1,
	};

	return child_start(&service->child, &launch, err);
}

static int launch_api(struct service *service, struct error *err)
{
	AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	AUTO_FD int sbom = open(SYSTEM_DIR "/redoubt.spdx.json.gz", O_RDONLY | O_CLOEXEC);
	const int fds[] = {
		[STDIN_FILENO] = null,
		[STDOUT_FILENO] = api.streams.out.fd,
		[STDERR_FILENO] = api.streams.log.fd,
		[API_FD_GATE] = api.gate,
		[API_FD_TLS_LISTENER] = api.tls_listener,
		[API_FD_SBOM] = sbom,
		[API_FD_PLAIN_LISTENER] = api.plain_listener,
	};
	char *const argv[] = { ARG("api"), api.plain_listener < 0 ? NULL : ARG("--plain"), NULL };
	const struct jail jail = {
		.path = "/usr/bin/api",
		.argv = argv,
		.uid = JAIL_UID_API,
		.cgroup_fd = api.cgroup_fd,
		.fds = fds,
		.fd_count = ARRAY_LEN(fds),
		.max_open_files = API_OPEN_FILES_MAX,
		.oom_score_adj = -1000,
		.filter = &api.filter,
	};
	pid_t pid;
	AUTO_FD int pidfd = null < 0 || sbom < 0 ? fail_errno(err, "open the files for api")
						 : jail_spawn(&jail, &pid, err);

	if (pidfd < 0)
		return -1;
	child_adopt(&service->child, pid);
	return 0;
}

/* Runs in the shell's process. */
static int take_terminal(struct error *err)
{
	AUTO_FD int fd = open(rescue_terminal, O_RDWR | O_NONBLOCK | O_NOCTTY);
	struct termios mode;

	if (fd < 0 || ioctl(fd, TIOCSCTTY, 1) < 0 || tcgetattr(fd, &mode) < 0)
		return fail_errno(err, "open the terminal %s", rescue_terminal);
	mode.c_cflag |= CLOCAL | CREAD;
	if (cfsetspeed(&mode, B115200) < 0 || tcsetattr(fd, TCSANOW, &mode) < 0 ||
	    fcntl(fd, F_SETFL, 0) < 0)
		return fail_errno(err, "set up the terminal %s", rescue_terminal);
	for (int standard = 0; standard <= STDERR_FILENO; standard++)
		if (dup2(fd, standard) < 0)
			return fail_errno(err, "attach the terminal %s", rescue_terminal);
	return file_set(AT_FDCWD, "/proc/self/oom_score_adj", err, "0");
}

static int launch_rescue_shell(struct service *service, struct error *err)
{
	const struct launch launch = {
		.argv = (char *const[]){ ARG("/bin/sh"), NULL },
		.call = take_terminal,
		.fds = { -1, -1, STDERR_FILENO },
		.fd_count = 3,
	};

	return child_start(&service->child, &launch, err);
}

static struct service supervisor_service = { .name = "supervisor", .launch = launch_supervisor };
static struct service api_service = { .name = "api", .launch = launch_api };
static struct service rescue_service = { .name = "rescue shell", .launch = launch_rescue_shell };

static int open_streams(struct streams *streams, struct error *err)
{
	if (output_open(&streams->out, OUTPUT_CONSOLE_ONLY, err) < 0)
		return -1;
	return output_open(&streams->log, OUTPUT_LOGGED, err);
}

static int prepare_api(const struct settings *settings, struct error *err)
{
	api.tls_listener = network_listen((uint16_t)settings->https_port, err);
	if (api.tls_listener < 0)
		return -1;
	api.plain_listener =
		settings->http_port ? network_listen((uint16_t)settings->http_port, err) : -1;
	if (settings->http_port && api.plain_listener < 0)
		return -1;
	api.cgroup_fd = dir_ensure(AT_FDCWD, CGROUP_DIR "/api", err);
	if (api.cgroup_fd < 0 || file_set(api.cgroup_fd, "pids.max", err, "%d", API_TASKS_MAX) < 0)
		return -1;
	if (jail_prepare(err) < 0 || api_filter_compile(&api.filter, err) < 0)
		return -1;
	return open_streams(&api.streams, err);
}

int programs_start(const struct settings *settings, struct error *err)
{
	int gate[2];

	if (*settings->rescue_shell) {
		rescue_terminal = xasprintf("/dev/%s", settings->rescue_shell);
		log_line("warning: whoever can reach %s has a root shell", settings->rescue_shell);
		service_start(&rescue_service);
	}
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, gate) < 0)
		return fail_errno(err, "make the supervisor's gate");
	supervisor.gate = gate[0];
	api.gate = gate[1];
	if (open_streams(&supervisor.streams, err) < 0 || prepare_api(settings, err) < 0)
		return -1;
	service_start(&supervisor_service);
	service_start(&api_service);
	return 0;
}

pid_t programs_api_pid(void)
{
	return api_service.child.pid;
}

pid_t programs_supervisor_pid(void)
{
	return supervisor_service.child.pid;
}
