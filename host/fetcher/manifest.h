/*
 * manifest.h - the documents of an image, in OCI's types or in Docker's.
 */
#pragma once

#include "document.h"
#include "lib/importer_protocol.h"

#define DOCUMENT_MAX (4 * MIB)
#define OCI_INDEX "application/vnd.oci.image.index.v1+json"
#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define DOCKER_INDEX "application/vnd.docker.distribution.manifest.list.v2+json"
#define DOCKER_MANIFEST "application/vnd.docker.distribution.manifest.v2+json"
#define MANIFEST_TYPES OCI_INDEX ", " OCI_MANIFEST ", " DOCKER_INDEX ", " DOCKER_MANIFEST

struct descriptor {
	char digest[IMAGE_DIGEST_SIZE]; /* well formed, so it is safe in a URL and in a path */
	uint64_t size;
};

struct manifest {
	const char *type; /* one of the four above */
	bool is_index;
	struct descriptor next; /* an index's entry for linux/amd64, or an image's configuration */
	size_t layer_count;
	struct descriptor layers[IMPORTER_LAYERS_MAX];
};

/* Reads an index, or an image's manifest that is within the importer's limits. */
int manifest_read(const struct buf *text, struct manifest *out, struct error *err);
/* Refuses the configuration of an image that no sandbox could run. */
int manifest_check_config(const struct buf *text, struct error *err);
struct descriptor manifest_describe(const struct buf *text);
