/*
 * service.c - the table of requests.
 */
#include "service.h"

#include "defaults.h"
#include "dial.h"
#include "enrol.h"
#include "files.h"
#include "journal.h"
#include "metrics.h"
#include "move.h"
#include "place.h"
#include "probe.h"
#include "process_calls.h"
#include "survey.h"
#include "transfer.h"
#include "tree.h"
#include "trust.h"
#include "watcher.h"
#include "workspace.h"

/* A request is either served on the loop, or is a job for a thread because it may block. */
static const struct route {
	enum frame_type type;
	int (*serve)(struct call *, struct frame *, struct error *);
	int (*job)(struct worker *, struct error *);
} routes[] = {
	{ FRAME_START, .serve = process_calls_start },
	{ FRAME_ATTACH, .serve = process_calls_attach },
	{ FRAME_PROCESSES, .serve = process_calls_list },
	{ FRAME_INPUT, .serve = process_calls_input },
	{ FRAME_CLOSE_STDIN, .serve = process_calls_close_stdin },
	{ FRAME_SIGNAL, .serve = process_calls_signal },
	{ FRAME_RESIZE, .serve = process_calls_resize },
	{ FRAME_VARIABLES, .serve = process_calls_variables },
	{ FRAME_READ, .job = transfer_read },
	{ FRAME_WRITE, .job = transfer_write },
	{ FRAME_STAT, .job = files_stat },
	{ FRAME_MAKE_DIR, .job = files_make_dir },
	{ FRAME_MOVE, .job = move_serve },
	{ FRAME_REMOVE, .job = files_remove },
	{ FRAME_LIST_DIR, .job = files_list_dir },
	{ FRAME_WATCH, .job = watcher_stream },
	{ FRAME_WATCHER_NEW, .job = watcher_collect },
	{ FRAME_WATCHER_POLL, .serve = watcher_poll },
	{ FRAME_WATCHER_FREE, .serve = watcher_remove },
	{ FRAME_SURVEY, .job = survey_serve },
	{ FRAME_PLACE, .job = place_serve },
	{ FRAME_TREE, .serve = tree_serve },
	{ FRAME_ADD_USER, .job = enrol_serve },
	{ FRAME_WORKSPACE, .job = workspace_serve },
	{ FRAME_DIAL, .serve = dial_serve },
	{ FRAME_METRICS, .serve = metrics_serve },
	{ FRAME_LOGS, .serve = journal_serve },
	{ FRAME_TRUST, .serve = trust_serve },
	{ FRAME_DEFAULTS, .serve = defaults_serve },
	{ FRAME_START_STATUS, .serve = defaults_serve_status },
	{ FRAME_FIND_PORT, .serve = probe_find_port },
	{ FRAME_FIND_PROCESS, .serve = probe_find_process },
	{ FRAME_SWEEP, .serve = probe_sweep },
};

static int dispatch(struct call *call, struct frame *request, struct error *err)
{
	for (const struct route *route = routes; route < routes + ARRAY_LEN(routes); route++) {
		if (route->type != request->type)
			continue;
		if (route->job)
			return worker_start(call, request, route->job, err);
		return route->serve(call, request, err);
	}
	return fail(err, ERR_UNSUPPORTED, "request %u is unknown to this guest", request->type);
}

void service_accept(int fd)
{
	static const struct call_ops request_ops = { .frame = dispatch };

	call_accept(fd, &request_ops);
}
