/*
 * syslog_feed.c - syslog has no receipt. A page counts as sent once the server's TCP has taken it.
 * If the connection then breaks, all that may still have lain unread there is sent again.
 * Runs in: supervisor, in a job. Trusts: no reply of the fetcher's.
 */
#include "syslog_feed.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "audit_store.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/message.h"
#include "lib/syslog_entry.h"
#include "pull_jail.h"

#define BOOKMARK_PATH AUDIT_DIR "/sent"
#define BOOKMARK_VERSION 1
#define PATIENCE_S 30
/* A server is taken to have read what lies this far back, by either measure. */
#define UNREAD_MAX (6 * MIB)
#define UNREAD_MS 300000

/* Never flushed: one that a power cut sets back only has records sent twice. */
struct bookmark {
	uint64_t version;
	char server[AUTHORITY_SIZE + 4];
	struct syslog_progress progress;
};

static struct bookmark bookmark_of(const struct syslog_feed *feed)
{
	struct bookmark bookmark = { .version = BOOKMARK_VERSION, .progress = feed->next };
	struct syslog_entry entry;
	struct error ignored;

	if (syslog_entry_read(buf_reader(&feed->order), &entry, &ignored) == 0)
		snprintf(bookmark.server, sizeof(bookmark.server), "%s:%u", entry.host, entry.port);
	return bookmark;
}

static void save_bookmark(const struct syslog_feed *feed)
{
	const struct bookmark bookmark = bookmark_of(feed);
	AUTO_FD int fd = open(BOOKMARK_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	fd_write_at(fd, &bookmark, sizeof(bookmark), 0);
}

static const char *hang_up(struct syslog_feed *feed)
{
	const char *fault = feed->pidfd < 0 ? "" : pull_jail_end(feed->pidfd);

	drop_fd(&feed->pidfd);
	drop_fd(&feed->link);
	return fault;
}

static void mark(struct syslog_feed *feed, struct syslog_progress safe)
{
	feed->safe = safe;
	feed->safe_next = feed->next;
	feed->marked_ms = clock_mono_ms();
	feed->unmarked_len = 0;
}

void syslog_feed_restart(struct syslog_feed *feed)
{
	const struct bookmark wanted = bookmark_of(feed);
	AUTO_FD int fd = open(BOOKMARK_PATH, O_RDONLY | O_CLOEXEC);
	struct bookmark saved;
	const bool is_known = fd_read_at(fd, &saved, sizeof(saved), 0) == 0 &&
			      memcmp(&saved, &wanted, offsetof(struct bookmark, progress)) == 0;
	struct error ignored;

	hang_up(feed);
	for (size_t log = 0; log < AUDIT_LOG_COUNT; log++) {
		const struct audit_view *view = &feed->views[log];

		if (is_known && saved.progress.number[log] <= view->stored) {
			feed->next.at[log] = saved.progress.at[log];
			feed->next.number[log] = saved.progress.number[log];
		} else {
			audit_store_seek(view->dir_fd, 0, &feed->next.at[log], &ignored);
			feed->next.number[log] = feed->next.at[log].segment;
		}
	}
	mark(feed, feed->next);
}

static int exchange(struct syslog_feed *feed, const struct buf *bytes, int fd, struct error *err)
{
	struct pollfd link = { .fd = feed->link, .events = POLLIN };
	struct fetcher_reply reply;

	message_send(feed->link, bytes->data, bytes->len, NULL, 0, fd);
	if (poll(&link, 1, PATIENCE_S * 1000) == 0)
		return fail(err, ERR_DEADLINE, "it took nothing for %d s", PATIENCE_S);
	if (message_receive(feed->link, &reply, sizeof(reply), NULL) != sizeof(reply))
		return fail(err, ERR_INTERNAL, "%s", hang_up(feed));
	*err = reply.error;
	error_sanitize(err);
	return *reply.error.text ? -1 : 0;
}

static int dial(struct syslog_feed *feed, struct error *err)
{
	struct pull_destination to = { .timeout_s = PATIENCE_S, .resolvers = feed->resolvers };
	AUTO_FD int server = -1;
	struct syslog_entry entry;
	int pair[2];

	if (syslog_entry_read(buf_reader(&feed->order), &entry, err) < 0)
		return -1;
	TEXT_COPY(to.name, entry.host);
	to.port = entry.port;
	server = pull_jail_dial(SEAT_SYSLOG, &to, err);
	if (server < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "start a fetcher");
	feed->link = pair[0];
	feed->pidfd = pull_jail_start(SEAT_SYSLOG, "syslog", pair[1], &feed->order, err);
	close(pair[1]);
	if (feed->pidfd < 0)
		return -1;
	return exchange(feed, &(struct buf){ .data = (uint8_t[]){ 0 }, .len = 1 }, server, err);
}

static int send_page(struct syslog_feed *feed, enum audit_log log, struct error *err)
{
	const struct audit_view *view = &feed->views[log];
	struct audit_place at = feed->next.at[log];
	uint64_t number = feed->next.number[log];
	AUTO_BUF struct buf page = { 0 };
	struct reader lines, line;

	buf_u8(&page, (uint8_t)log);
	if (audit_store_read(view->dir_fd, &at, view->end, &page, err) < 0) {
		if (err->kind != ERR_NOT_FOUND)
			return -1;
		feed->skipped = *err;
	}
	lines = reader_of(page.data + 1, page.len - 1);
	if (lines.left && exchange(feed, &page, -1, err) < 0)
		return -1;
	feed->unmarked_len += lines.left;
	while (audit_line_next(&lines, &line))
		number = MAX(number, audit_line_number(line));
	feed->next.at[log] = at;
	feed->next.number[log] = number;
	return 0;
}

int syslog_feed_send(struct syslog_feed *feed, struct error *err)
{
	int result = feed->pidfd < 0 ? dial(feed, err) : 0;

	for (enum audit_log log = 0; log < AUDIT_LOG_COUNT && result == 0; log++)
		result = send_page(feed, log, err);
	if (result < 0) {
		hang_up(feed);
		if (err->kind != FETCHER_HUNG_UP)
			feed->next = feed->safe;
		mark(feed, feed->next);
	} else if (feed->unmarked_len > UNREAD_MAX ||
		   clock_mono_ms() > feed->marked_ms + UNREAD_MS) {
		mark(feed, feed->safe_next);
	}
	save_bookmark(feed);
	return result;
}
