/*
 * import.c - the stages: receive an archive, apply its layers to a tree, write the tree as ext4.
 * Runs in: importer.
 */
#include "import.h"

#include "choice.h"
#include "configuration.h"
#include "ext4.h"
#include "layer.h"
#include "progress.h"

struct work {
	struct import *import;
	struct members members;
	struct tree tree;
	struct layout layout;
	uint64_t unpacked_len;
	struct content content;
};

static int unpack_tree(struct work *w, struct error *err)
{
	AUTO_TARBALL struct tarball *tarball = tarball_open_stream(w->import->input, err);

	return tarball ? layer_apply(&w->tree, &w->content, tarball, false, err) : -1;
}

static int unpack_layer(struct work *w, const struct member *layer, const char *diff_id,
			struct error *err)
{
	AUTO_TARBALL struct tarball *tarball =
		tarball_open_layer(w->members.fd, layer, diff_id, &w->unpacked_len, err);

	return tarball ? layer_apply(&w->tree, &w->content, tarball, true, err) : -1;
}

static int unpack_archive(struct work *w, struct error *err)
{
	struct importer_result *result = &w->import->result;
	AUTO_JSON json_t *config = NULL;
	struct choice choice;

	if (members_receive(&w->members, w->import->input, err) < 0 ||
	    choice_make(&w->members, w->import->name, &choice, result, err) < 0)
		return -1;
	config = members_read_json(&w->members, choice.config, "the image's configuration", err);
	if (!config || configuration_read(config, result->layers, &w->import->config, err) < 0)
		return -1;
	for (uint32_t i = 0; i < result->layers; i++) {
		progress_begin((struct importer_progress){ IMPORTER_UNPACKING, i + 1,
							   result->layers,
							   .total = choice.layers[i]->len });
		if (unpack_layer(w, choice.layers[i], configuration_diff_id(config, i), err) < 0)
			return fail_wrap(err, "layer %u", i + 1);
	}
	return ftruncate(w->members.fd, 0) < 0 ? spool_fail(err) : 0;
}

static int run_stages(struct work *w, struct error *err)
{
	progress_begin((struct importer_progress){ .stage = IMPORTER_RECEIVING });
	if (tree_init(&w->tree, err) < 0 ||
	    (w->import->is_tree ? unpack_tree : unpack_archive)(w, err) < 0 ||
	    layout_make(&w->layout, &w->tree, &w->content, err) < 0)
		return -1;
	w->import->result.files = w->layout.names;
	return ext4_write(w->import->image, &w->layout, &w->content, err);
}

int import_run(struct import *import, struct error *err)
{
	AUTO_FREE struct work *w = xcalloc(1, sizeof(*w));
	int result;

	w->import = import;
	w->members.fd = import->blobs;
	w->content.spool.fd = import->content;
	result = run_stages(w, err);
	members_free(&w->members);
	tree_free(&w->tree);
	free(w->layout.nodes);
	buf_free(&w->content.runs);
	return result;
}
