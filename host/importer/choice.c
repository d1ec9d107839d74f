/*
 * choice.c - follows an OCI layout's index.json, or else the manifest.json of `docker save`.
 * Runs in: importer. Trusts: no value in either to be there, or to have its proper type.
 */
#include "choice.h"

#include <string.h>

#include "lib/reference.h"
#include "platform.h"

#define NESTING_MAX 4 /* of indexes */
#define FULL_NAME "io.containerd.image.name"
#define REFERENCE_NAME "org.opencontainers.image.ref.name"
#define SUBJECT "io.containerd.manifest.subject" /* marks a signature, or the like */

struct chooser {
	const struct members *members;
	const char *wanted;
	struct choice *choice;
	struct importer_result *result;
	bool is_oci;
};

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

/* The functions from here on take an item of the archive's list: a descriptor, or Docker's own. */
static const char *identity_of(const struct chooser *c, const json_t *item)
{
	return text_at(item, c->is_oci ? "digest" : "Config");
}

/* NULL after the last. */
static const char *name_of(const struct chooser *c, const json_t *item, size_t n)
{
	const json_t *annotations = json_object_get(item, "annotations");

	if (!c->is_oci)
		return json_string_value(json_array_get(json_object_get(item, "RepoTags"), n));
	if (n)
		return NULL;
	return json_string_value(json_object_get(annotations, FULL_NAME)
					 ?: json_object_get(annotations, REFERENCE_NAME));
}

/* An OCI layout may name its images by a tag alone, with no repository. */
static bool is_bare_tag(const struct chooser *c, const char *name)
{
	return c->is_oci && !strpbrk(name, ":/");
}

static bool is_wanted(const struct chooser *c, const json_t *item)
{
	struct reference wanted, own;
	struct error ignored;
	const char *name;

	if (!c->wanted || reference_parse(c->wanted, &wanted, &ignored) < 0)
		return false;
	if (*wanted.digest && strcmp(wanted.digest, identity_of(c, item)) == 0)
		return true;
	for (size_t n = 0; (name = name_of(c, item, n)); n++) {
		if (is_bare_tag(c, name) && strcmp(name, wanted.tag) == 0)
			return true;
		if (reference_parse(name, &own, &ignored) == 0 &&
		    strcmp(reference_format(&own).text, reference_format(&wanted).text) == 0)
			return true;
	}
	return false;
}

/* 0 for what cannot be imported; otherwise, the higher the better. */
static int rank_item(const struct chooser *c, const json_t *item)
{
	if (json_object_get(json_object_get(item, "annotations"), SUBJECT))
		return 0;
	return platform_rank(json_object_get(item, "platform")) +
	       (is_wanted(c, item) ? PLATFORM_RANK_LIMIT : 0);
}

static const json_t *pick_item(const struct chooser *c, const json_t *list, struct error *err)
{
	const json_t *best = json_array_get(list, 0), *item;
	bool is_tied = false;
	int best_rank = 0;
	size_t i;

	json_array_foreach(list, i, item)
	{
		const int rank = rank_item(c, item);

		if (rank > best_rank) {
			best = item;
			best_rank = rank;
			is_tied = false;
		} else if (rank && rank == best_rank) {
			is_tied |= strcmp(identity_of(c, item), identity_of(c, best)) != 0;
		}
	}
	if (!best)
		error_set(err, ERR_INVALID, "the archive holds no image");
	else if (platform_check(json_object_get(best, "platform"), err) < 0)
		return NULL;
	else if (is_tied)
		error_set(err, ERR_INVALID,
			  "the archive holds several images: give the name of one, such as %.128s",
			  name_of(c, best, 0) ?: identity_of(c, best));
	return is_tied ? NULL : best;
}

static int add_name(struct importer_result *result, const char *name, struct error *err)
{
	struct reference_text clean;
	struct reference reference;

	if (reference_parse(name, &reference, err) < 0)
		return -1;
	clean = reference_format(&reference);
	for (size_t i = 0; i < IMPORTER_NAMES_MAX; i++) {
		if (*result->names[i] && strcmp(result->names[i], clean.text) != 0)
			continue;
		if (!TEXT_COPY(result->names[i], clean.text))
			return fail(err, ERR_INVALID,
				    "the image's name is over the limit of %d bytes",
				    IMAGE_REFERENCE_SIZE - 1);
		return 0;
	}
	return fail(err, ERR_INVALID, "the image is over the limit of %d names: give it one",
		    IMPORTER_NAMES_MAX);
}

/* An image with several names is listed once for each. */
static int gather_names(const struct chooser *c, const json_t *list, const json_t *chosen,
			struct error *err)
{
	const json_t *item;
	const char *name;
	size_t i;

