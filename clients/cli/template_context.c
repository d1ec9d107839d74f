/*
 * template_context.c - finds a COPY's files as Docker does, and lays them out in the tar as they
 * are to be in the destination.
 * Runs in: redoubt. Trusts: no Dockerfile or link to stay inside the folder.
 */
#include "template_context.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "client.h"
#include "lib/file.h"
#include "progress.h"
#include "text.h"

#define CHUNK (64 * KIB)
#define WILDCARDS "*?["

/* Relative to the folder, whose own is "". */
struct paths {
	char **items;
	size_t count;
};

struct packer {
	const struct template_context *context;
	struct archive *tar;
	EVP_MD_CTX *hash;
	bool is_add;
	int matched;
	char *file_name; /* of the last match, unless that was a directory */
};

static void push(struct paths *paths, char *path)
{
	paths->items = xreallocarray(paths->items, paths->count + 1, sizeof(char *));
	paths->items[paths->count++] = path;
}

static void paths_free(struct paths *paths)
{
	while (paths->count)
		free(paths->items[--paths->count]);
	free(paths->items);
}

#define AUTO_PATHS __attribute__((cleanup(paths_free)))

static char *join(const char *directory, const char *name)
{
	return xasprintf("%s%s%s", directory, *directory && *name ? "/" : "", name);
}

int template_context_open(struct template_context *context, const char *folder,
			  const char *dockerfile, struct error *err)
{
	AUTO_FREE char *own = dockerfile ? xasprintf("%s.dockerignore", dockerfile) : NULL;
	AUTO_FREE char *shared = NULL;

	*context = (struct template_context){ .ignore.dialect = IGNORE_DOCKER };
	if (!folder)
		return 0;
	context->root = realpath(folder, NULL);
	if (!context->root)
		return fail_errno(err, "open %.150s", folder);
	shared = join(folder, ".dockerignore");
	return ignore_add_file(&context->ignore, "", AT_FDCWD,
			       own && access(own, F_OK) == 0 ? own : shared, err);
}

void template_context_close(struct template_context *context)
{
	free(context->root);
	ignore_free(&context->ignore);
}

static int backwards(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*b)->d_name, (*a)->d_name);
}

/* Pushes the matching entries, last first, so that they are popped in order. */
static int push_children(const struct template_context *context, const char *path,
			 const char *pattern, struct paths *out)
{
	AUTO_FREE char *full = join(context->root, path);
	struct dirent **entries = NULL;
	const int count = scandir(full, &entries, NULL, backwards);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    fnmatch(pattern, name, 0) == 0)
			push(out, join(path, name));
		free(entries[i]);
	}
	free(entries);
	return count;
}

/* Gives the names of a source, with no "." or "..". */
static int split_source(const char *source, struct paths *names, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(source);

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		const bool goes_up = strcmp(name, "..") == 0;

		if (goes_up && !names->count)
			return fail(err, ERR_INVALID, "%.100s is outside the build's folder",
				    source);
		if (goes_up)
			free(names->items[--names->count]);
		else if (*name && strcmp(name, ".") != 0)
			push(names, xstrdup(name));
	}
	return 0;
}

static int find_matches(const struct template_context *context, const char *source,
			struct paths *found, struct error *err)
{
	AUTO_PATHS struct paths names = { 0 };

	if (split_source(source, &names, err) < 0)
		return -1;
	push(found, xstrdup(""));
	for (size_t i = 0; i < names.count; i++) {
		AUTO_PATHS struct paths parents = *found;

		*found = (struct paths){ 0 };
		for (size_t j = 0; j < parents.count; j++) {
			if (!strpbrk(source, WILDCARDS))
				push(found, join(parents.items[j], names.items[i]));
			else if (push_children(context, parents.items[j], names.items[i], found) <
					 0 &&
				 errno != ENOTDIR && errno != ENOENT)
				return fail_errno(err, "read %.150s/", parents.items[j]);
		}
	}
	return 0;
}

static int fail_tar(struct packer *packer, struct error *err)
{
	return fail(err, ERR_INTERNAL, "write a temporary file (TMPDIR chooses where): %.120s",
		    archive_error_string(packer->tar));
}

