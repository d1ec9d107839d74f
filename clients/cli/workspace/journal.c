/*
 * journal.c - a run of records, each a kind and its fields.
 * Runs in: redoubt. Trusts: no token; it comes from the sandbox.
 */
#include "journal.h"

enum record_kind { RECORD_PUSH = 1, RECORD_SENT = 2, RECORD_TAKEN = 3 };

struct record {
	uint8_t kind;
	uint64_t token, follows;
	const char *path;
	struct version old, new;
};

struct push {
	uint64_t token, follows;
	bool counts;
};

static void write_version(struct buf *out, const struct version *version)
{
	buf_u32(out, version->mode);
	buf_add(out, version->digest, DIGEST_LEN);
}

static void read_version(struct reader *r, struct version *version)
{
	version->mode = reader_u32(r);
	reader_copy(r, version->digest, DIGEST_LEN);
}

void journal_begin_push(struct buf *journal, uint64_t token, uint64_t follows)
{
	buf_u8(journal, RECORD_PUSH);
	buf_u64(journal, token);
	buf_u64(journal, follows);
}

static void add(struct buf *journal, enum record_kind kind, struct path_entry *entry,
		struct version version)
{
	buf_u8(journal, (uint8_t)kind);
	buf_text(journal, entry->path);
	if (kind == RECORD_TAKEN)
		write_version(journal, &entry->base);
	write_version(journal, &version);
	entry->base = version;
}

void journal_add_sent(struct buf *journal, struct path_entry *entry, struct version version)
{
	add(journal, RECORD_SENT, entry, version);
}

void journal_add_taken(struct buf *journal, struct path_entry *entry, struct version version)
{
	add(journal, RECORD_TAKEN, entry, version);
}

static bool next_record(struct reader *r, struct record *record)
{
	if (!r->left)
		return false;
	*record = (struct record){ .kind = reader_u8(r) };
	if (record->kind == RECORD_PUSH) {
		record->token = reader_u64(r);
		record->follows = reader_u64(r);
		return !r->bad;
	}
	r->bad |= record->kind != RECORD_SENT && record->kind != RECORD_TAKEN;
	record->path = reader_text(r);
	if (record->kind == RECORD_TAKEN)
		read_version(r, &record->old);
	read_version(r, &record->new);
	return !r->bad;
}

/* Gives every push in order, noting those in the token's line. */
static struct push *trace(const struct buf *journal, uint64_t token)
{
	struct push *pushes = xcalloc(1, sizeof(*pushes));
	struct reader r = buf_reader(journal);
	size_t count = 0;

	for (struct record record; next_record(&r, &record);) {
		if (record.kind != RECORD_PUSH)
			continue;
		pushes = xreallocarray(pushes, count + 1, sizeof(*pushes));
		pushes[count++] = (struct push){ record.token, record.follows, false };
	}
	while (count-- > 0) {
		pushes[count].counts = pushes[count].token == token;
		if (pushes[count].counts)
			token = pushes[count].follows;
	}
	return pushes;
}

int journal_replay(const struct buf *journal, uint64_t token, struct manifest *manifest,
		   struct error *err)
{
	AUTO_FREE struct push *pushes = trace(journal, token);
	const struct push *next = pushes;
	struct reader r = buf_reader(journal);
	bool counts = false;

	for (struct record record; next_record(&r, &record);) {
		struct path_entry *entry;

		if (record.kind == RECORD_PUSH) {
			counts = next++->counts;
			continue;
		}
		entry = manifest_get(manifest, record.path);
		if (record.kind == RECORD_SENT ? counts : version_equal(entry->base, record.old))
			entry->base = record.new;
	}
	return r.bad ? fail(err, ERR_INVALID, "its journal is damaged") : 0;
}

void journal_cut(struct buf *journal, uint64_t token)
{
	struct reader r = buf_reader(journal);
	bool inside = false;
	size_t kept = 0;

	for (struct record record; next_record(&r, &record);) {
		if (record.kind != RECORD_SENT)
			inside = record.kind == RECORD_PUSH && record.token == token;
		if (inside)
			kept = journal->len - r.left;
	}
	journal->len = kept;
}