	json_array_foreach(list, i, item)
	{
		if (strcmp(identity_of(c, item), identity_of(c, chosen)) != 0)
			continue;
		for (size_t n = 0; (name = name_of(c, item, n)); n++)
			if (!is_bare_tag(c, name) && add_name(c->result, name, err) < 0)
				return -1;
	}
	return 0;
}

static const struct member *find_part(const struct chooser *c, const json_t *part,
				      struct error *err)
{
	if (c->is_oci)
		return members_find_blob(c->members, part, err);
	return members_find(c->members, json_string_value(part) ?: "", err);
}

static int find_parts(const struct chooser *c, const json_t *manifest, struct error *err)
{
	const json_t *config = json_object_get(manifest, c->is_oci ? "config" : "Config");
	const json_t *layers = json_object_get(manifest, c->is_oci ? "layers" : "Layers"), *layer;
	size_t i;

	if (!config)
		return fail(err, ERR_INVALID, "the image's manifest names no configuration");
	if (json_array_size(layers) > IMPORTER_LAYERS_MAX)
		return fail(err, ERR_INVALID, "the image has %zu layers, over the limit of %d",
			    json_array_size(layers), IMPORTER_LAYERS_MAX);
	if (!(c->choice->config = find_part(c, config, err)))
		return fail_wrap(err, "the image's configuration");
	json_array_foreach(
		layers, i,
		layer) if (!(c->choice->layers[i] =
				     find_part(c, layer, err))) return fail_wrap(err, "layer %zu",
										 i + 1);
	TEXT_COPY(c->result->id, c->choice->config->digest);
	c->result->layers = (uint32_t)json_array_size(layers);
	return 0;
}

/* An archive often has a whole index, and the blobs of only one platform. */
static const json_t *pick_platform(const struct chooser *c, const json_t *list, struct error *err)
{
	const json_t *best = json_array_get(list, 0), *item;
	int best_rank = 0;
	size_t i;

	json_array_foreach(list, i, item)
	{
		int rank = platform_rank(json_object_get(item, "platform"));

		if (rank && members_find_blob(c->members, item, err))
			rank += PLATFORM_RANK_LIMIT;
		if (rank > best_rank) {
			best = item;
			best_rank = rank;
		}
	}
	if (!best)
		error_set(err, ERR_INVALID, "the image's index is empty");
	return platform_check(json_object_get(best, "platform"), err) < 0 ? NULL : best;
}

static int follow(const struct chooser *c, const json_t *descriptor, struct error *err)
{
	AUTO_JSON json_t *document = NULL;

	for (int depth = 0; depth <= NESTING_MAX; depth++) {
		const struct member *member = members_find_blob(c->members, descriptor, err);
		const json_t *list;

		if (!member)
			return fail_wrap(err, "the image's manifest");
		if (depth == 0)
			TEXT_COPY(c->result->digest, member->digest);
		TEXT_COPY(c->result->manifest, member->digest);
		json_decref(document);
		document = members_read_json(c->members, member, "the image's manifest", err);
		if (!document)
			return -1;
		if (!(list = json_object_get(document, "manifests")))
			return find_parts(c, document, err);
		if (!(descriptor = pick_platform(c, list, err)))
			return -1;
	}
	return fail(err, ERR_INVALID, "the image's indexes nest over the limit of %d deep",
		    NESTING_MAX);
}

/* Docker 25 and later write both lists, but leave an image that has no name out of index.json. */
static json_t *read_list(struct chooser *c, struct error *err)
{
	const struct member *oci = members_find(c->members, "index.json", err);
	const struct member *docker = members_find(c->members, "manifest.json", err);
	AUTO_JSON json_t *index =
		oci ? members_read_json(c->members, oci, "index.json", err) : NULL;
	json_t *list = json_object_get(index, "manifests");

	if (oci && !index)
		return NULL;
	c->is_oci = json_array_size(list);
	if (c->is_oci)
		return json_incref(list);
	if (docker)
		return members_read_json(c->members, docker, "manifest.json", err);
	error_set(err, ERR_INVALID, "the archive holds no image: %s",
		  oci ? "its index.json is empty"
		      : "it has neither index.json nor the manifest.json of `docker save`");
	return NULL;
}

int choice_make(const struct members *members, const char *wanted, struct choice *choice,
		struct importer_result *result, struct error *err)
{
	struct chooser c = { members, wanted, choice, result, false };
	AUTO_JSON json_t *list = read_list(&c, err);
	const json_t *item = list ? pick_item(&c, list, err) : NULL;

	if (!item || (!wanted && gather_names(&c, list, item, err) < 0))
		return -1;
	return c.is_oci ? follow(&c, item, err) : find_parts(&c, item, err);
}
