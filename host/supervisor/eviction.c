/*
 * eviction.c - the last step under pressure.
 * Runs in: supervisor.
 */
#include "eviction.h"

#include <fcntl.h>
#include <inttypes.h>

#include "directory.h"
#include "handlers.h"
#include "pause.h"

#define CAUSE "the appliance ran short of memory, and it was the largest sandbox"

static struct watch departure; /* of the evicted vmm */

static void on_departed(struct watch *watch, UNUSED uint32_t events)
{
	watch_close(watch);
}

bool eviction_is_pending(void)
{
	return watch_active(&departure);
}

static void end_unpaused(struct sandbox *sandbox, const struct error *why)
{
	struct error cause = *why;

	error_wrap(&cause, CAUSE);
	sandbox_fail(sandbox, &cause);
}

void eviction_tidy(struct sandbox *sandbox)
{
	const struct control_team *team;

	if (!sandbox->is_evicted || sandbox->operation)
		return;
	sandbox->is_evicted = false;
	if (sandbox->state != SB_RUNNING)
		return;
	team = directory_team_by_id(sandbox->record.team);
	if (!team || !team->pause_on_pressure)
		sandbox_fail(sandbox, &(struct error){ ERR_EXHAUSTED, CAUSE });
	else if (!status_is_persistent())
		end_unpaused(sandbox,
			     &(struct error){ ERR_EXHAUSTED,
					      "with no data disk, a pause frees nothing" });
	else
		pause_unasked(sandbox, end_unpaused);
}

void eviction_start(struct sandbox *sandbox, uint64_t private_mib)
{
	int process = fcntl(sandbox->vm.pidfd, F_DUPFD_CLOEXEC, 0);
	struct error ignored;

	if (watch_start(&departure, process, EPOLLIN, on_departed, &ignored) < 0)
		drop_fd(&process);
	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, true), "sandbox.evicted",
		   CAUSE ", with %" PRIu64 " MiB", private_mib);
	sandbox->is_evicted = true;
	eviction_tidy(sandbox);
}
