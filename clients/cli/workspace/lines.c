/*
 * lines.c - Myers's greedy search for the fewest edits. Beyond a limit, all between the first
 * difference and the last is shown as replaced, so no text can make it slow.
 * Runs in: redoubt. Trusts: neither text.
 */
#include "lines.h"

#include <string.h>

#include "text.h"

#define CONTEXT 3
#define EDITS_MAX 2000
#define STEPS_MAX 50000000

struct line {
	const uint8_t *at;
	size_t len; /* with its line break */
	bool differs;
};

struct lines {
	struct line *line;
	int count;
};

static struct lines split(const struct buf *text)
{
	struct lines lines = { 0 };
	size_t breaks = 0;

	for (size_t i = 0; i < text->len; i++)
		breaks += text->data[i] == '\n';
	lines.line = xcalloc(breaks + 1, sizeof(*lines.line));
	for (size_t at = 0; at < text->len;) {
		const uint8_t *start = text->data + at, *end = memchr(start, '\n', text->len - at);
		const size_t len = end ? (size_t)(end - start) + 1 : text->len - at;

		lines.line[lines.count++] = (struct line){ start, len, false };
		at += len;
	}
	return lines;
}

static bool same(const struct line *a, const struct line *b)
{
	return a->len == b->len && memcmp(a->at, b->at, a->len) == 0;
}

/* How far along `old` that many edits get, on the diagonal where old's place less new's is `k`. */
static int *reach(int *table, int edits, int k)
{
	return &table[edits * (edits + 1) / 2 + (k + edits) / 2];
}

static bool last_edit_adds(int *table, int edits, int k)
{
	return k == -edits ||
	       (k != edits && *reach(table, edits - 1, k - 1) < *reach(table, edits - 1, k + 1));
}

/* Gives the number of edits, or -1. */
static int search(struct lines old, struct lines new, int *table)
{
	for (int edits = 0, steps = 0; edits <= EDITS_MAX && steps < STEPS_MAX; edits++) {
		for (int k = -edits; k <= edits && steps < STEPS_MAX; k += 2) {
			int x = !edits ? 0
				: last_edit_adds(table, edits, k)
					? *reach(table, edits - 1, k + 1)
					: *reach(table, edits - 1, k - 1) + 1;

			for (; x < old.count &&
			       x - k < new.count &&same(&old.line[x], &new.line[x - k]);
			     steps++)
				x++;
			*reach(table, edits, k) = x;
			if (x == old.count && x - k == new.count)
				return edits;
		}
	}
	return -1;
}

static void mark_all(struct lines lines)
{
	for (int i = 0; i < lines.count; i++)
		lines.line[i].differs = true;
}

static void mark_differences(struct lines old, struct lines new)
{
	AUTO_FREE int *table = xcalloc((EDITS_MAX + 1UL) * (EDITS_MAX + 2) / 2, sizeof(int));
	int edits;

	for (; old.count && new.count &&same(old.line, new.line); old.count--, new.count--)
		old.line++, new.line++;
	while (old.count && new.count && same(&old.line[old.count - 1], &new.line[new.count - 1]))
		old.count--, new.count--;
	edits = old.count && new.count ? search(old, new, table) : -1;
	if (edits < 0) {
		mark_all(old);
		mark_all(new);
	}
	for (int k = old.count - new.count; edits > 0; edits--) {
		const bool adds = last_edit_adds(table, edits, k);
		int x;

		k += adds ? 1 : -1;
		x = *reach(table, edits - 1, k);
		(adds ? &new.line[x - k] : &old.line[x])->differs = true;
	}
}

static void print_line(FILE *out, char sign, const struct line *line, bool raw)
{
	const bool is_ended = line->at[line->len - 1] == '\n';
	AUTO_FREE char *text = xmemdup(line->at, line->len - is_ended);

	fputc(sign, out);
	for (char *rest = text, *part; (part = strsep(&rest, "\t"));) {
		AUTO_FREE char *safe = raw ? NULL : text_printable(part, NULL);

		fprintf(out, "%s%c", raw ? part : safe, rest ? '\t' : '\n');
	}
	if (!is_ended)
		fputs("\\ No newline at end of file\n", out);
}

struct place {
	int old, new;
};

/* Moves past one line, and gives its sign. */
static char step(struct lines old, struct lines new, struct place *at)
{
	if (at->old < old.count && old.line[at->old].differs)
		return at->old++, '-';
	if (at->new < new.count &&new.line[at->new].differs)
		return at->new ++, '+';
	return at->old++, at->new ++, ' ';
}

static void print_hunk(FILE *out, struct lines old, struct lines new, struct place at,
		       struct place end, bool raw)
{
	const int before = MIN(at.old, CONTEXT), after = MIN(old.count - end.old, CONTEXT);

	at = (struct place){ at.old - before, at.new - before };
	end = (struct place){ end.old + after, end.new + after };
	fprintf(out, "@@ -%d,%d +%d,%d @@\n", at.old + (end.old > at.old), end.old - at.old,
		at.new + (end.new > at.new), end.new - at.new);
	while (at.old < end.old || at.new < end.new) {
		const char sign = step(old, new, &at);

		print_line(out, sign, sign == '+' ? &new.line[at.new - 1] : &old.line[at.old - 1],
			   raw);
	}
}

void lines_print_hunks(FILE *out, const struct buf *old_text, const struct buf *new_text, bool raw)
{
	const struct lines old = split(old_text), new = split(new_text);
	struct place at = { 0, 0 }, first = at, last = at;
	bool in_hunk = false;

	mark_differences(old, new);
	while (at.old < old.count || at.new < new.count) {
		const struct place from = at;

		if (step(old, new, &at) != ' ') {
			first = in_hunk ? first : from;
			last = at;
			in_hunk = true;
		} else if (in_hunk && at.old - last.old > 2 * CONTEXT) {
			print_hunk(out, old, new, first, last, raw);
			in_hunk = false;
		}
	}
	if (in_hunk)
		print_hunk(out, old, new, first, last, raw);
	free(old.line);
	free(new.line);
}
