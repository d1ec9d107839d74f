/*
 * pull.c - from a reference to a manifest, and then its layers in order.
 * Runs in: fetcher. Trusts: a source for what a tag means, and for nothing else. Documents are
 * checked against their digests here, and layers by `importer`.
 */
#include "pull.h"

#include <string.h>

#include "layout.h"
#include "link.h"
#include "source.h"

#define MANIFESTS_MAX 4 /* indexes within indexes, and the image's own */

struct pull {
	const struct reference *reference;
	struct source sources[REGISTRY_SOURCES_MAX];
	size_t source_count, current; /* a source that has failed is not asked again */

	struct buf manifests[MANIFESTS_MAX], config;
	size_t manifest_count;
	const char *top_type;
	struct manifest image;
	struct layout layout;
	struct sink sink; /* of `layer` */
	const struct descriptor *layer;
	struct pull_progress progress;
};

static const char *host_of(const struct pull *pull)
{
	return pull->sources[pull->current].web.entry->host;
}

static int verify(const struct buf *text, const char *digest, struct error *err)
{
	const struct descriptor got = manifest_describe(text);

	if (*digest && strcmp(got.digest, digest) != 0)
		return fail(err, ERR_INVALID, "what it sent for %.19s has another digest, %.19s",
			    digest, got.digest);
	return 0;
}

static int read_manifests(struct pull *pull, struct error *err)
{
	struct descriptor wanted = { .size = DOCUMENT_MAX };

	TEXT_COPY(wanted.digest, pull->reference->digest);
	for (pull->manifest_count = 0; pull->manifest_count < MANIFESTS_MAX;
	     wanted = pull->image.next) {
		struct buf *text = &pull->manifests[pull->manifest_count++];

		if (source_manifest(&pull->sources[pull->current],
				    *wanted.digest ? wanted.digest : pull->reference->tag,
				    wanted.size, text, err) < 0 ||
		    verify(text, wanted.digest, err) < 0 ||
		    manifest_read(text, &pull->image, err) < 0)
			return -1;
		if (pull->manifest_count == 1)
			pull->top_type = pull->image.type;
		if (!pull->image.is_index)
			return 0;
	}
	return fail(err, ERR_INVALID, "its indexes are nested more than %d deep",
		    MANIFESTS_MAX - 1);
}

static int resolve(struct pull *pull, struct error *err)
{
	const struct descriptor *config = &pull->image.next;

	link_log("Asking %s for %s", host_of(pull), reference_format(pull->reference).text);
	if (read_manifests(pull, err) < 0)
		return -1;
	if (source_small_blob(&pull->sources[pull->current], config->digest, config->size,
			      &pull->config, err) < 0 ||
	    verify(&pull->config, config->digest, err) < 0)
		return fail_wrap(err, "the configuration");
	return manifest_check_config(&pull->config, err);
}

/* After a failure. Gives false if there is no other source, and the failure is the pull's. */
static bool move_on(struct pull *pull, struct error *err)
{
	const bool is_last = pull->current + 1 == pull->source_count;

	if (pull->layout.is_unread)
		return false;
	if (!is_last)
		link_log("Giving up on %s: %s", host_of(pull), err->text);
	else if (strcmp(host_of(pull), pull->reference->registry) != 0)
		error_wrap(err, "mirror %.60s", host_of(pull));
	pull->current += !is_last;
	return !is_last;
}

static int take(struct sink *sink, const void *bytes, size_t len, struct error *err)
{
	struct pull *pull = CONTAINER_OF(sink, struct pull, sink);

	if (len > pull->layer->size - sink->taken)
		return fail(err, ERR_INVALID, "it is longer than the %lu bytes of its manifest",
			    pull->layer->size);
	if (layout_write(&pull->layout, bytes, len, err) < 0)
		return -1;
	pull->progress.done += len;
	link_progress(pull->progress);
	return 0;
}

static bool is_repeated(const struct manifest *image, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (strcmp(image->layers[i].digest, image->layers[index].digest) == 0)
			return true;
	return false;
}

static int download(struct pull *pull, const struct descriptor *layer, struct error *err)
{
	struct sink *sink = &pull->sink;

	if (sink->taken < layer->size &&
	    source_blob(&pull->sources[pull->current], layer->digest, sink, err) < 0)
		return -1;
	if (sink->taken < layer->size)
		return fail(err, ERR_INVALID, "it has %lu bytes, not the %lu of its manifest",
			    sink->taken, layer->size);
	return 0;
}

static int send_layer(struct pull *pull, size_t index, struct error *err)
{
	const struct descriptor *layer = &pull->image.layers[index];

	pull->layer = layer;
	pull->sink = (struct sink){ take, .size = layer->size };
	link_log("Downloading layer %zu of %zu, %.19s, %.1f MiB", index + 1,
		 pull->image.layer_count, layer->digest, (double)layer->size / (double)MIB);
	if (layout_begin_blob(&pull->layout, layer, err) < 0)
		return -1;
	while (download(pull, layer, err) < 0) {
		error_wrap(err, "layer %zu", index + 1);
		if (!move_on(pull, err))
			return -1;
	}
	return 0;
}

/* The stream is left open: if it ended first, the importer's failure would hide ours. */
static int send_image(struct pull *pull, struct error *err)
{
	const struct descriptor top = manifest_describe(&pull->manifests[0]);
	const struct descriptor own = manifest_describe(&pull->manifests[pull->manifest_count - 1]);
	int stream;

	link_log("Its digest is %s", top.digest);
	stream = link_found(pull->image.next.digest, top.digest, own.digest, err);
	if (stream < 0 || layout_open(&pull->layout, stream, pull->top_type, &top, err) < 0)
		return -1;
	for (size_t i = 0; i < pull->manifest_count; i++)
		if (layout_add_blob(&pull->layout, &pull->manifests[i], err) < 0)
			return -1;
	if (layout_add_blob(&pull->layout, &pull->config, err) < 0)
		return -1;
	for (size_t i = 0; i < pull->image.layer_count; i++)
		pull->progress.total +=
			is_repeated(&pull->image, i) ? 0 : pull->image.layers[i].size;
	for (size_t i = 0; i < pull->image.layer_count; i++)
		if (!is_repeated(&pull->image, i) && send_layer(pull, i, err) < 0)
			return -1;
	return layout_end(&pull->layout, err);
}

static int find_and_send(struct pull *pull, struct error *err)
{
	while (resolve(pull, err) < 0)
		if (!move_on(pull, err))
			return -1;
	return send_image(pull, err) < 0 && !pull->layout.is_unread ? -1 : 0;
}

int pull_run(const struct reference *reference, const struct registry_source *sources, size_t count,
	     struct error *err)
{
	AUTO_FREE struct pull *pull = xcalloc(1, sizeof(*pull));
	int result;

	pull->reference = reference;
	pull->source_count = count;
	for (size_t i = 0; i < count; i++)
		source_open(&pull->sources[i], &sources[i], reference->repository);
	result = find_and_send(pull, err);
	layout_free(&pull->layout);
	for (size_t i = 0; i < count; i++)
		source_close(&pull->sources[i]);
	for (size_t i = 0; i < MANIFESTS_MAX; i++)
		buf_free(&pull->manifests[i]);
	buf_free(&pull->config);
	return result < 0 ? fail_wrap(err, "pull %.60s", reference_format(reference).text) : 0;
}
