/*
 * remote.c - asks for many things at once, and takes the answers in order.
 * Runs in: redoubt. Trusts: nothing that the sandbox says. It names only single entries of the
 * directories that it was asked about, and all that it can make us hold is bounded.
 */
#include "remote.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "journal.h"
#include "lib/beneath.h"
#include "lib/file.h"
#include "plan.h"
#include "progress.h"
#include "text.h"

#define ENTRIES_MAX 1000000
#define NAMES_MAX (256 * MIB) /* all paths and links together */
#define RULES_MAX (256 * KIB) /* all its .gitignore files together */
#define RULES_FILE_MAX (4 * MIB)
#define FETCH_MAX (8 * GIB)

struct scan {
	struct channel *channel;
	struct manifest *manifest;
	struct filter *filter;
	bool whole;
	size_t entries, names_len, rules_len;
};

char *remote_mark(struct channel *channel, const char *name, const char *value, struct error *err)
{
	struct frame frame;
	const char *now;

	channel_ask(channel, WORKSPACE_MARK, name, value);
	if (channel_receive(channel, &frame, err) < 0)
		return NULL;
	now = reader_text(&frame.payload);
	if (workspace_frame_is(&frame, WORKSPACE_MARKED) && reader_done(&frame.payload))
		return xstrdup(now);
	channel_reject(&frame, err);
	return NULL;
}

static int read_stamp(struct frame *frame, struct stamp *stamp, struct error *err)
{
	*stamp = stamp_read(&frame->payload);
	if (!workspace_frame_is(frame, WORKSPACE_STAMP) || !reader_done(&frame->payload))
		return channel_reject(frame, err);
	return 0;
}

/* The start of an answer to WORKSPACE_READ. */
static int receive_file(struct channel *channel, struct stamp *stamp, struct error *err)
{
	struct frame frame;

	if (channel_receive(channel, &frame, err) < 0 || read_stamp(&frame, stamp, err) < 0)
		return -1;
	return stamp->mode && !S_ISREG(stamp->mode) ? channel_reject(&frame, err) : 0;
}

/* Gives 1 with the next part of it, and 0 at its end. */
static int receive_data(struct channel *channel, uint64_t *left, struct reader *data,
			struct error *err)
{
	struct frame frame;

	if (channel_receive(channel, &frame, err) < 0)
		return -1;
	if (frame.type == FRAME_END)
		return 0;
	*data = frame.payload;
	if (frame.type != FRAME_DATA || !data->left || data->left > *left)
		return channel_reject(&frame, err);
	*left -= data->left;
	return 1;
}

static int add_entry(struct scan *scan, const struct path_entry *directory, struct frame *frame,
		     struct queue *found, struct error *err)
{
	const char *name = reader_text(&frame->payload);
	const struct stamp stamp = stamp_read(&frame->payload);
	const char *link = reader_text(&frame->payload);
	const size_t len = strlen(directory->path) + 1 + strlen(name);
	struct path_entry *entry;

	if (!workspace_frame_is(frame, WORKSPACE_ENTRY) || !reader_done(&frame->payload) ||
	    !(stamp.mode & S_IFMT) || S_ISLNK(stamp.mode) != !!*link || strlen(link) >= PATH_MAX)
		return channel_reject(frame, err);
	if (!beneath_is_name(name) || len >= PATH_MAX)
		return fail(err, ERR_INVALID, "the sandbox lists the name \"%.60s\" in \"%.100s\"",
			    name, directory->path);
	scan->names_len += len + strlen(link);
	if (++scan->entries > ENTRIES_MAX || scan->names_len > NAMES_MAX)
		return fail(err, ERR_INVALID,
			    "the sandbox has too many files; add \"%.100s\" to .gitignore",
			    directory->path);
	entry = manifest_child(scan->manifest, directory, name);
	if (entry->sides[THERE].listed)
		return fail(err, ERR_INVALID, "the sandbox lists \"%.100s\" twice", entry->path);
	side_list(&entry->sides[THERE], &stamp, link);
	queue_add(found, entry);
	progress_add(1);
	return 0;
}

static int receive_listing(struct scan *scan, const struct path_entry *directory,
			   struct queue *found, struct error *err)
{
	for (struct frame frame; channel_receive(scan->channel, &frame, err) == 0;) {
		if (frame.type == FRAME_END)
			return 0;
		if (add_entry(scan, directory, &frame, found, err) < 0)
			break;
	}
	return -1;
}

