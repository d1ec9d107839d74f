/*
 * shutdown.c - api first, so that no new work arrives; then the supervisor; then all that is left;
 * then the data disk. Each step has a deadline, and the watchdog is fed throughout.
 */
#include "shutdown.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>

#include "child.h"
#include "console.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "programs.h"
#include "service.h"
#include "watchdog.h"

#define API_MS 30000
#define SUPERVISOR_MS 1800000 /* it pauses the sandboxes of teams that ask for that */
#define KILL_MS 60000 /* thousands of VMs take a while to tear down */
#define UNMOUNT_MS 300000
#define CONSOLE_MS 10000
#define TURN_MS 20

static bool turn_until(bool (*done)(void), uint64_t timeout_ms)
{
	const uint64_t deadline_ms = clock_mono_ms() + timeout_ms;

	do
		loop_turn(TURN_MS);
	while (!done() && clock_mono_ms() < deadline_ms);
	return done();
}

static bool api_gone(void)
{
	return !programs_api_pid();
}

static bool supervisor_gone(void)
{
	return !programs_supervisor_pid();
}

static bool all_gone(void)
{
	return !child_reap();
}

static void stop(const char *name, pid_t pid, bool (*gone)(void), unsigned patience_ms)
{
	if (pid > 0 && kill(pid, SIGTERM) == 0 && !turn_until(gone, patience_ms))
		log_line("%s did not stop within %u s", name, patience_ms / 1000);
}

static int unmount_data(struct error *err)
{
	sync();
	if (umount(DATA_DIR) < 0 && errno != EINVAL) /* EINVAL: the boot never got that far */
		return fail_errno(err, "unmount " DATA_DIR);
	return 0;
}

void shutdown_machine(int command, int log_fd)
{
	const struct launch unmount = { .call = unmount_data,
					.fds = { -1, -1, log_fd },
					.fd_count = 3 };
	static struct child unmounter;
	struct error err;

	log_line("shutting down");
	service_retire_all();
	stop("api", programs_api_pid(), api_gone, API_MS);
	stop("the supervisor", programs_supervisor_pid(), supervisor_gone, SUPERVISOR_MS);
	kill(-1, SIGKILL);
	if (!turn_until(all_gone, KILL_MS))
		log_line("some processes did not end");
	if (child_start(&unmounter, &unmount, &err) < 0)
		log_line("%s", err.text);
	if (!turn_until(all_gone, UNMOUNT_MS))
		log_line("the data disk is still busy");
	log_line(command == RB_AUTOBOOT ? "restarting" : "powering off");
	turn_until(console_idle, CONSOLE_MS);
	console_close();
	watchdog_disarm();
	reboot(command);
	log_fatal("the kernel refused to stop: %s", strerror(errno));
}
