/*
 * patch.c - the old text is the user's file, and the new one is the saved copy.
 * Runs in: redoubt. Trusts: no name and no content.
 */
#include "patch.h"

#include <string.h>

#include "lib/beneath.h"
#include "lib/file.h"
#include "lines.h"
#include "text.h"

#define TEXT_MAX (8 * MIB)

struct content {
	unsigned mode; /* as git writes it; 0 for nothing */
	struct buf text;
	bool is_binary;
};

static void content_free(struct content *content)
{
	buf_free(&content->text);
}

static int load(const struct workspace *workspace, const struct path_entry *entry, enum place place,
		struct content *content, struct error *err)
{
	const struct side *side = &entry->sides[place];
	const uint32_t mode = side_version(side).mode;
	AUTO_FD int fd = -1;

	if (S_ISLNK(mode)) {
		content->mode = S_IFLNK;
		buf_add(&content->text, side->link, strlen(side->link));
	}
	if (!S_ISREG(mode))
		return 0;
	content->mode = S_IFREG | (mode & S_IXUSR ? 0755 : 0644);
	content->is_binary = side->stamp.size > TEXT_MAX;
	if (content->is_binary)
		return 0;
	fd = place == HERE ? beneath_open(workspace->root_fd, entry->path, 0)
			   : store_open_content(&workspace->store, side->digest);
	if (fd < 0)
		return fail_errno(err, "open %s%.150s", place == HERE ? "" : "the saved copy of ",
				  entry->path);
	if (fd_read_all(fd, TEXT_MAX, &content->text, err) < 0)
		return fail_wrap(err, "%.150s", entry->path);
	content->is_binary = strlen((const char *)content->text.data) != content->text.len;
	return 0;
}

/* A name that is not plain is quoted as git does it. */
static char *quote(char side, const char *path)
{
	AUTO_FREE char *safe = text_printable(path, NULL);
	AUTO_BUF struct buf quoted = { 0 };

	if (strcmp(safe, path) == 0 && !strpbrk(path, "\"\\"))
		return xasprintf("%c/%s", side, path);
	buf_printf(&quoted, "\"%c/", side);
	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			buf_printf(&quoted, "\\%03o", *at);
		else
			buf_add(&quoted, at, 1);
	buf_printf(&quoted, "\"");
	return text_of(&quoted);
}

static void print_file(FILE *out, const struct path_entry *entry, const struct content *old,
		       const struct content *new, bool raw)
{
	AUTO_FREE char *a = quote('a', entry->path), *b = quote('b', entry->path);
	const char *from = old->mode ? a : "/dev/null", *to = new->mode ? b : "/dev/null";

	if (!old->mode && !new->mode)
		return;
	fprintf(out, "diff --git %s %s\n", a, b);
	if (!old->mode || !new->mode)
		fprintf(out, "%s file mode %06o\n", new->mode ? "new" : "deleted",
			old->mode | new->mode);
	else if (old->mode != new->mode)
		fprintf(out, "old mode %06o\nnew mode %06o\n", old->mode, new->mode);
	if (old->mode && new->mode &&
	    memcmp(entry->sides[HERE].digest, entry->sides[THERE].digest, DIGEST_LEN) == 0)
		return;
	if (old->is_binary || new->is_binary) {
		fprintf(out, "Binary files %s and %s differ\n", from, to);
	} else if (old->text.len || new->text.len) {
		fprintf(out, "--- %s%s\n+++ %s%s\n", from, strchr(from, ' ') ? "\t" : "", to,
			strchr(to, ' ') ? "\t" : "");
		lines_print_hunks(out, &old->text, &new->text, raw);
	}
}

static int print_entry(FILE *out, const struct workspace *workspace, const struct path_entry *entry,
		       bool raw, struct error *err)
{
	__attribute__((cleanup(content_free))) struct content old = { 0 }, new = { 0 };
	static const struct content nothing;

	if (load(workspace, entry, HERE, &old, err) < 0 ||
	    load(workspace, entry, THERE, &new, err) < 0)
		return -1;
	if ((old.mode & S_IFMT) == (new.mode &S_IFMT)) {
		print_file(out, entry, &old, &new, raw);
	} else {
		print_file(out, entry, &old, &nothing, raw);
		print_file(out, entry, &nothing, &new, raw);
	}
	return 0;
}

int patch_print(FILE *out, const struct workspace *workspace, bool raw, struct error *err)
{
	for (size_t i = 1; i < workspace->manifest.count; i++) {
		const struct path_entry *entry = workspace->manifest.entries[i];

		if (entry->action == ACTION_COPY &&
		    print_entry(out, workspace, entry, raw, err) < 0)
			return -1;
	}
	return 0;
}
