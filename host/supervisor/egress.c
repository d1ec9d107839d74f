/*
 * egress.c - starting, telling and ending each team's `egress`.
 * Runs in: supervisor. Trusts: no report. One that is late or malformed is killed.
 */
#include "egress.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "bpf/layout.h"
#include "cgroup.h"
#include "egress_filter.h"
#include "event.h"
#include "job.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "lib/settings.h"
#include "proxy_route.h"
#include "vault.h"

#define PROGRAM_PATH "/usr/bin/egress"
#define ROOTS_PATH SYSTEM_DIR "/roots.pem"
#define CGROUPS_DIR "/sys/fs/cgroup/egress"
#define MEMORY_MAX_MIB 1024
#define THREADS_MAX 4
#define ANSWER_MS 20000
#define IDLE_MS 60000
#define RESTART_MS 250
#define REPORTS_PER_TURN 64
#define REPORTS_PER_DRAIN 1024

enum { STREAMS, DATAGRAMS, LISTENER_COUNT };

struct listener {
	struct egress *egress;
	int fd;
	struct watch watch; /* only while there is no process */
};

struct letter {
	struct link link;
	struct buf bytes;
};

struct egress {
	uint32_t number;
	char team[UUID_SIZE];
	void *owner;
	void (*gone)(void *owner);
	struct listener listeners[LISTENER_COUNT];

	bool starting; /* the job has the next two */
	int pidfd, link_fd;
	struct job job;
	struct watch process, link; /* the link closes first, when it is being ended */
	struct link outbox, waiters;
	uint32_t serial_sent, serial_answered;
	const char *fault; /* why we killed it, if that was not for being idle */
	bool is_idle;
	struct timer deadline, idle, restart;
};

static const struct egress_hooks *hooks;
static struct buf filter;

int egress_setup(const struct egress_hooks *given, struct error *err)
{
	hooks = given;
	return cgroup_reset(CGROUPS_DIR, err) < 0 ? -1 : egress_filter_compile(&filter, err);
}

static void free_letter(struct letter *letter)
{
	list_remove(&letter->link);
	vault_wipe(&letter->bytes);
	free(letter);
}

/* `fault` is NULL if it is merely not needed. on_ended() follows. */
static void end(struct egress *egress, const char *fault)
{
	if (!watch_active(&egress->link))
		return;
	egress->fault = fault;
	syscall(SYS_pidfd_send_signal, egress->process.fd, SIGKILL, NULL, 0);
	watch_close(&egress->link);
	timer_stop(&egress->deadline);
	LIST_EACH(letter, &egress->outbox, struct letter, link)
		free_letter(letter);
}

static void on_late(struct timer *timer)
{
	end(CONTAINER_OF(timer, struct egress, deadline), "it gave no answer");
}

static void expect_progress(struct egress *egress, bool made)
{
	if (!watch_active(&egress->link))
		return;
	watch_set(&egress->link, list_empty(&egress->outbox) ? EPOLLIN : EPOLLIN | EPOLLOUT);
	if (list_empty(&egress->outbox) && egress->serial_answered == egress->serial_sent)
		timer_stop(&egress->deadline);
	else if (made || !timer_active(&egress->deadline))
		timer_start(&egress->deadline, ANSWER_MS, on_late);
}

static void flush(struct egress *egress)
{
	LIST_EACH(letter, &egress->outbox, struct letter, link) {
		if (message_send(egress->link.fd, letter->bytes.data, letter->bytes.len, NULL, 0,
				 -1) < 0)
			break;
		free_letter(letter);
	}
	expect_progress(egress, false);
}

void egress_send(struct egress *egress, const struct egress_order *order, const struct buf *tail)
{
	struct letter *letter;

	if (!egress || !watch_active(&egress->link))
		return;
	letter = xcalloc(1, sizeof(*letter));
	buf_add(&letter->bytes, order, sizeof(*order));
	if (tail)
		buf_add(&letter->bytes, tail->data, tail->len);
	list_append(&egress->outbox, &letter->link);
	flush(egress);
}

static void send_sync(struct egress *egress)
{
	egress_send(egress,
		    &(struct egress_order){ .op = EGRESS_SYNC, .serial = ++egress->serial_sent },
		    NULL);
}

void egress_await(struct egress *egress, struct egress_waiter *waiter,
		  void (*done)(struct egress_waiter *))
{
	if (!egress || !watch_active(&egress->process)) {
		done(waiter);
		return;
	}
	send_sync(egress);
	waiter->serial = egress->serial_sent;
	waiter->done = done;
	list_append(&egress->waiters, &waiter->link);
}

