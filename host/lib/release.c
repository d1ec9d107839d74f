/*
 * release.c - reading and comparing manifests.
 */
#include "lib/release.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "lib/conf.h"
#include "lib/file.h"

#define FORMAT 1
#define PART_LEN_MAX (4 * GIB)

struct manifest {
	struct release release; /* first, so that its members' offsets hold here too */
	char parts[RELEASE_PARTS][96];
};

#define PART_FIELD(part, text)                                                        \
	[part] = { text, CONF_TEXT, .offset = offsetof(struct manifest, parts[part]), \
		   .size = sizeof(((struct manifest *)0)->parts[0]) }

static const struct conf_field fields[] = {
	PART_FIELD(PART_ROOT, "root"),
	PART_FIELD(PART_BOOT, "boot"),
	PART_FIELD(PART_LOADER, "loader"),
	PART_FIELD(PART_BASE, "base"),
	PART_FIELD(PART_INTERPRETER, "interpreter"),
	{ CONF_FIELD(struct release, format, CONF_NUMBER), .max = UINT32_MAX },
	{ CONF_FIELD(struct release, version, CONF_TEXT) },
	{ CONF_FIELD(struct release, built, CONF_NUMBER), .max = UINT32_MAX },
	{ CONF_FIELD(struct release, kernel, CONF_TEXT) },
	{ CONF_FIELD(struct release, data_format, CONF_NUMBER), .max = UINT32_MAX },
	{ CONF_FIELD(struct release, templates, CONF_TEXT) },
	{ CONF_FIELD(struct release, measurement, CONF_TEXT) },
};

const char *release_part_name(enum release_part part)
{
	return fields[part].name;
}

static bool is_sha256(const char *text)
{
	return strspn(text, "0123456789abcdef") == SHA256_HEX_SIZE - 1 &&
	       !text[SHA256_HEX_SIZE - 1];
}

static int read_parts(struct manifest *manifest, struct error *err)
{
	struct release *release = &manifest->release;

	for (enum release_part i = 0; i < RELEASE_PARTS; i++) {
		char *rest;

		release->parts[i].offset = release->body_len;
		release->parts[i].len = strtoull(manifest->parts[i], &rest, 10);
		if (!isdigit((unsigned char)*manifest->parts[i]) ||
		    release->parts[i].len > PART_LEN_MAX || *rest != ' ' || !is_sha256(rest + 1))
			return fail(err, ERR_INVALID, "its manifest does not describe its part %s",
				    release_part_name(i));
		TEXT_COPY(release->parts[i].sha256, rest + 1);
		release->body_len += release->parts[i].len;
	}
	return 0;
}

int release_parse(const char text[RELEASE_MANIFEST_LEN], struct release *release, struct error *err)
{
	struct manifest manifest = { 0 };
	int result;

	if (memcmp(text, RELEASE_MAGIC, strlen(RELEASE_MAGIC)) != 0)
		return fail(err, ERR_INVALID, "it is not an update of Redoubt");
	result = conf_parse(text, RELEASE_MANIFEST_LEN, fields, ARRAY_LEN(fields), &manifest, err);
	if (manifest.release.format > FORMAT) /* it comes first, before any name that is new */
		return fail(
			err, ERR_INCOMPATIBLE,
			"its format is %u, and this system reads %d: take an earlier update first",
			manifest.release.format, FORMAT);
	if (result < 0)
		return fail_wrap(err, "its manifest");
	if (read_parts(&manifest, err) < 0)
		return -1;
	*release = manifest.release;
	if (!release->format || !*release->version || !is_sha256(release->measurement))
		return fail(err, ERR_INVALID, "its manifest is incomplete");
	return 0;
}

int release_read(const char *path, struct release *release, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[RELEASE_MANIFEST_LEN];

	if (fd < 0 && errno == ENOENT)
		return fail(err, ERR_NOT_FOUND, "there is no file %s", path);
	if (fd < 0 || fd_read_at(fd, text, sizeof(text), 0) < 0)
		return fail_errno(err, "read %s", path);
	return release_parse(text, release, err);
}

bool release_is_older(const struct release *release, const struct release *than)
{
	const int order = strverscmp(release->version, than->version);

	return order ? order < 0 : release->built < than->built;
}
