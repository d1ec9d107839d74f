/*
 * status_calls.c - requests that describe the appliance and the caller.
 * Runs in: supervisor.
 */
#include "audit.h"
#include "builtin.h"
#include "capacity.h"
#include "gauge.h"
#include "handlers.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/steward_protocol.h"
#include "node/duty.h"
#include "node/fleet.h"
#include "pool.h"
#include "pressure.h"
#include "syslog_server.h"
#include "tally.h"
#include "trial.h"
#include "usage.h"

static struct control_status fixed = { .version = REDOUBT_VERSION };

static bool has_smt(void)
{
	AUTO_BUF struct buf active = { 0 };
	struct error ignored;

	return file_read(AT_FDCWD, SMT_DIR "/active", KIB, &active, &ignored) < 0 ||
	       active.data[0] != '0';
}

int status_setup(const struct settings *settings, struct error *err)
{
	struct machine_facts facts;

	if (facts_read(&facts, err) < 0)
		return -1;
	fixed.kvm = builtin_has_kvm();
	fixed.persistent = facts.persistent;
	fixed.installed = facts.installed;
	fixed.secure_boot = facts.secure_boot;
	fixed.tpm = facts.tpm;
	fixed.sealed = facts.sealed;
	fixed.rescue_shell = *settings->rescue_shell != '\0';
	fixed.cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	fixed.smt = has_smt();
	fixed.pool_size = pool_size();
	gauge_setup();
	return 0;
}

bool status_is_persistent(void)
{
	return fixed.persistent;
}

int status_whoami(struct call *call, UNUSED struct error *err)
{
	call_done(call, &(struct control_reply){ .key = call->key }, NULL, -1);
	return 0;
}

static int describe(struct control_status *status, const char *team, struct error *err)
{
	struct capacity capacity;

	if (capacity_measure(&capacity, err) < 0)
		return -1;
	*status = fixed;
	status->clock_synchronized = access(SYNCHRONIZED_FILE, F_OK) == 0;
	status->sandboxes = (uint32_t)usage_of(team).sandboxes;
	status->pooled = pool_count_base();
	status->pressure = (uint8_t)pressure_step();
	status->uptime_s = clock_mono_ms() / 1000;
	status->time_ms = clock_wall_ms();
	status->memory_total_mib = capacity.memory_total_mib;
	status->memory_available_mib = capacity.memory_available_mib;
	status->disk_total_mib = capacity.disk_total_mib;
	status->disk_available_mib = capacity.disk_available_mib;
	return 0;
}

int status_check(struct error *problem)
{
	return !builtin_base(problem) || trial_admit(problem) < 0 || duty_check(problem) < 0
		       ? -1
		       : audit_admit(problem);
}

static void find_problem(struct control_status *status)
{
	struct error problem;

	if (status_check(&problem) < 0)
		TEXT_COPY(status->problem, problem.text);
}

int status_get(struct call *call, struct error *err)
{
	struct control_reply reply = { .status = { .cpus = 0 } };
	AUTO_BUF struct buf nodes = { 0 };

	if (call->key.role != ROLE_NONE && describe(&reply.status, call->key.team_id, err) < 0)
		return -1;
	if (call->key.role != ROLE_NONE && membership)
		fleet_list(&nodes);
	find_problem(&reply.status);
	call_done(call, &reply, &nodes, -1);
	return 0;
}

int status_measure(struct call *call, struct error *err)
{
	struct control_reply reply = { .measured.metrics = {
					       .running = sandbox_count(SB_RUNNING),
					       .paused = sandbox_count(SB_PAUSED),
					       .starting = sandbox_count(SB_CLAIMING) +
							   sandbox_count(SB_LAUNCHING) +
							   sandbox_count(SB_RESUMING),
					       .syslog_unsent = syslog_server_unsent() } };
	AUTO_BUF struct buf actions = { 0 };

	if (describe(&reply.measured.status, call->key.team_id, err) < 0)
		return -1;
	find_problem(&reply.measured.status);
	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT; log++)
		reply.measured.metrics.audit[log] = audit_view(log).state;
	tally_describe(&reply.measured.metrics, &actions);
	admin_send_teams(call);
	call_done(call, &reply, &actions, -1);
	return 0;
}

int status_list_gauges(struct call *call, UNUSED struct error *err)
{
	AUTO_BUF struct buf tail = { 0 };

	gauge_list(call->request.gauges_after, &tail);
	call_done(call, NULL, &tail, -1);
	return 0;
}
