/*
 * data_watch.c - a stopped XFS fails every stat(), at once and without a read.
 */
#include "data_watch.h"

#include <errno.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "lib/loop.h"
#include "lib/settings.h"

#define PERIOD_MS 10000

static void (*on_failure)(void);

static void look(struct timer *timer)
{
	struct stat status;

	if (stat(DATA_DIR, &status) == 0 || errno != EIO) {
		timer_start(timer, PERIOD_MS, look);
		return;
	}
	log_line("the data disk has failed; a restart may bring it back");
	on_failure();
}

void data_watch_start(void (*failed)(void))
{
	static struct timer timer;

	on_failure = failed;
	timer_start(&timer, PERIOD_MS, look);
}
