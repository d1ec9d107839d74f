/*
 * progress.c - reports of progress, a few each second at most.
 * Runs in: importer.
 */
#include "progress.h"

#include "lib/clock.h"
#include "lib/file.h"

#define EVERY_MS 200

static struct importer_report report = { .kind = IMPORTER_PROGRESS };
static uint64_t sent_work, sent_ms;
static int reports_fd = -1;

static void send_report(void)
{
	sent_work = report.progress.work;
	sent_ms = clock_mono_ms();
	if (reports_fd >= 0 && fd_write(reports_fd, &report, sizeof(report)) < 0)
		exit(EXIT_FAILURE); /* no one wants the image any more */
}

void progress_setup(int reports)
{
	reports_fd = reports;
}

void progress_begin(struct importer_progress stage)
{
	stage.work = report.progress.work;
	report.progress = stage;
	send_report();
}

void progress_work(uint64_t len)
{
	report.progress.work += len;
	if (report.progress.work - sent_work >= MIB && clock_mono_ms() - sent_ms >= EVERY_MS)
		send_report();
}

void progress_advance(uint64_t len)
{
	report.progress.done += len;
	progress_work(len);
}
