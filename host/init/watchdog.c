/*
 * watchdog.c - feeds /dev/watchdog from a timer.
 */
#include "watchdog.h"

#include <fcntl.h>
#include <linux/watchdog.h>
#include <sys/syscall.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"

#define TIMEOUT_S 60
#define FEEDS_PER_TIMEOUT 6

static struct {
	int fd;
	uint64_t interval_ms;
	struct timer timer;
} watchdog = { .fd = -1 };

static void feed(struct timer *timer)
{
	fd_write(watchdog.fd, "", 1);
	timer_start(timer, watchdog.interval_ms, feed);
}

void watchdog_scan(void)
{
	int timeout_s = TIMEOUT_S;

	if (watchdog.fd >= 0)
		return;
	watchdog.fd = open("/dev/watchdog", O_WRONLY | O_CLOEXEC);
	if (watchdog.fd < 0)
		return;
	/* Hardware may round or ignore the timeout. If it will not say, assume the worst. */
	syscall(SYS_ioctl, watchdog.fd, WDIOC_SETTIMEOUT, &timeout_s);
	if (syscall(SYS_ioctl, watchdog.fd, WDIOC_GETTIMEOUT, &timeout_s) < 0 || timeout_s < 1)
		timeout_s = 1;
	watchdog.interval_ms = (uint64_t)timeout_s * 1000 / FEEDS_PER_TIMEOUT;
	log_line("the watchdog resets this machine if it hangs for %d s", timeout_s);
	feed(&watchdog.timer);
}

void watchdog_disarm(void)
{
	timer_stop(&watchdog.timer);
	/* Without this "magic close" it would keep counting. */
	if (watchdog.fd >= 0)
		fd_write(watchdog.fd, "V", 1);
	drop_fd(&watchdog.fd);
}
