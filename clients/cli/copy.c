/*
 * copy.c - the command cp. A tree is copied from a queue of pairs of paths, not by recursion.
 * Runs in: redoubt. Trusts: no name that a guest lists. Each must be one path component, and no
 * link is ever made, so a download cannot write outside its destination.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "command.h"
#include "files.h"
#include "partial.h"
#include "progress.h"
#include "text.h"

struct copy {
	struct client *client;
	struct sandbox sandbox;
	bool recursive;
	struct buf queue; /* of "from\0to\0" */
	int status;
};

/* `named` is true for the path on the command line, which may be a link or a device. */
typedef int copy_fn(struct copy *copy, const char *from, const char *to, bool named,
		    struct error *err);

/* Gives the PATH of ID:PATH, or NULL. As with scp, ./ before a local name hides its colon. */
static const char *guest_path(const char *word)
{
	size_t len = strcspn(word, ":/");

	return len && word[len] == ':' ? word + len + 1 : NULL;
}

static bool is_component(const char *name)
{
	return *name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* Where `from` goes when it is copied into `directory`. As with cp, DIR/. is what DIR holds. */
static char *path_within(const char *directory, const char *from)
{
	AUTO_FREE char *path = xstrdup(from);
	const char *name;

	for (size_t len = strlen(path); len && path[len - 1] == '/'; len--)
		path[len - 1] = '\0';
	name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
	if (!is_component(name))
		return xstrdup(directory);
	return xasprintf("%s%s%s", directory, *directory ? "/" : "", name);
}

static void enqueue(struct copy *copy, const char *from, const char *to, const char *name)
{
	buf_printf(&copy->queue, "%s%s%s%c%s%s%s%c", from, *from ? "/" : "", name, '\0', to,
		   *to ? "/" : "", name, '\0');
}

static char *dequeue(struct copy *copy)
{
	char *path = xstrdup((const char *)copy->queue.data);

	buf_consume(&copy->queue, strlen(path) + 1);
	return path;
}

static int skip(struct copy *copy, const char *path)
{
	text_report("%s: skipped: not a regular file or a directory", path);
	copy->status = EXIT_FAILURE;
	return 0;
}

static int check_recursive(const struct copy *copy, struct error *err)
{
	return copy->recursive ? 0 : fail(err, ERR_INVALID, "it is a directory; -r copies those");
}

static int upload_directory(struct copy *copy, const char *from, const char *to, struct error *err)
{
	struct dirent **entries;
	int count;

	if (check_recursive(copy, err) < 0 ||
	    files_make_directory(copy->client, &copy->sandbox, to, err) < 0)
		return -1;
	count = scandir(from, &entries, NULL, alphasort);
	if (count < 0)
		return fail_errno(err, "list");
	for (int i = 0; i < count; i++) {
		if (is_component(entries[i]->d_name))
			enqueue(copy, from, to, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

static int upload(struct copy *copy, const char *from, const char *to, bool named,
		  struct error *err)
{
	AUTO_FD int fd = -1;
	struct stat info;

	if (named && strcmp(from, "-") == 0)
		return files_upload(copy->client, &copy->sandbox, to, STDIN_FILENO, err);
	if ((named ? stat : lstat)(from, &info) < 0)
		return fail(err, ERR_INVALID, "%s", strerror(errno));
	if (S_ISDIR(info.st_mode))
		return upload_directory(copy, from, to, err);
	if (!named && !S_ISREG(info.st_mode))
		return skip(copy, from);
	fd = open(from, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(err, "open");
	if (files_upload(copy->client, &copy->sandbox, to, fd, err) < 0)
		return -1;
	if (S_ISREG(info.st_mode) && (info.st_mode & S_IXUSR))
		return files_make_executable(copy->client, &copy->sandbox, to, err);
	return 0;
}

static int download_directory(struct copy *copy, const char *from, const char *to, bool named,
			      struct error *err)
{
	AUTO_JSON json_t *entries = NULL;
	struct stat info;

	if (check_recursive(copy, err) < 0)
		return -1;
	if (mkdir(to, 0777) < 0 &&
	    (errno != EEXIST || (named ? stat : lstat)(to, &info) < 0 || !S_ISDIR(info.st_mode)))
		return fail_errno(err, "make the directory %s", to);
	entries = files_list(copy->client, &copy->sandbox, from, err);
	if (!entries)
		return -1;
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *name = member_text(json_array_get(entries, i), "name");

		if (!is_component(name))
			return fail(err, ERR_INVALID, "the sandbox lists the name \"%.60s\"", name);
		enqueue(copy, from, to, name);
	}
	return 0;
}

/* `to` is replaced only once all has come, so a broken transfer leaves no short file. */
static int download_file(struct copy *copy, const char *from, const char *to, mode_t mode,
			 struct error *err)
{
	const int fd = partial_open(to, err);
	mode_t mask = umask(0);
	int result;

	umask(mask);
	if (fd < 0)
		return -1;
	result = files_download(copy->client, &copy->sandbox, from, fd, err);
	if (result == 0 && fchmod(fd, mode & ~mask) < 0)
		result = fail_errno(err, "write %s", to);
	return partial_close(fd, result, to, err);
}

static int download_into(struct copy *copy, const char *from, const char *device, struct error *err)
{
	AUTO_FD int fd = open(device, O_WRONLY | O_TRUNC | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "open %s", device);
	return files_download(copy->client, &copy->sandbox, from, fd, err);
}

static int download(struct copy *copy, const char *from, const char *to, bool named,
		    struct error *err)
{
	AUTO_FREE char *file = named ? partial_resolve(to) : xstrdup(to);
	AUTO_JSON json_t *entry = NULL;
	mode_t mode;

	if (named && strcmp(to, "-") == 0)
		return files_download(copy->client, &copy->sandbox, from, STDOUT_FILENO, err);
	entry = files_stat(copy->client, &copy->sandbox, from, err);
	if (!entry)
		return -1;
	if (!named && (files_is_link(entry) || !strchr("-d", *member_text(entry, "permissions"))))
		return skip(copy, from);
	if (files_is_directory(entry))
		return download_directory(copy, from, to, named, err);
	if (!file)
		return download_into(copy, from, to, err);
	mode = (mode_t)json_integer_value(json_object_get(entry, "mode")) & 0777;
	return download_file(copy, from, file, mode, err);
}

static int walk(struct copy *copy, copy_fn *step, const char *from, const char *to,
		struct error *err)
{
	if (step(copy, from, to, true, err) < 0)
		return fail_wrap(err, "%.80s", from);
	while (copy->queue.len) {
		AUTO_FREE char *source = dequeue(copy);
		AUTO_FREE char *destination = dequeue(copy);

		if (step(copy, source, destination, false, err) < 0)
			return fail_wrap(err, "%.80s", source);
	}
	return copy->status;
}

static int copy_in(struct copy *copy, const char *from, const char *to, struct error *err)
{
	AUTO_JSON json_t *entry = files_stat(copy->client, &copy->sandbox, to, err);
	bool into = files_is_directory(entry) || (*to && to[strlen(to) - 1] == '/');
	AUTO_FREE char *destination = into ? path_within(to, from) : xstrdup(to);

	if (!entry && err->kind != ERR_NOT_FOUND)
		return -1;
	if (into && strcmp(from, "-") == 0)
		return fail(err, ERR_INVALID,
			    "standard input needs a file's name, not a directory");
	return walk(copy, upload, from, destination, err);
}

static int copy_out(struct copy *copy, const char *from, const char *to, struct error *err)
{
	struct stat info;
	bool into = strcmp(to, "-") != 0 && stat(to, &info) == 0 && S_ISDIR(info.st_mode);
	AUTO_FREE char *destination = into ? path_within(to, from) : xstrdup(to);

	return walk(copy, download, from, destination, err);
}

static int command_cp(struct client *client, const struct arguments *args, struct error *err)
{
	const char *from = args->words[0], *to = args->words[1];
	const char *remote = guest_path(to) ? to : from;
	AUTO_FREE char *id = xmemdup(remote, strcspn(remote, ":"));
	struct copy copy = { .client = client, .recursive = arguments_get(args, &opt_recursive) };
	int status;

	if (!guest_path(from) == !guest_path(to))
		return fail(err, ERR_INVALID, "exactly one of FROM and TO must be ID:PATH");
	if (sandbox_open(client, id, &copy.sandbox, err) < 0)
		return -1;
	copy.sandbox.user = arguments_get(args, &opt_user);
	if (strcmp(to, "-") != 0 && strcmp(from, "-") != 0)
		progress_begin("copying", 0, PROGRESS_BYTES);
	status = remote == to ? copy_in(&copy, from, guest_path(to), err)
			      : copy_out(&copy, guest_path(from), to, err);
	progress_end();
	buf_free(&copy.queue);
	return status;
}

const struct command copy_commands[] = {
	{ "cp",
	  "FROM TO",
	  "copy to or from ID:PATH; - is standard input or output",
	  command_cp,
	  { 2, 2, FLAGS(&opt_user, &opt_recursive), false },
	  "redoubt cp data.csv $id:/tmp/\n"
	  "redoubt cp -r $id:results .",
	  COMMAND_SILENT },
	{ NULL },
};
