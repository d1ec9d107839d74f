/*
 * machine.c - the lock, the clock and the restart.
 * Runs in: steward.
 */
#include "machine.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <time.h>

#include "esp.h"
#include "lib/file.h"
#include "lib/run.h"

#define CLOCK_EARLIEST_S 1577836800
#define CLOCK_LATEST_S 4102444799

int machine_lock(bool waits, struct error *err)
{
	AUTO_FD int fd = open("/run/steward.lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return fail_errno(err, "open the lock");
	if (flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB)) < 0)
		return fail(err, ERR_CONFLICT, "other maintenance is in progress");
	return take_fd(&fd);
}

int machine_follow_supervisor(struct error *err)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return fail_errno(err, "follow the supervisor");
	return getppid() == 1 ? fail(err, ERR_UNAVAILABLE, "the supervisor has ended") : 0;
}

int machine_open_settled(struct layout *layout, int *esp, struct error *err)
{
	if (!layout_is_installed())
		return fail(err, ERR_CONFLICT,
			    "this needs an installed system, and this one runs from the ISO");
	if (layout_find_own(layout, PARTITION_COUNT, err) < 0)
		return -1;
	*esp = esp_mount(layout, err);
	if (*esp >= 0 && esp_is_on_trial(*esp, layout->slot))
		return fail(err, ERR_CONFLICT, "the last update is still on trial");
	return MIN(*esp, 0);
}

int machine_set_clock(uint64_t unix_s, struct error *err)
{
	if (access(SYNCHRONIZED_FILE, F_OK) == 0)
		return fail(err, ERR_CONFLICT, "the clock follows a time server");
	if (unix_s < CLOCK_EARLIEST_S || unix_s > CLOCK_LATEST_S)
		return fail(err, ERR_INVALID, "the year must be from 2020 to 2099");
	if (clock_settime(CLOCK_REALTIME, &(struct timespec){ .tv_sec = (time_t)unix_s }) < 0)
		return fail_errno(err, "set the clock");
	if (run_program(WORDS("/bin/hwclock", "-wu"), -1, -1, err) < 0)
		return fail_wrap(err, "the clock is set, but only until a restart");
	return 0;
}

void machine_restart(void)
{
	kill(1, SIGTERM);
	for (;;)
		pause();
}