/* Rules beyond the limit are dropped, so more is shown, and never less. */
static int receive_rules(struct scan *scan, const struct path_entry *directory, struct error *err)
{
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_FREE char *lines = NULL;
	struct reader data;
	struct stamp stamp;
	bool fits;
	int more;

	if (receive_file(scan->channel, &stamp, err) < 0)
		return -1;
	if (stamp.size > RULES_FILE_MAX)
		return fail(err, ERR_INVALID, "the sandbox's .gitignore in \"%.100s\" is too large",
			    directory->path);
	fits = stamp.size <= RULES_MAX - scan->rules_len;
	while ((more = receive_data(scan->channel, &stamp.size, &data, err)) > 0)
		if (fits)
			buf_add(&bytes, data.at, data.left);
	scan->rules_len += bytes.len;
	lines = text_of(&bytes);
	filter_add_guest(scan->filter, directory, lines);
	return more;
}

/* Takes the directories of one depth from `level`, and leaves those of the next in it. */
static int scan_level(struct scan *scan, struct queue *level, struct error *err)
{
	AUTO_QUEUE struct queue asked = { 0 }, found = { 0 };
	struct path_entry *entry;

	while ((entry = queue_take(level))) {
		AUTO_FREE char *rules =
			xasprintf("%s%s.gitignore", entry->path, *entry->path ? "/" : "");

		channel_ask(scan->channel, WORKSPACE_LIST, entry->path, NULL);
		if (scan->whole)
			channel_ask(scan->channel, WORKSPACE_READ, rules, NULL);
		queue_add(&asked, entry);
	}
	while ((entry = queue_take(&asked)))
		if (receive_listing(scan, entry, &found, err) < 0 ||
		    (scan->whole && receive_rules(scan, entry, err) < 0))
			return -1;
	while ((entry = queue_take(&found)))
		if (!filter_judge(scan->filter, entry) && side_is_directory(&entry->sides[THERE]) &&
		    (scan->whole || entry->wanted))
			queue_add(level, entry);
	return 0;
}

int remote_scan(struct channel *channel, struct manifest *manifest, struct filter *filter,
		bool whole, struct error *err)
{
	struct scan scan = { channel, manifest, filter, whole, 0, 0, 0 };
	AUTO_QUEUE struct queue level = { 0 };

	progress_begin("listing the sandbox's files", 0, PROGRESS_ITEMS);
	if (whole || manifest->entries[0]->wanted)
		queue_add(&level, manifest->entries[0]);
	while (queue_count(&level))
		if (scan_level(&scan, &level, err) < 0)
			return -1;
	return 0;
}

static bool is_news(const struct path_entry *entry)
{
	return !version_equal(side_version(&entry->sides[THERE]), entry->base);
}

static bool must_fetch(const struct path_entry *entry, const struct store *store)
{
	const struct side *there = &entry->sides[THERE];
	AUTO_FD int kept = -1;

	if (!side_is_file(there) || filter_leaves_out(entry) || (!store && !entry->wanted))
		return false;
	if (!there->hashed)
		return true;
	if (!store || !is_news(entry))
		return false;
	kept = store_open_content(store, there->digest);
	return kept < 0;
}

static int fetch_file(struct channel *channel, struct path_entry *entry, const struct store *store,
		      struct traffic *traffic, struct error *err)
{
	AUTO_DIGEST EVP_MD_CTX *context = digest_begin();
	AUTO_FD int fd = store ? store_begin_content(store, err) : -1;
	struct side *there = &entry->sides[THERE];
	struct reader data;
	uint64_t left;
	int more;

	if ((store && fd < 0) || receive_file(channel, &there->stamp, err) < 0)
		return -1;
	left = there->stamp.size;
	if (left > FETCH_MAX - traffic->bytes)
		return fail(err, ERR_INVALID,
			    "the changes are over %lu GiB; add \"%.100s\" to .gitignore",
			    FETCH_MAX / GIB, entry->path);
	while ((more = receive_data(channel, &left, &data, err)) > 0) {
		if (store && fd_write(fd, data.at, data.left) < 0)
			return fail_errno(err, "save %.150s", entry->path);
		EVP_DigestUpdate(context, data.at, data.left);
		traffic->bytes += data.left;
		progress_add(data.left);
	}
	EVP_DigestFinal_ex(context, there->digest, NULL);
	there->listed = there->hashed = there->stamp.mode != 0;
	traffic->files++;
	if (more == 0 && store && there->listed && is_news(entry))
		return store_keep_content(store, there->digest, err);
	return more;
}

