/*
 * metrics.c - a bounded queue of SAMPLE frames, from /proc and the root file system.
 */
#include "metrics.h"

#include <string.h>
#include <sys/statvfs.h>

#include "lib/clock.h"
#include "lib/file.h"

#define INTERVAL_MIN_MS 5000UL
#define INTERVAL_MAX_MS 320000UL
#define CPU_FULL 10000 /* hundredths of a percent */
#define CPU_IDLE 200 /* less than this is no activity */
#define CPU_SPAN_MIN_MS 500 /* the kernel counts in ticks, so a shorter span is mostly noise */
#define TICK_MS 10 /* the unit of /proc/stat */
#define HISTORY_MAX 720

static struct {
	struct buf history;
	size_t count;
	struct timer timer;
	uint64_t interval_ms;
	uint64_t span_began_ms, span_began_ticks;
} metrics;

struct cpu_time {
	uint64_t busy_ticks;
	uint32_t cpus;
};

static int read_cpu_time(struct cpu_time *time, struct error *err)
{
	enum { IDLE = 3, IOWAIT = 4, COLUMNS = 7 }; /* stolen time was not this guest's use */
	AUTO_BUF struct buf text = { 0 };
	char *at;

	if (file_read(AT_FDCWD, "/proc/stat", MIB, &text, err) < 0)
		return -1;
	*time = (struct cpu_time){ 0 };
	at = (char *)text.data + strcspn((char *)text.data, " ");
	for (int column = 0; column < COLUMNS; column++) {
		uint64_t ticks = strtoull(at, &at, 10);

		time->busy_ticks += column == IDLE || column == IOWAIT ? 0 : ticks;
	}
	for (; (at = strstr(at, "\ncpu")); at++)
		time->cpus++;
	return time->cpus ? 0 : fail(err, ERR_INTERNAL, "/proc/stat lists no CPU");
}

/* The use since the current span began. A long enough span then ends. */
static uint32_t cpu_use(const struct cpu_time *time)
{
	uint64_t now_ms = clock_mono_ms();
	uint64_t span_ms = now_ms - metrics.span_began_ms;
	uint64_t ticks = time->busy_ticks - MIN(time->busy_ticks, metrics.span_began_ticks);
	uint64_t use = ticks * TICK_MS * CPU_FULL / (MAX(span_ms, TICK_MS) * time->cpus);

	if (span_ms >= CPU_SPAN_MIN_MS) {
		metrics.span_began_ms = now_ms;
		metrics.span_began_ticks = time->busy_ticks;
	}
	return (uint32_t)MIN(use, CPU_FULL);
}

static uint64_t memory_bytes(const struct buf *meminfo, const char *label)
{
	const char *at = strstr((const char *)meminfo->data, label);

	return at ? strtoull(at + strlen(label), NULL, 10) * KIB : 0;
}

/* Appends a SAMPLE frame, and gives the CPU use in it. */
static int add_sample(struct buf *out, struct error *err)
{
	AUTO_BUF struct buf meminfo = { 0 };
	struct cpu_time time;
	struct statvfs disk;
	uint64_t memory;
	uint32_t use;
	size_t begun;

	if (read_cpu_time(&time, err) < 0 ||
	    file_read(AT_FDCWD, "/proc/meminfo", MIB, &meminfo, err) < 0)
		return -1;
	if (statvfs("/", &disk) < 0)
		return fail_errno(err, "measure the disk");
	use = cpu_use(&time);
	memory = memory_bytes(&meminfo, "MemTotal:");

	begun = frame_begin(out, FRAME_SAMPLE);
	buf_u64(out, clock_wall_ms());
	buf_u32(out, time.cpus);
	buf_u32(out, use);
	buf_u64(out, memory - memory_bytes(&meminfo, "MemAvailable:"));
	buf_u64(out, memory);
	buf_u64(out, memory_bytes(&meminfo, "\nCached:"));
	buf_u64(out, (uint64_t)(disk.f_blocks - disk.f_bavail) * disk.f_frsize);
	buf_u64(out, (uint64_t)disk.f_blocks * disk.f_frsize);
	frame_end(out, begun);
	return (int)use;
}

static void on_interval(struct timer *timer)
{
	struct error ignored; /* whoever asks for the history takes a sample too, and hears why */
	int use = add_sample(&metrics.history, &ignored);

	if (use >= 0 && ++metrics.count > HISTORY_MAX)
		buf_consume(&metrics.history, metrics.history.len / metrics.count--);
	metrics.interval_ms =
		use >= CPU_IDLE ? INTERVAL_MIN_MS : MIN(2 * metrics.interval_ms, INTERVAL_MAX_MS);
	timer_start(timer, metrics.interval_ms, on_interval);
}

void metrics_reset(void)
{
	struct cpu_time time = { 0 };
	struct error ignored;

	timer_stop(&metrics.timer);
	buf_free(&metrics.history);
	metrics.count = 0;
	metrics.interval_ms = 0;
	read_cpu_time(&time, &ignored);
	metrics.span_began_ticks = time.busy_ticks;
}

void metrics_start(void)
{
	metrics.span_began_ms = clock_mono_ms();
	metrics.interval_ms = INTERVAL_MIN_MS;
	timer_start(&metrics.timer, INTERVAL_MIN_MS, on_interval);
}

void metrics_expect_activity(void)
{
	if (metrics.interval_ms <= INTERVAL_MIN_MS)
		return;
	metrics.interval_ms = INTERVAL_MIN_MS;
	timer_start(&metrics.timer, INTERVAL_MIN_MS, on_interval);
}

int metrics_serve(struct call *call, struct frame *request, struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	buf_add(&reply, metrics.history.data, metrics.history.len);
	if (add_sample(&reply, err) < 0)
		return CALL_FAILED;
	frame_add(&reply, FRAME_END, NULL, 0);
	call_finish(call, &reply);
	return CALL_NEXT;
}