static void release_waiters(struct egress *egress, uint32_t serial)
{
	struct egress_waiter *waiter;

	egress->serial_answered = serial;
	while ((waiter = LIST_FIRST(&egress->waiters, struct egress_waiter, link)) &&
	       waiter->serial <= serial) {
		list_remove(&waiter->link);
		waiter->done(waiter);
	}
}

static void seal_text(char *text, size_t size)
{
	text[size - 1] = '\0';
	for (char *at = text; *at; at++)
		if ((uint8_t)*at < ' ' || (uint8_t)*at > '~')
			*at = '?';
}

static void take_record(struct egress *egress, struct egress_report *report)
{
	struct control_flow *flow = &report->flow;

	memset(flow->sandbox, 0, sizeof(flow->sandbox)); /* only `peer` says whose it is */
	seal_text(flow->name, sizeof(flow->name));
	seal_text(flow->method, sizeof(flow->method));
	seal_text(flow->path, sizeof(flow->path));
	seal_text(flow->rule, sizeof(flow->rule));
	seal_text(flow->secrets, sizeof(flow->secrets));
	hooks->recorded(egress->owner, report->peer, flow);
}

static void receive(struct egress *egress, size_t most)
{
	for (size_t i = 0; i < most && watch_active(&egress->link); i++) {
		struct egress_report report;
		const ssize_t len = message_receive(egress->link.fd, &report, sizeof(report), NULL);
		const bool whole = len == sizeof(report);

		if (len < 0 && errno == EAGAIN)
			return;
		if (whole && report.kind == EGRESS_FLOW && report.flow.kind < FLOW_KIND_COUNT) {
			take_record(egress, &report);
		} else if (whole && report.kind == EGRESS_SYNCED &&
			   report.serial > egress->serial_answered &&
			   report.serial <= egress->serial_sent) {
			release_waiters(egress, report.serial);
			expect_progress(egress, true);
		} else {
			end(egress, len > 0 ? "it sent a malformed report" : "it died");
		}
	}
}

void egress_drain(struct egress *egress)
{
	if (egress)
		receive(egress, REPORTS_PER_DRAIN);
}

static void on_link(struct watch *watch, uint32_t events)
{
	struct egress *egress = CONTAINER_OF(watch, struct egress, link);

	if (events & EPOLLOUT)
		flush(egress);
	receive(egress, REPORTS_PER_TURN);
}

static void stop_listening(struct egress *egress)
{
	for (size_t i = 0; i < LISTENER_COUNT; i++)
		watch_stop(&egress->listeners[i].watch);
}

static void destroy(struct egress *egress)
{
	stop_listening(egress);
	for (size_t i = 0; i < LISTENER_COUNT; i++)
		drop_fd(&egress->listeners[i].fd);
	timer_stop(&egress->idle);
	timer_stop(&egress->restart);
	if (egress->gone)
		egress->gone(egress->owner);
	free(egress);
}

static void on_demand(struct watch *watch, uint32_t events);

static void await_demand(struct timer *timer)
{
	struct egress *egress = CONTAINER_OF(timer, struct egress, restart);
	struct error err;

	for (size_t i = 0; i < LISTENER_COUNT; i++) {
		struct listener *listener = &egress->listeners[i];

		if (watch_start(&listener->watch, listener->fd, EPOLLIN, on_demand, &err) < 0) {
			stop_listening(egress);
			timer_start(timer, RESTART_MS, await_demand);
			return;
		}
	}
}

static void rest(struct egress *egress, const char *fault)
{
	if (fault)
		event_emit((struct event_source){ egress->team, ACTOR_SYSTEM, egress->team, true },
			   "egress.failed", "%s", fault);
	if (egress->gone)
		destroy(egress);
	else
		timer_start(&egress->restart, fault ? RESTART_MS : 0, await_demand);
}

static void on_ended(struct watch *watch, UNUSED uint32_t events)
{
	struct egress *egress = CONTAINER_OF(watch, struct egress, process);
	siginfo_t status = { 0 };

	egress_drain(egress);
	end(egress, "it died");
	waitid(P_PIDFD, (id_t)watch->fd, &status, WEXITED | WNOHANG);
	watch_close(watch);
	if (status.si_code != CLD_EXITED && status.si_status == SIGSYS)
		egress->fault = "it made a system call that is not allowed";
	release_waiters(egress, egress->serial_sent);
	rest(egress, egress->fault);
}

