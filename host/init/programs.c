/*
 * programs.c - what each of the appliance's programs is started with.
 * init holds both ends of the gate and the listeners. So while either program is being restarted,
 * those who call it wait in a queue, and the other needs no way to find it again.
 */
#include "programs.h"

#include <errno.h>
#include <sys/socket.h>

#include "api_filter.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/steward_protocol.h"
#include "network.h"
#include "output.h"
#include "service.h"
#include "system.h"
#include "trial.h"

#define API_OPEN_FILES_MAX 1048576 /* each worker may have a gate to each sandbox */
#define API_TASKS_MAX 1024
#define TRIAL_STARTS_MAX 4
#define SUPERVISOR_CGROUP CGROUP_DIR "/supervisor"
#define CPU_WEIGHT 200 /* all sandboxes together have 100 */
#define MEMORY_KEPT_MIB 48 /* so that a shortage does not take its code from it */

/* A pair each, so that api shares no descriptor with a privileged program. */
struct streams {
	struct output out, log;
};

static struct {
	struct streams streams;
	int gate;
	unsigned starts;
} supervisor;

static struct {
	struct streams streams;
	struct buf filter;
	int gate, tls_listener, plain_listener, cgroup_fd;
} api;

int programs_open_cgroup(const char *path, struct error *err)
{
	AUTO_FD int fd = dir_ensure(AT_FDCWD, path, err);

	if (fd < 0 || file_set(fd, "cpu.weight", err, "%d", CPU_WEIGHT) < 0 ||
	    file_set(fd, "memory.min", err, "%dM", MEMORY_KEPT_MIB) < 0)
		return -1;
	return take_fd(&fd);
}

static int enter_supervisors_cgroup(struct error *err)
{
	AUTO_FD int cgroup = programs_open_cgroup(SUPERVISOR_CGROUP, err);

	return cgroup < 0 ? -1 : file_set(cgroup, "cgroup.procs", err, "0");
}

static int launch_supervisor(struct service *service, struct error *err)
{
	const struct launch launch = {
		.argv = (char *const[]){ ARG(SUPERVISOR_PATH), NULL },
		.call = enter_supervisors_cgroup,
		.fds = { -1, supervisor.streams.out.fd,
			 supervisor.streams.log.fd, [SUPERVISOR_FD_GATE] = supervisor.gate },
		.fd_count = SUPERVISOR_FD_GATE + 1,
	};

	if (++supervisor.starts > TRIAL_STARTS_MAX && access(TRIAL_FILE, F_OK) == 0)
		trial_fail("its supervisor kept failing");
	return child_start(&service->child, &launch, err);
}

static int launch_api(struct service *service, struct error *err)
{
	AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	AUTO_FD int sbom = open(SYSTEM_DIR "/redoubt.spdx.json.gz", O_RDONLY | O_CLOEXEC);
	AUTO_FD int console = open(SYSTEM_DIR "/console.pack", O_RDONLY | O_CLOEXEC);
	const int fds[] = {
		[STDIN_FILENO] = null,
		[STDOUT_FILENO] = api.streams.out.fd,
		[STDERR_FILENO] = api.streams.log.fd,
		[API_FD_GATE] = api.gate,
		[API_FD_TLS_LISTENER] = api.tls_listener,
		[API_FD_SBOM] = sbom,
		[API_FD_CONSOLE] = console,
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
	AUTO_FD int pidfd = null < 0 || sbom < 0 || console < 0
				    ? fail_errno(err, "open the files for api")
				    : jail_spawn(&jail, &pid, err);

	if (pidfd < 0)
		return -1;
	child_adopt(&service->child, pid);
	return 0;
}

static struct service supervisor_service = { .name = "supervisor", .launch = launch_supervisor };
static struct service api_service = { .name = "api", .launch = launch_api };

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
	api.cgroup_fd = programs_open_cgroup(CGROUP_DIR "/api", err);
	if (api.cgroup_fd < 0 || file_set(api.cgroup_fd, "pids.max", err, "%d", API_TASKS_MAX) < 0)
		return -1;
	if (jail_prepare(err) < 0 || api_filter_compile(&api.filter, err) < 0)
		return -1;
	return open_streams(&api.streams, err);
}

int programs_start(const struct settings *settings, struct error *err)
{
	int gate[2];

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
