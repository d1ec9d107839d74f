/*
 * screen.c - on a display, a panel above the scrolling log. On a serial line, which may only be
 * recorded, the same lines whenever one of them but the time and the load has changed.
 * Runs in: steward.
 */
#include "screen.h"

#include <linux/kd.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include "lib/buf.h"
#include "lib/clock.h"
#include "lib/steward_protocol.h"

#define PANEL_ROWS 9
#define SILENT_S (6UL * SCREEN_PERIOD_S)

static const char *describe_health(struct screen *screen)
{
	struct error absent;

	if (screen_read(screen, &absent) < 0 ||
	    clock_mono_ms() / 1000 > (uint64_t)screen->uptime_s + SILENT_S)
		return "not running: see the log";
	return *screen->problem ? screen->problem : "ready";
}

static const char *describe_protection(const struct machine_facts *facts)
{
	if (!facts->installed)
		return facts->persistent ? "from the ISO, with a data disk that is not encrypted"
					 : "from the ISO, with its data in memory";
	if (!facts->sealed)
		return "installed, with no TPM to protect the disk's key";
	return facts->secure_boot ? "installed, with Secure Boot and an encrypted disk"
				  : "installed, with an encrypted disk but no Secure Boot";
}

/* Gives the length of the part that seldom changes. */
static size_t compose(struct buf *text)
{
	struct screen screen;
	const char *health = describe_health(&screen);
	const time_t now = time(NULL);
	struct machine_facts facts;
	struct sysinfo load = { 0 };
	struct error absent;
	char date[32];
	size_t steady_len;

	buf_printf(text, "Redoubt " REDOUBT_VERSION ", %s\n",
		   facts_read(&facts, &absent) < 0 ? "with no storage"
						   : describe_protection(&facts));
	buf_printf(text, "Health   %s\n", health);
	buf_printf(text, "Address  %s\n", *screen.urls ? screen.urls : "none");
	buf_printf(text, "CA       %s\n", *screen.fingerprint ? screen.fingerprint : "none");
	buf_printf(text, "Clock    %ssynchronized",
		   access(SYNCHRONIZED_FILE, F_OK) == 0 ? "" : "not ");
	steady_len = text->len;
	sysinfo(&load);
	strftime(date, sizeof(date), "%F %R UTC", gmtime(&now));
	buf_printf(text, ", %s\nLoad     %.2f on %d CPUs; %u sandboxes running, %u paused\n", date,
		   (double)load.loads[0] / (1 << SI_LOAD_SHIFT), get_nprocs(), screen.running,
		   screen.paused);
	buf_printf(text, "Press Enter for the menu.\n");
	return steady_len;
}

/* Moves the log down, once, so that the panel hides no new key and no cause of a failure. */
static void make_room(void)
{
	static bool is_made;

	for (int row = 0; row < PANEL_ROWS && !is_made; row++)
		putchar('\n');
	if (!is_made)
		printf("\0337\033[H\033[%dL\0338", PANEL_ROWS);
	is_made = true;
}

/* Lines do not wrap, and the cursor goes back to the log. */
static void draw_panel(const struct buf *text)
{
	size_t at = 0;

	printf("\0337\033[%d;r\033[?7l", PANEL_ROWS + 1);
	for (int row = 1; row <= PANEL_ROWS; row++) {
		const char *line = (const char *)text->data + at;
		const char *end = memchr(line, '\n', text->len - at);

		printf("\033[%d;1H\033[%sm\033[K%.*s", row, row < PANEL_ROWS ? "37;44" : "0",
		       end ? (int)(end - line) : 0, line);
		at += end ? (size_t)(end - line) + 1 : 0;
	}
	printf("\033[?7h\0338");
}

void screen_show_until_enter(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char keyboard, line[4096];
	const bool is_display = ioctl(STDOUT_FILENO, KDGKBTYPE, &keyboard) == 0;
	AUTO_FREE char *shown = xstrdup("");

	if (is_display)
		make_room();
	else /* there is little to say in the first moments */
		poll(&input, 1, access(SERVING_FILE, F_OK) < 0 ? 2000 * SCREEN_PERIOD_S : 0);
	do {
		AUTO_BUF struct buf text = { 0 };
		const size_t steady_len = compose(&text);

		if (is_display)
			draw_panel(&text);
		else if (strlen(shown) != steady_len || memcmp(shown, text.data, steady_len) != 0)
			printf("\n%.*s\n", (int)text.len, (const char *)text.data);
		fflush(stdout);
		free(shown);
		shown = xmemdup(text.data, steady_len);
	} while (poll(&input, 1, SCREEN_PERIOD_S * 1000) == 0);
	if (read(STDIN_FILENO, line, sizeof(line)) < 0 || input.revents & (POLLHUP | POLLERR))
		exit(1);
}