static int spawn(struct job *job, struct error *err)
{
	static char name[] = "egress";
	struct egress *egress = CONTAINER_OF(job, struct egress, job);
	AUTO_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_FD int roots = open(ROOTS_PATH, O_RDONLY | O_CLOEXEC);
	AUTO_FD int cgroup =
		cgroup_open(CGROUPS_DIR, egress->number, MEMORY_MAX_MIB, THREADS_MAX, err);
	int pair[2], fds[EGRESS_FD_COUNT] = { nothing, nothing, nothing };
	const struct jail jail = {
		.path = PROGRAM_PATH,
		.argv = (char *const[]){ name, NULL },
		.uid = EGRESS_UID_FIRST + egress->number,
		.cgroup_fd = cgroup,
		.fds = fds,
		.fd_count = ARRAY_LEN(fds),
		.max_open_files = EGRESS_OPEN_FILES_MAX,
		.host_network = true,
		.oom_score_adj = JAIL_OOM_LAST,
		.filter = &filter,
	};
	pid_t pid;

	if (cgroup < 0)
		return -1;
	if (nothing < 0 || roots < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "open the descriptors of egress");
	egress->link_fd = pair[0];
	fds[EGRESS_FD_LINK] = pair[1];
	fds[EGRESS_FD_STREAMS] = egress->listeners[STREAMS].fd;
	fds[EGRESS_FD_DATAGRAMS] = egress->listeners[DATAGRAMS].fd;
	fds[EGRESS_FD_ROOTS] = roots;
	egress->pidfd = jail_spawn(&jail, &pid, err);
	close(pair[1]);
	return egress->pidfd < 0 ? -1 : 0;
}

static void on_spawned(struct job *job, const struct error *failure)
{
	struct egress *egress = CONTAINER_OF(job, struct egress, job);
	AUTO_FD int pidfd = take_fd(&egress->pidfd);
	AUTO_FD int link_fd = take_fd(&egress->link_fd);
	struct error err;

	egress->starting = false;
	egress->fault = NULL;
	if (!failure && watch_start(&egress->process, pidfd, EPOLLIN, on_ended, &err) < 0)
		failure = &err;
	if (failure) {
		rest(egress, failure->text);
		return;
	}
	take_fd(&pidfd);
	/* Without its link it exits, and on_ended() follows. */
	if (egress->gone || watch_start(&egress->link, link_fd, EPOLLIN, on_link, &err) < 0)
		return;
	take_fd(&link_fd);
	egress->serial_sent = 0;
	egress->serial_answered = 0;
	hooks->brief(egress->owner);
	send_sync(egress);
	egress_set_idle(egress, egress->is_idle);
}

static void on_demand(struct watch *watch, UNUSED uint32_t events)
{
	struct egress *egress = CONTAINER_OF(watch, struct listener, watch)->egress;

	stop_listening(egress);
	egress->starting = true;
	job_start(&egress->job, spawn, on_spawned);
}

struct egress *egress_new(uint32_t team_number, const char *team, void *owner, struct error *err)
{
	static const int types[] = { [STREAMS] = SOCK_STREAM, [DATAGRAMS] = SOCK_DGRAM };
	struct egress *egress = xcalloc(1, sizeof(*egress));
	bool listening = true;

	*egress = (struct egress){
		.number = team_number, .owner = owner, .pidfd = -1, .link_fd = -1
	};
	TEXT_COPY(egress->team, team);
	list_init(&egress->outbox);
	list_init(&egress->waiters);
	for (size_t i = 0; i < LISTENER_COUNT; i++) {
		egress->listeners[i].egress = egress;
		egress->listeners[i].fd = proxy_route_listen(team_number, types[i], err);
		listening &= egress->listeners[i].fd >= 0;
	}
	if (!listening) {
		destroy(egress);
		return NULL;
	}
	await_demand(&egress->restart);
	return egress;
}

void egress_free(struct egress *egress, void (*gone)(void *owner))
{
	egress->gone = gone;
	if (watch_active(&egress->process))
		end(egress, NULL);
	else if (!egress->starting)
		destroy(egress);
}

static void on_idle(struct timer *timer)
{
	end(CONTAINER_OF(timer, struct egress, idle), NULL);
}

void egress_set_idle(struct egress *egress, bool idle)
{
	egress->is_idle = idle;
	if (idle)
		timer_start(&egress->idle, IDLE_MS, on_idle);
	else
		timer_stop(&egress->idle);
}