int remote_fetch(struct channel *channel, struct manifest *manifest, const struct store *store,
		 struct traffic *traffic, struct error *err)
{
	AUTO_QUEUE struct queue asked = { 0 };
	uint64_t total = 0;

	for (size_t i = 1; i < manifest->count; i++) {
		struct path_entry *entry = manifest->entries[i];

		if (!must_fetch(entry, store))
			continue;
		channel_ask(channel, WORKSPACE_READ, entry->path, NULL);
		queue_add(&asked, entry);
		total += entry->sides[THERE].stamp.size;
	}
	progress_begin("fetching", total, PROGRESS_BYTES);
	for (struct path_entry *entry; (entry = queue_take(&asked));)
		if (fetch_file(channel, entry, store, traffic, err) < 0)
			return -1;
	return 0;
}

struct sending {
	struct channel *channel;
	int root_fd;
	struct buf *journal;
	struct traffic *traffic;
	struct queue asked;
};

/* The version is that of the bytes that go, whatever has happened to the file since the scan. */
static int send_content(struct sending *sending, struct path_entry *entry, struct error *err)
{
	AUTO_FD int fd = beneath_open(sending->root_fd, entry->path, 0);
	AUTO_DIGEST EVP_MD_CTX *context = digest_begin();
	static char bytes[FRAME_DATA_MAX];
	ssize_t len = -1;

	while (fd >= 0 && (len = read(fd, bytes, sizeof(bytes))) > 0) {
		frame_add(&sending->channel->out, FRAME_DATA, bytes, (size_t)len);
		EVP_DigestUpdate(context, bytes, (size_t)len);
		sending->traffic->bytes += (uint64_t)len;
		if (channel_drain(sending->channel, err) < 0)
			return -1;
	}
	if (len < 0)
		return fail_errno(err, "read %.150s", entry->path);
	frame_add(&sending->channel->out, FRAME_END, NULL, 0);
	EVP_DigestFinal_ex(context, entry->sides[HERE].digest, NULL);
	sending->traffic->files++;
	return 0;
}

static int receive_outcome(struct sending *sending, struct error *err)
{
	struct path_entry *entry = queue_take(&sending->asked);
	struct version version;
	struct side *there;
	struct frame frame;

	if (channel_receive(sending->channel, &frame, err) < 0)
		return -1;
	if (!entry)
		return channel_reject(&frame, err);
	progress_add(1);
	if (workspace_frame_is(&frame, WORKSPACE_REFUSED)) {
		plan_block(entry);
		return 0;
	}
	there = &entry->sides[THERE];
	version = side_version(&entry->sides[HERE]);
	if (read_stamp(&frame, &there->stamp, err) < 0)
		return -1;
	memcpy(there->digest, version.digest, DIGEST_LEN);
	there->hashed = S_ISREG(version.mode);
	journal_add_sent(sending->journal, entry, version);
	return 0;
}

static int send_entry(struct sending *sending, struct path_entry *entry, struct error *err)
{
	const struct side *here = &entry->sides[HERE], *there = &entry->sides[THERE];
	struct buf *out = &sending->channel->out;
	const size_t begun = workspace_frame_begin(out, WORKSPACE_PUT);

	buf_text(out, entry->path);
	stamp_write(out, there->listed ? &there->stamp : &(struct stamp){ 0 });
	buf_u32(out, side_version(here).mode);
	buf_u64(out, here->stamp.modified_ns);
	buf_text(out, here->listed && here->link ? here->link : "");
	frame_end(out, begun);
	queue_add(&sending->asked, entry);
	if ((side_is_file(here) && send_content(sending, entry, err) < 0) ||
	    channel_drain(sending->channel, err) < 0)
		return -1;
	while (channel_has_frame(sending->channel))
		if (receive_outcome(sending, err) < 0)
			return -1;
	return 0;
}

int remote_send(struct channel *channel, struct manifest *manifest, int root_fd,
		struct buf *journal, struct traffic *traffic, struct error *err)
{
	struct sending sending = { channel, root_fd, journal, traffic, { { 0 } } };
	AUTO_QUEUE struct queue order = { 0 };
	int result = 0;

	plan_order(manifest, HERE, &order);
	progress_begin("sending", queue_count(&order), PROGRESS_ITEMS);
	for (struct path_entry *entry; result == 0 && (entry = queue_take(&order));)
		result = send_entry(&sending, entry, err);
	while (result == 0 && queue_count(&sending.asked))
		result = receive_outcome(&sending, err);
	queue_free(&sending.asked);
	return result;
}
