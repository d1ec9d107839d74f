/*
 * audit_check.c - follows the chain from its first head to its last.
 * Runs in: redoubt. Trusts: nothing in the file, not even the key that it names.
 */
#include "audit_check.h"

#include <inttypes.h>
#include <string.h>

#include "lib/conf.h"

struct walk {
	struct audit_check *check;
	struct audit_head chain;
	bool has_begun;
	struct audit_line line;
	char text[AUDIT_LINE_MAX];
};

static int begin(struct walk *walk, const struct audit_head *head, struct error *err)
{
	const struct audit_head *earlier = walk->check->earlier;
	const char *key = walk->check->key;

	if (key && strcasecmp(key, head->key) != 0)
		return fail(err, ERR_INVALID, "it is signed by another key, %s", head->key);
	if (earlier && strcmp(earlier->key, head->key) != 0)
		return fail(err, ERR_INVALID, "it is signed by another key than the earlier head");
	if (earlier && earlier->log != head->log)
		return fail(err, ERR_INVALID, "it is the log of %s, and the earlier head is of %s",
			    audit_log_name(head->log), audit_log_name(earlier->log));
	if (earlier && earlier->number < head->number)
		return fail(err, ERR_INVALID,
			    "records %" PRIu64 " to %" PRIu64
			    ", which follow the earlier head, are missing",
			    earlier->number + 1, head->number);
	walk->check->first = walk->chain = *head;
	walk->has_begun = true;
	return 0;
}

static int fail_order(const struct walk *walk, uint64_t expected, struct error *err)
{
	if (walk->line.number > expected)
		return fail(err, ERR_INVALID, "record %" PRIu64 " is missing",
			    walk->chain.number + 1);
	return fail(err, ERR_INVALID, "number %" PRIu64 " is out of order", walk->line.number);
}

static int take_head(struct walk *walk, struct error *err)
{
	struct audit_head head;

	if (audit_chain_read_head(&walk->line, &head, err) < 0 ||
	    (!walk->has_begun && begin(walk, &head, err) < 0))
		return -1;
	if (strcmp(head.key, walk->chain.key) != 0 || head.log != walk->chain.log)
		return fail(err, ERR_INVALID, "its head is of another log, or another appliance");
	if (head.number != walk->chain.number)
		return fail_order(walk, walk->chain.number, err);
	if (strcmp(head.hash, walk->chain.hash) != 0)
		return fail(err, ERR_INVALID,
			    "the records up to %" PRIu64 " are not the ones that were signed",
			    head.number);
	walk->check->last = head;
	return 0;
}

static int take_record(struct walk *walk, struct error *err)
{
	if (walk->line.number != walk->chain.number + 1)
		return fail_order(walk, walk->chain.number + 1, err);
	audit_chain_extend(&walk->chain, walk->line.covered);
	if (strcmp(walk->line.hash, walk->chain.hash) != 0)
		return fail(err, ERR_INVALID, "record %" PRIu64 " has been changed",
			    walk->line.number);
	return 0;
}

static int take_line(struct walk *walk, const char *text, struct error *err)
{
	const struct audit_head *earlier = walk->check->earlier;

	if (!*text)
		return 0;
	if (audit_line_parse(reader_of(text, strlen(text)), &walk->line, err) < 0 ||
	    (walk->line.is_head || !walk->has_begun ? take_head : take_record)(walk, err) < 0)
		return -1;
	if (earlier && earlier->number == walk->chain.number &&
	    strcmp(earlier->hash, walk->chain.hash) != 0)
		return fail(err, ERR_INVALID,
			    "the records up to %" PRIu64 " are not those of the earlier head",
			    earlier->number);
	return 0;
}

/* Gives 0 at the end. A NUL is refused, since it would hide the rest of its line from the check. */
static int read_line(FILE *in, char text[AUDIT_LINE_MAX], struct error *err)
{
	size_t len = 0;
	int byte;

	while ((byte = getc(in)) != EOF && byte != '\n') {
		if (!byte)
			return fail(err, ERR_INVALID,
				    "it holds a NUL: is the file saved as UTF-16?");
		if (len == AUDIT_LINE_MAX - 1)
			return fail(err, ERR_INVALID, "it is longer than any record");
		text[len++] = (char)byte;
	}
	text[len] = '\0';
	return ferror(in) ? fail_errno(err, "read it") : byte != EOF || len;
}

int audit_check_log(FILE *in, struct audit_check *check, struct error *err)
{
	AUTO_FREE struct walk *walk = xcalloc(1, sizeof(*walk));
	int more = 1;

	walk->check = check;
	for (uint64_t number = 1; more; number++) {
		more = read_line(in, walk->text, err);
		if (more < 0 || take_line(walk, conf_trim(walk->text), err) < 0)
			return fail_wrap(err, "line %" PRIu64, number);
	}
	if (!walk->has_begun)
		return fail(err, ERR_INVALID, "it is empty");
	if (walk->chain.number != check->last.number)
		return fail(err, ERR_INVALID,
			    "it is cut: the records after %" PRIu64 " are unsigned",
			    check->last.number);
	if (check->earlier && check->earlier->number > check->last.number)
		return fail(err, ERR_INVALID,
			    "it is cut: it ends at record %" PRIu64
			    ", and the earlier head is at %" PRIu64,
			    check->last.number, check->earlier->number);
	return 0;
}

int audit_check_kept_head(const char *text, struct audit_head *head, struct error *err)
{
	AUTO_FREE struct audit_line *line = xcalloc(1, sizeof(*line));
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_BUF struct buf words = { 0 };
	char *rest = conf_trim(copy);

	for (const char *word; (word = strsep(&rest, " \t\r\n"));)
		if (*word)
			buf_printf(&words, "%s%s", words.len ? " " : "", word);
	if (audit_line_parse(buf_reader(&words), line, err) < 0)
		return -1;
	return audit_chain_read_head(line, head, err);
}
