/*
 * layout.c - the archive that a pull makes. Nothing is held back, so no layer is ever in memory.
 * Runs in: fetcher.
 */
#include "layout.h"

#include <archive_entry.h>
#include <string.h>

#include "lib/file.h"

static la_ssize_t on_write(UNUSED struct archive *tar, void *context, const void *bytes, size_t len)
{
	struct layout *layout = context;

	if (layout->fd >= 0 && fd_write(layout->fd, bytes, len) == 0)
		return (la_ssize_t)len;
	layout->is_unread |= layout->fd >= 0;
	return -1;
}

static int fail_tar(struct error *err)
{
	return fail(err, ERR_INTERNAL, "the archive could not be written");
}

int layout_write(struct layout *layout, const void *bytes, size_t len, struct error *err)
{
	return archive_write_data(layout->tar, bytes, len) < 0 ? fail_tar(err) : 0;
}

static int begin(struct layout *layout, const char *path, uint64_t size, struct error *err)
{
	struct archive_entry *entry = archive_entry_new();
	int result;

	archive_entry_copy_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (int64_t)size);
	result = archive_write_header(layout->tar, entry);
	archive_entry_free(entry);
	return result == ARCHIVE_OK ? 0 : fail_tar(err);
}

static int add_text(struct layout *layout, const char *path, const char *text, struct error *err)
{
	return begin(layout, path, strlen(text), err) < 0
		       ? -1
		       : layout_write(layout, text, strlen(text), err);
}

int layout_open(struct layout *layout, int fd, const char *type, const struct descriptor *top,
		struct error *err)
{
	AUTO_JSON json_t *index =
		json_pack("{si s[{ss ss sI}]}", "schemaVersion", 2, "manifests", "mediaType", type,
			  "digest", top->digest, "size", (json_int_t)top->size);
	AUTO_FREE char *text = json_dumps(index, JSON_COMPACT);

	*layout = (struct layout){ .tar = archive_write_new(), .fd = fd };
	/* GNU's format has room for a size over 8 GiB. */
	if (!text || !layout->tar || archive_write_set_format_gnutar(layout->tar) != ARCHIVE_OK ||
	    archive_write_set_bytes_per_block(layout->tar, 0) != ARCHIVE_OK ||
	    archive_write_open(layout->tar, layout, NULL, on_write, NULL) != ARCHIVE_OK)
		return fail(err, ERR_INTERNAL, "a tar could not be started");
	if (add_text(layout, "oci-layout", "{\"imageLayoutVersion\":\"1.0.0\"}", err) < 0)
		return -1;
	return add_text(layout, "index.json", text, err);
}

int layout_begin_blob(struct layout *layout, const struct descriptor *blob, struct error *err)
{
	AUTO_FREE char *path = xasprintf("blobs/sha256/%s", blob->digest + strlen("sha256:"));

	return begin(layout, path, blob->size, err);
}

int layout_add_blob(struct layout *layout, const struct buf *content, struct error *err)
{
	const struct descriptor blob = manifest_describe(content);

	return layout_begin_blob(layout, &blob, err) < 0
		       ? -1
		       : layout_write(layout, content->data, content->len, err);
}

int layout_end(struct layout *layout, struct error *err)
{
	return archive_write_close(layout->tar) == ARCHIVE_OK ? 0 : fail_tar(err);
}

void layout_free(struct layout *layout)
{
	if (!layout->tar)
		return;
	layout->fd = -1; /* or the last blob would be filled with zeros */
	archive_write_close(layout->tar); /* after a failure, freeing alone would leak */
	archive_write_free(layout->tar);
}
