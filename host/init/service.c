/*
 * service.c - restart with back-off. It never gives up: nobody may be there to start it by hand.
 */
#include "service.h"

#include <inttypes.h>
#include <signal.h>

#include "lib/clock.h"
#include "lib/log.h"

#define DELAY_MIN_MS 100
#define DELAY_MAX_MS 10000
#define HEALTHY_RUN_MS 10000

static bool retired;

uint64_t service_next_delay_ms(uint64_t last_delay_ms, uint64_t ran_ms)
{
	if (last_delay_ms == 0 || ran_ms >= HEALTHY_RUN_MS)
		return DELAY_MIN_MS;
	return MIN(last_delay_ms * 2, DELAY_MAX_MS);
}

static void on_restart(struct timer *timer)
{
	service_start(CONTAINER_OF(timer, struct service, restart));
}

static void retry(struct service *service, const char *what_happened)
{
	service->delay_ms =
		service_next_delay_ms(service->delay_ms, clock_mono_ms() - service->started_ms);
	log_line("%s %s; starting it again in %" PRIu64 " ms", service->name, what_happened,
		 service->delay_ms);
	timer_start(&service->restart, service->delay_ms, on_restart);
}

static void on_end(struct child *child, int wait_status)
{
	struct service *service = CONTAINER_OF(child, struct service, child);
	AUTO_FREE char *end = run_describe(wait_status);

	if (service->is_replaced)
		service_start(service);
	else if (!retired)
		retry(service, end);
}

void service_start(struct service *service)
{
	struct error err;

	if (retired || service->child.pid || timer_active(&service->restart))
		return;
	service->started_ms = clock_mono_ms();
	service->is_replaced = false;
	service->child.ended = on_end;
	if (service->launch(service, &err) < 0 && err.kind != ERR_NOT_FOUND) {
		error_wrap(&err, "did not start");
		retry(service, err.text);
	}
}

void service_replace(struct service *service)
{
	timer_stop(&service->restart);
	service->delay_ms = 0;
	service->is_replaced = service->child.pid && kill(service->child.pid, SIGKILL) == 0;
	service_start(service);
}

void service_retire_all(void)
{
	retired = true;
}
