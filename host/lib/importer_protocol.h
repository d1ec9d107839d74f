/*
 * importer_protocol.h - how the supervisor starts `importer`, and what it hears from it.
 *
 * `importer archive [NAME]` reads a `docker save` or OCI archive, and `importer tree` one plain
 * tar. Each writes an ext4 image. The supervisor believes nothing that comes, and hashes the image
 * only once the importer is dead. Both programs are from one system image, so these need no
 * version.
 */
#pragma once

#include "lib/error.h"
#include "lib/image_control.h"

#define IMPORTER_LEN_MAX (64 * GIB) /* each of: an archive, its layers unpacked, the image */
#define IMPORTER_FILES_MAX 2000000 /* entries, in all layers together */
#define IMPORTER_LAYERS_MAX 256
#define IMPORTER_DEPTH_MAX 256 /* of directories */
#define IMPORTER_NAMES_MAX 16 /* that one archive gives its image */
#define IMPORTER_IMAGE_ALIGN (2 * MIB)
#define IMPORTER_MEMORY_MIB 1024 /* with the cache of its files */

/* All that it can ever reach. The last three are empty files with no name. */
enum {
	IMPORTER_FD_REPORTS = 3, /* a SOCK_SEQPACKET socket */
	IMPORTER_FD_INPUT, /* a stream, or a file */
	IMPORTER_FD_BLOBS, /* scratch: an archive's members, which come in any order */
	IMPORTER_FD_CONTENT, /* scratch: the content of files, until it has a place in the image */
	IMPORTER_FD_IMAGE,
	IMPORTER_FD_COUNT
};

enum importer_stage {
	IMPORTER_WAITING, /* for its turn */
	IMPORTER_RECEIVING,
	IMPORTER_UNPACKING,
	IMPORTER_WRITING,
	IMPORTER_SEALING, /* the supervisor hashes and stores it */
};

struct importer_progress {
	uint32_t stage;
	uint32_t layer, layers; /* of UNPACKING; from 1 */
	uint64_t done, total; /* bytes of this stage or layer; `total` is 0 if it is unknown */
	uint64_t work; /* bytes of all stages */
};

enum importer_report_kind { IMPORTER_PROGRESS = 1, IMPORTER_DONE, IMPORTER_FAILED };

/* An IMPORTER_DONE of an archive goes on with the image's config, in the same message. */
struct importer_report {
	uint32_t kind;
	union {
		struct importer_progress progress;
		struct importer_result {
			char id[IMAGE_DIGEST_SIZE];
			char digest[IMAGE_DIGEST_SIZE], manifest[IMAGE_DIGEST_SIZE];
			char names[IMPORTER_NAMES_MAX]
				  [IMAGE_REFERENCE_SIZE]; /* the rest are empty */
			uint32_t layers;
			uint64_t files;
		} result;
		struct error error;
	};
};
