/*
 * members.c - receiving an archive, and finding its files.
 * Runs in: importer. Trusts: no name, size or byte of it.
 */
#include "members.h"

#include <inttypes.h>
#include <string.h>

#include "digest.h"
#include "lib/file.h"
#include "lib/reference.h"
#include "path.h"
#include "progress.h"
#include "spool.h"
#include "tarball.h"

#define BLOBS "blobs/sha256/"
#define HEX_LEN 64
#define LINKS_MAX 8
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct receipt {
	struct members *members;
	struct tarball *tarball;
	SHA256_CTX hash;
	struct spool spool;
};

/* Blobs are named for their digests, and so is the configuration of an old `docker save`. */
static int check_name(const char *path, const struct member *member, struct error *err)
{
	const bool is_blob = path_starts(path, BLOBS);
	const char *hex = is_blob ? path + strlen(BLOBS) : path;
	AUTO_FREE char *claim = xasprintf(DIGEST_PREFIX "%.*s", HEX_LEN, hex);

	if (!reference_is_digest(claim) || strcmp(hex + HEX_LEN, is_blob ? "" : ".json") != 0)
		return 0;
	if (digest_check(member->digest, claim, err) < 0)
		return fail_wrap(err, "a blob of the archive");
	return 0;
}

static int keep(struct receipt *r, const void *bytes, size_t len, struct error *err)
{
	SHA256_Update(&r->hash, bytes, len);
	return spool_add(&r->spool, bytes, len, err);
}

static int fill_hole(struct receipt *r, uint64_t end, struct error *err)
{
	static const uint8_t zeros[4 * KIB];

	if (end > IMPORTER_LEN_MAX)
		return spool_fail_too_large(err);
	for (; r->spool.end < end; progress_work(sizeof(zeros)))
		if (keep(r, zeros, MIN(end - r->spool.end, sizeof(zeros)), err) < 0)
			return -1;
	return 0;
}

static int receive_file(struct receipt *r, const char *path, uint64_t len, struct error *err)
{
	struct member member = { .offset = r->spool.end, .len = len };
	struct buf *list = &r->members->list;
	struct tarball_data data;
	int more;

	if (member.offset + len > IMPORTER_LEN_MAX)
		return spool_fail_too_large(err);
	SHA256_Init(&r->hash);
	while ((more = tarball_read(r->tarball, &data, err)) > 0)
		if (fill_hole(r, member.offset + data.offset, err) < 0 ||
		    keep(r, data.bytes, data.len, err) < 0)
			return -1;
	if (more < 0 || fill_hole(r, member.offset + len, err) < 0)
		return -1;
	digest_finish(&r->hash, member.digest);
	json_object_set_new_nocheck(r->members->paths, path, json_integer((json_int_t)list->len));
	buf_add(list, &member, sizeof(member));
	return check_name(path, &member, err);
}

/* `docker save` stores a layer that an image has twice as a link. */
static int note_link(struct receipt *r, const char *path, int dir_len, const char *target,
		     struct error *err)
{
	AUTO_FREE char *joined = xasprintf("%.*s%s", *target == '/' ? 0 : dir_len, path, target);
	char clean[PATH_MAX];

	if (path_clean(joined, clean, err) < 0)
		return fail_wrap(err, "the archive's link \"%.100s\"", path);
	json_object_set_new_nocheck(r->members->paths, path, json_string_nocheck(clean));
	return 0;
}

static int receive(struct receipt *r, struct archive_entry *entry, struct error *err)
{
	const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
	char path[PATH_MAX];

	if (path_clean(archive_entry_pathname(entry), path, err) < 0)
		return fail_wrap(err, "the archive's \"%.100s\"", archive_entry_pathname(entry));
	if (hard)
		return note_link(r, path, 0, hard, err);
	if (soft)
		return note_link(r, path, (int)(path_last(path) - path), soft, err);
	if (archive_entry_filetype(entry) != AE_IFREG)
		return 0;
	return receive_file(r, path, (uint64_t)archive_entry_size(entry), err);
}

int members_receive(struct members *members, int input, struct error *err)
{
	AUTO_TARBALL struct tarball *tarball = tarball_open_stream(input, err);
	AUTO_FREE struct receipt *r = xcalloc(1, sizeof(*r));
	struct archive_entry *entry;
	int more = -1;

	members->paths = json_object();
	r->members = members;
	r->tarball = tarball;
	r->spool.fd = members->fd;
	for (size_t count = 0; tarball && (more = tarball_next(tarball, &entry, err)) > 0;) {
		if (++count > MEMBERS_MAX)
			return fail(
				err, ERR_INVALID,
				"the archive is over the limit of %d members: is it an image's?",
				MEMBERS_MAX);
		if (receive(r, entry, err) < 0)
			return -1;
	}
	return more < 0 ? -1 : spool_flush(&r->spool, err);
}

void members_free(struct members *members)
{
	json_decref(members->paths);
	buf_free(&members->list);
}

const struct member *members_find(const struct members *members, const char *path,
				  struct error *err)
{
	char clean[PATH_MAX];
	const json_t *place;

	if (path_clean(path, clean, err) < 0) {
		error_wrap(err, "\"%.100s\"", path);
		return NULL;
	}
	place = json_object_get(members->paths, clean);
	for (int links = 0; json_is_string(place) && links < LINKS_MAX; links++)
		place = json_object_get(members->paths, json_string_value(place));
	if (json_is_integer(place))
		return (const void *)(members->list.data + json_integer_value(place));
	error_set(err, ERR_INVALID, "the archive lacks \"%.100s\"", clean);
	return NULL;
}

static int check_blob(const struct member *member, const char *digest, const json_t *size,
		      struct error *err)
{
	if (digest_check(member->digest, digest, err) < 0)
		return -1;
	if (!json_is_integer(size) || (uint64_t)json_integer_value(size) != member->len)
		return fail(err, ERR_INVALID, "wrong size: %s has %" PRIu64 " bytes, not %lld",
			    digest, member->len, json_integer_value(size));
	return 0;
}

const struct member *members_find_blob(const struct members *members, const json_t *descriptor,
				       struct error *err)
{
	const char *digest = json_string_value(json_object_get(descriptor, "digest"));
	char path[sizeof(BLOBS) + HEX_LEN];
	const struct member *member;

	if (!digest || !reference_is_digest(digest)) {
		error_set(err, ERR_INVALID, "\"%.80s\" is not a SHA-256 digest", digest ?: "");
		return NULL;
	}
	snprintf(path, sizeof(path), BLOBS "%s", digest + strlen(DIGEST_PREFIX));
	member = members_find(members, path, err);
	if (member && check_blob(member, digest, json_object_get(descriptor, "size"), err) < 0)
		return NULL;
	return member;
}

json_t *members_read_json(const struct members *members, const struct member *member,
			  const char *what, struct error *err)
{
	AUTO_FREE char *text = NULL;
	json_error_t fault;
	size_t skipped;
	json_t *json;

	if (member->len > MEMBERS_JSON_MAX) {
		error_set(err, ERR_INVALID, "%s is over the limit of %lu MiB", what,
			  MEMBERS_JSON_MAX / MIB);
		return NULL;
	}
	text = xcalloc(1, member->len + 1);
	if (fd_read_at(members->fd, text, member->len, member->offset) < 0) {
		spool_fail(err);
		return NULL;
	}
	skipped = path_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	json = json_loadb(text + skipped, member->len - skipped, JSON_ALLOW_NUL, &fault);
	if (!json)
		error_set(err, ERR_INVALID, "%s is not JSON: %s", what, fault.text);
	return json;
}
