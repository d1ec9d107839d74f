/*
 * manifest.c - reads just enough of an image's documents to know what to download. `importer`
 * reads them all again.
 * Runs in: fetcher. Trusts: no byte of one.
 */
#include "manifest.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "importer/platform.h"
#include "lib/reference.h"

struct descriptor manifest_describe(const struct buf *text)
{
	struct descriptor out = { "sha256:", text->len };
	uint8_t hash[SHA256_DIGEST_LENGTH];

	SHA256(text->data, text->len, hash);
	for (size_t i = 0; i < sizeof(hash); i++)
		snprintf(out.digest + strlen(out.digest), 3, "%02x", hash[i]);
	return out;
}

static int read_descriptor(const json_t *object, uint64_t max, struct descriptor *out,
			   struct error *err)
{
	const char *digest = document_text(object, "digest");
	const json_t *size = json_object_get(object, "size");

	if (!reference_is_digest(digest))
		return fail(err, ERR_INVALID, "\"%.80s\" is not a SHA-256 digest", digest);
	if (!json_is_integer(size) || json_integer_value(size) < 0)
		return fail(err, ERR_INVALID, "%.19s has no size", digest);
	TEXT_COPY(out->digest, digest);
	out->size = (uint64_t)json_integer_value(size);
	if (out->size > max)
		return fail(err, ERR_INVALID, "%.19s is over the limit of %lu MiB", digest,
			    max / MIB);
	return 0;
}

static char *platform_of(const json_t *object)
{
	return xasprintf("%.16s/%.16s", document_text(object, "os"),
			 document_text(object, "architecture"));
}

/* An entry with no platform may be a further index. */
static int rank(const json_t *entry)
{
	const json_t *platform = json_object_get(entry, "platform");

	if (json_is_object(platform))
		return 2 * platform_rank(platform);
	return json_object_get(entry, "artifactType") ? 0 : 1;
}

static int fail_platforms(const json_t *entries, struct error *err)
{
	AUTO_BUF struct buf names = { 0 };

	for (size_t i = 0; i < json_array_size(entries) && names.len < sizeof(err->text); i++) {
		AUTO_FREE char *name =
			platform_of(json_object_get(json_array_get(entries, i), "platform"));

		if (strcmp(name, "unknown/unknown") != 0) /* an attestation */
			buf_printf(&names, "%s %s", names.len ? "," : ", only for", name);
	}
	buf_u8(&names, '\0');
	return fail(err, ERR_INVALID, "it has no image for linux/amd64%s", names.data);
}

static int read_index(const json_t *entries, struct manifest *out, struct error *err)
{
	const json_t *best = NULL;
	int best_rank = 0;

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const int own = rank(json_array_get(entries, i));

		if (own > best_rank) {
			best = json_array_get(entries, i);
			best_rank = own;
		}
	}
	return best ? read_descriptor(best, DOCUMENT_MAX, &out->next, err)
		    : fail_platforms(entries, err);
}

static int read_image(const json_t *root, struct manifest *out, struct error *err)
{
	const json_t *config = json_object_get(root, "config"),
		     *layers = json_object_get(root, "layers");
	const char *type = document_text(config, "mediaType");
	/* As early versions of Docker pushed it. */
	const bool is_early = strcmp(type, "application/octet-stream") == 0 &&
			      strcmp(document_text(root, "mediaType"), DOCKER_MANIFEST) == 0;
	uint64_t total = 0;

	if (strcmp(type, "application/vnd.oci.image.config.v1+json") != 0 &&
	    strcmp(type, "application/vnd.docker.container.image.v1+json") != 0 && !is_early)
		return fail(err, ERR_INVALID,
			    "it is not a container image: its configuration is \"%.80s\"", type);
	if (json_array_size(layers) > IMPORTER_LAYERS_MAX)
		return fail(err, ERR_INVALID, "it is over the limit of %d layers",
			    IMPORTER_LAYERS_MAX);
	out->layer_count = json_array_size(layers);
	for (size_t i = 0; i < out->layer_count; i++) {
		if (read_descriptor(json_array_get(layers, i), IMPORTER_LEN_MAX, &out->layers[i],
				    err) < 0)
			return fail_wrap(err, "layer %zu", i + 1);
		total += out->layers[i].size;
	}
	if (total > IMPORTER_LEN_MAX)
		return fail(err, ERR_INVALID, "its layers are over the limit of %lu GiB",
			    IMPORTER_LEN_MAX / GIB);
	return read_descriptor(config, DOCUMENT_MAX, &out->next, err);
}

/* Its members tell what it is, and not the reply's Content-Type, which no digest covers. */
int manifest_read(const struct buf *text, struct manifest *out, struct error *err)
{
	AUTO_JSON json_t *root = document_parse(text);
	const json_t *entries = json_object_get(root, "manifests");
	const char *type = document_text(root, "mediaType");
	const json_int_t version = json_integer_value(json_object_get(root, "schemaVersion"));

	*out = (struct manifest){ .is_index = entries != NULL };
	if (version == 1)
		return fail(
			err, ERR_UNSUPPORTED,
			"its manifest has the obsolete schema 1: push it again with a current tool");
	if (version != 2 || !json_is_array(entries ? entries : json_object_get(root, "layers")))
		return fail(err, ERR_INVALID, "its reply is not an image's manifest");
	if (entries && json_object_get(root, "layers"))
		return fail(err, ERR_INVALID, "its manifest is both an index and an image");
	if (entries)
		out->type = strcmp(type, DOCKER_INDEX) == 0 ? DOCKER_INDEX : OCI_INDEX;
	else
		out->type = strcmp(type, DOCKER_MANIFEST) == 0 ? DOCKER_MANIFEST : OCI_MANIFEST;
	return entries ? read_index(entries, out, err) : read_image(root, out, err);
}

int manifest_check_config(const struct buf *text, struct error *err)
{
	AUTO_JSON json_t *config = document_parse(text);

	if (!json_is_object(config))
		return fail(err, ERR_INVALID, "its configuration is not a JSON object");
	return platform_check(config, err);
}
