/*
 * main.c - PID 1 of the appliance: drivers, then storage, then the programs, until told to stop.
 * Whatever can block or reads a disk runs in a child, so that at every stage the loop feeds the
 * watchdog, relays output and hears the power button.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>

#include "button.h"
#include "child.h"
#include "console.h"
#include "data_watch.h"
#include "drivers.h"
#include "etcd.h"
#include "lib/consoles.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"
#include "network.h"
#include "output.h"
#include "programs.h"
#include "shutdown.h"
#include "smt.h"
#include "system.h"
#include "terminal.h"
#include "trial.h"
#include "watchdog.h"

#define UNPACK_DELAY_MIN_S 10U
#define UNPACK_DELAY_MAX_S 1800U

static struct output own_log, helper_log, secrets;
static struct settings settings;
static struct watch signals;
static struct child storage, processors, unpacker;
static bool storage_begun;
static int stop_command; /* for reboot(2); 0 until the machine is told to stop */

static void request_stop(int command)
{
	if (!stop_command)
		stop_command = command;
	loop_quit();
}

static void on_power_button(void)
{
	request_stop(RB_POWER_OFF);
}

static void on_data_failure(void)
{
	request_stop(RB_AUTOBOOT);
}

/* BusyBox's poweroff sends SIGUSR2 and its reboot SIGTERM; Ctrl-Alt-Del is SIGINT. */
static void on_signal(struct watch *watch, UNUSED uint32_t events)
{
	struct signalfd_siginfo info;

	while (read(watch->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			child_reap();
		else if (info.ssi_signo == SIGHUP)
			etcd_reconsider();
		else
			request_stop(info.ssi_signo == SIGUSR2 ? RB_POWER_OFF : RB_AUTOBOOT);
	}
}

/* Restarting would only hide the cause, so the machine stays up with it on the console. */
static void give_up(const char *cause)
{
	log_line("Redoubt has not started: %s", cause);
	log_line("press the power button, correct this and boot again");
	trial_fail(cause);
}

static int start_steward(struct child *child, const char *verb, struct error *err)
{
	const struct launch launch = {
		.argv = (char *const[]){ ARG(STEWARD_PATH), ARG(verb), NULL },
		.fds = { -1, secrets.fd,
			 STDERR_FILENO }, /* init's own keeps their lines in order */
		.fd_count = 3,
	};

	return child_start(child, &launch, err);
}

static void start_unpacker(UNUSED struct timer *timer);

/* Each try may fill the disk for a while, so they come ever more seldom. */
static void on_unpacker_end(UNUSED struct child *child, int wait_status)
{
	static struct timer retry;
	static unsigned delay_s;

	if (wait_status == 0 || stop_command)
		return;
	delay_s = MIN(MAX(2 * delay_s, UNPACK_DELAY_MIN_S), UNPACK_DELAY_MAX_S);
	log_line("the code interpreter was not unpacked; trying again in %u s", delay_s);
	timer_start(&retry, delay_s * 1000UL, start_unpacker);
}

static void start_unpacker(UNUSED struct timer *timer)
{
	struct error err;

	unpacker.ended = on_unpacker_end;
	if (!stop_command && start_steward(&unpacker, "interpreter", &err) < 0) {
		log_line("%s", err.text);
		on_unpacker_end(&unpacker, 1);
	}
}

static int start_programs(struct error *err)
{
	network_start(&settings);
	if (programs_start(&settings, err) < 0)
		return -1;
	data_watch_start(on_data_failure);
	if (settings_check_interpreter(&settings, DATA_DIR, err) < 0)
		log_line("%s", err->text);
	else
		start_unpacker(NULL);
	return 0;
}

static int turn_smt_off(struct error *err)
{
	return smt_turn_off(SMT_DIR, err);
}

static void on_processors_end(UNUSED struct child *child, int wait_status)
{
	struct error err;

	if (stop_command)
		return;
	if (wait_status != 0)
		give_up("the setting \"smt = no\" cannot be applied");
	else if (start_programs(&err) < 0)
		give_up(err.text);
}

static int apply_settings(struct error *err)
{
	static const struct launch launch = { .call = turn_smt_off,
					      .fds = { -1, -1, STDERR_FILENO },
					      .fd_count = 3 };

	if (settings_read(SETTINGS_FILE, &settings, err) < 0) {
		settings = (struct settings){ 0 };
		return -1;
	}
	processors.ended = on_processors_end;
	return settings.smt ? start_programs(err) : child_start(&processors, &launch, err);
}

static void on_storage_end(UNUSED struct child *child, int wait_status)
{
	struct error err;

	if (stop_command)
		return;
	if (wait_status != 0)
		give_up("its storage is not ready");
	else if (apply_settings(&err) < 0)
		give_up(err.text);
	terminals_start(settings.rescue_shell);
}

static void begin_storage(void)
{
	struct error err;

	storage_begun = true;
	if (drivers_check_kvm(&err) < 0)
		log_line("KVM is not available, so no sandbox can start: %s", err.text);
	storage.ended = on_storage_end;
	if (start_steward(&storage, "storage", &err) < 0)
		give_up(err.text);
}

static void on_drivers_settled(void)
{
	if (stop_command)
		return;
	watchdog_scan();
	button_scan(on_power_button);
	network_scan();
	if (!storage_begun)
		begin_storage();
}

static int open_signals(struct error *err)
{
	static const int heard[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR2 };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_LEN(heard); i++)
		sigaddset(&set, heard[i]);
	fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	if (fd < 0 || sigprocmask(SIG_BLOCK, &set, NULL) < 0 || reboot(RB_DISABLE_CAD) < 0)
		return fail_errno(err, "listen for signals");
	return watch_start(&signals, fd, EPOLLIN, on_signal, err);
}

static int open_logs(struct error *err)
{
	consoles_each(console_add);
	if (output_open_log(OUTPUT_LOG_DIR, err) < 0 ||
	    output_open(&helper_log, OUTPUT_LOGGED, err) < 0 ||
	    output_open(&secrets, OUTPUT_CONSOLE_ONLY, err) < 0 ||
	    output_open(&own_log, OUTPUT_LOGGED, err) < 0)
		return -1;
	/* init reads this pipe itself, so it must never wait for room in it. */
	if (fcntl(own_log.fd, F_SETFL, O_NONBLOCK) < 0 || dup2(own_log.fd, STDERR_FILENO) < 0)
		return fail_errno(err, "redirect the log");
	return 0;
}

int main(void)
{
	struct error err;

	if (getpid() != 1)
		log_fatal("this program runs only as PID 1 of the appliance");
	xalloc_wait_for_memory(); /* the kernel would panic if we ended, and take every sandbox */
	if (system_mount(&err) < 0 || loop_open(&err) < 0 || open_signals(&err) < 0 ||
	    open_logs(&err) < 0)
		log_fatal("%s", err.text);
	log_line("Redoubt " REDOUBT_VERSION " is starting");
	system_tune();
	trial_open(helper_log.fd);
	if (network_open(helper_log.fd, &err) < 0 ||
	    drivers_open(helper_log.fd, on_drivers_settled, &err) < 0)
		give_up(err.text);
	loop_run();
	shutdown_machine(stop_command, helper_log.fd);
}