static int add_header(struct packer *packer, const char *name, const struct stat *info,
		      const char *target, struct error *err)
{
	const long long size = S_ISREG(info->st_mode) ? info->st_size : 0;
	AUTO_FREE char *facts = xasprintf("%o %lld %zu %s%s", info->st_mode, size, strlen(name),
					  name, target ? target : "");
	struct archive_entry *entry = archive_entry_new();
	int result;

	archive_entry_copy_pathname(entry, name);
	archive_entry_copy_symlink(entry, target);
	archive_entry_set_mode(entry, info->st_mode);
	archive_entry_set_size(entry, size);
	archive_entry_set_mtime(entry, MAX(info->st_mtime, 0), 0);
	result = archive_write_header(packer->tar, entry);
	archive_entry_free(entry);
	EVP_DigestUpdate(packer->hash, facts, strlen(facts) + 1);
	return result < ARCHIVE_WARN ? fail_tar(packer, err) : 0;
}

static int add_bytes(struct packer *packer, const void *bytes, size_t len, struct error *err)
{
	EVP_DigestUpdate(packer->hash, bytes, len);
	progress_add(len);
	return len && archive_write_data(packer->tar, bytes, len) < 0 ? fail_tar(packer, err) : 0;
}

static int add_content(struct packer *packer, const char *full, uint64_t size, struct error *err)
{
	AUTO_FD int fd = open(full, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	AUTO_FREE char *bytes = xcalloc(CHUNK, 1);

	if (fd < 0)
		return fail_errno(err, "open %.150s", full);
	for (uint64_t at = 0; at < size; at += CHUNK) {
		if (fd_read_at(fd, bytes, MIN(CHUNK, size - at), at) < 0)
			return fail_errno(err, "read %.150s", full);
		if (add_bytes(packer, bytes, MIN(CHUNK, size - at), err) < 0)
			return -1;
	}
	return 0;
}

/* Sockets and devices mean nothing on another machine. */
static int add_entry(struct packer *packer, const char *full, const char *name,
		     const struct stat *info, struct error *err)
{
	char target[PATH_MAX] = "";

	if (S_ISSOCK(info->st_mode) || S_ISCHR(info->st_mode) || S_ISBLK(info->st_mode))
		return 0;
	if (S_ISLNK(info->st_mode) && readlink(full, target, sizeof(target) - 1) < 0)
		return fail_errno(err, "read %.150s", full);
	if (add_header(packer, name, info, *target ? target : NULL, err) < 0)
		return -1;
	return S_ISREG(info->st_mode) ? add_content(packer, full, (uint64_t)info->st_size, err) : 0;
}

static bool is_ignored(const struct packer *packer, const char *path, const struct stat *info)
{
	return *path && ignore_matches(&packer->context->ignore, path, S_ISDIR(info->st_mode));
}

/* An exception may bring back something inside an ignored directory. */
static bool is_entered(const struct packer *packer, const char *path, const struct stat *info)
{
	return S_ISDIR(info->st_mode) &&
	       (!is_ignored(packer, path, info) || ignore_has_exceptions(&packer->context->ignore));
}

/* What is in a directory is copied, and not the directory itself. Links in it stay links. */
static int add_directory(struct packer *packer, const char *top, struct error *err)
{
	AUTO_PATHS struct paths pending = { 0 };

	if (push_children(packer->context, top, "*", &pending) < 0)
		return fail_errno(err, "read %.150s/", top);
	while (pending.count) {
		AUTO_FREE char *path = pending.items[--pending.count];
		AUTO_FREE char *full = join(packer->context->root, path);
		struct stat info;

		if (lstat(full, &info) < 0)
			return fail_errno(err, "read %.150s", path);
		if (!is_ignored(packer, path, &info) &&
		    add_entry(packer, full, path + strlen(top) + !!*top, &info, err) < 0)
			return -1;
		if (is_entered(packer, path, &info) &&
		    push_children(packer->context, path, "*", &pending) < 0 &&
		    !is_ignored(packer, path, &info))
			return fail_errno(err, "read %.150s/", path);
	}
	return 0;
}

/* Docker's ADD unpacks a tar, which may be under gzip, bzip2, xz or zstd. */
static bool may_be_archive(const char *full)
{
	static const char *const marks[] = { "\x1f\x8b", "BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd" };
	AUTO_FD int fd = open(full, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char head[512] = "";

	if (fd < 0 || read(fd, head, sizeof(head)) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (memcmp(head, marks[i], strlen(marks[i])) == 0)
			return true;
	return memcmp(head + 257, "ustar", 5) == 0;
}

static void count_match(struct packer *packer, const char *file_name)
{
	packer->matched++;
	free(packer->file_name);
	packer->file_name = file_name ? xstrdup(file_name) : NULL;
}

/* A link that is itself a source is followed, but only within the folder. */
static int add_match(struct packer *packer, const char *path, bool is_required, struct error *err)
{
	const char *root = packer->context->root, *slash = strrchr(path, '/'), *inside;
	const size_t len = strcmp(root, "/") == 0 ? 0 : strlen(root);
	AUTO_FREE char *full = join(root, path);
	AUTO_FREE char *real = NULL;
	struct stat info = { 0 };

	if (!is_required && lstat(full, &info) == 0 && !S_ISDIR(info.st_mode) &&
	    is_ignored(packer, path, &info))
		return 0;
	real = realpath(full, NULL);
	if (!real || stat(real, &info) < 0)
		return fail_errno(err, "%.150s", path);
	if (strncmp(real, root, len) != 0 || (real[len] && real[len] != '/'))
		return fail(err, ERR_INVALID, "%.100s is a link that leaves the build's folder",
			    path);
	inside = real + len + !!real[len];
	if ((is_ignored(packer, path, &info) || is_ignored(packer, inside, &info)) &&
	    !is_entered(packer, inside, &info))
		return is_required ? fail(err, ERR_INVALID, ".dockerignore leaves out %.100s", path)
				   : 0;
	count_match(packer, S_ISDIR(info.st_mode) ? NULL : slash ? slash + 1 : path);
	if (S_ISDIR(info.st_mode))
		return add_directory(packer, inside, err);
	if (packer->is_add && may_be_archive(real))
		return fail(
			err, ERR_UNSUPPORTED,
			"ADD of an archive is not supported: COPY %.80s, and unpack it in a RUN",
			path);
	return add_entry(packer, real, packer->file_name, &info, err);
}

static int add_source(struct packer *packer, const char *source, struct error *err)
{
	AUTO_PATHS struct paths found = { 0 };

	if (!packer->context->root)
		return fail(err, ERR_INVALID, "this build has no folder to copy %.100s from",
			    source);
	if (find_matches(packer->context, source, &found, err) < 0)
		return -1;
	for (size_t i = found.count; i-- > 0;)
		if (add_match(packer, found.items[i], !strpbrk(source, WILDCARDS), err) < 0)
			return -1;
	return 0;
}

static int add_all(struct packer *packer, json_t *step, struct error *err)
{
	const json_t *sources = json_object_get(step, "sources");
	const char *name;
	json_t *text;

	for (size_t i = 0; i < json_array_size(sources); i++)
		if (add_source(packer, json_string_value(json_array_get(sources, i)), err) < 0)
			return -1;
	json_object_foreach(json_object_get(step, "documents"), name, text) {
		const struct stat info = { .st_mode = S_IFREG | 0644,
					   .st_size = (off_t)json_string_length(text),
					   .st_mtime = time(NULL) };

		count_match(packer, name);
		if (add_header(packer, name, &info, NULL, err) < 0 ||
		    add_bytes(packer, json_string_value(text), json_string_length(text), err) < 0)
			return -1;
	}
	return archive_write_close(packer->tar) < ARCHIVE_WARN ? fail_tar(packer, err) : 0;
}

static void complete_step(struct packer *packer, json_t *step)
{
	json_t *args = json_object_get(step, "args");
	const char *to = json_string_value(json_array_get(args, 1));
	json_t *name = packer->matched == 1 ? json_string(packer->file_name) : NULL;
	AUTO_BUF struct buf hex = { 0 };
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned len = 0;

	EVP_DigestFinal_ex(packer->hash, digest, &len);
	for (unsigned i = 0; i < len; i++)
		buf_printf(&hex, "%02x", digest[i]);
	json_object_set_new(step, "filesHash", json_stringn((const char *)hex.data, hex.len));
	if (name)
		json_array_set_new(args, 0, name);
	else if (to[strlen(to) - 1] != '/')
		json_array_set_new(args, 1, json_sprintf("%s/", to));
}

int template_context_pack(const struct template_context *context, json_t *step, int fd,
			  struct error *err)
{
	struct packer packer = { .context = context,
				 .tar = archive_write_new(),
				 .hash = EVP_MD_CTX_new(),
				 .is_add = json_is_true(json_object_get(step, "isAdd")) };
	int result;

	/* GNU's format keeps a name's bytes, whatever they are. */
	if (!packer.tar || !EVP_DigestInit_ex(packer.hash, EVP_sha256(), NULL) ||
	    archive_write_set_format_gnutar(packer.tar) != ARCHIVE_OK ||
	    archive_write_open_fd(packer.tar, fd) != ARCHIVE_OK)
		result = fail(err, ERR_INTERNAL, "a tar could not be started");
	else
		result = add_all(&packer, step, err);
	if (result == 0)
		complete_step(&packer, step);
	archive_write_free(packer.tar);
	EVP_MD_CTX_free(packer.hash);
	free(packer.file_name);
	return result < 0 ? -1 : packer.matched;
}
