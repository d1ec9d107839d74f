/*
 * bundle_protocol.h - how `bundle` is started, and what is heard from it.
 *
 * `bundle export` turns a snapshot's files into a stream, and `bundle import` reads such a stream.
 * Neither holds a writable file: what is imported comes to the supervisor through a pipe, piece by
 * piece. The supervisor believes nothing that comes. Both programs are from one system image, so
 * these structs need no version.
 */
#pragma once

#include "lib/policy.h"
#include "lib/settings.h"
#include "lib/vmm_protocol.h"

#define BUNDLE_PATH "/usr/bin/bundle"

/*
 * steward's jobs read standard input, write standard output and end as run.h says.
 *
 *   verify   succeeds if the input is a release's head, signed by the key: a public one, in PEM
 *   seal     compresses and encrypts a backup, with a key of BACKUP_KEY_LEN bytes
 *   unseal   gives each piece of a backup once it has proved it, and fails unless that is all of it
 */
enum { BUNDLE_FD_KEY = 3 };
#define BACKUP_KEY_LEN 32

#define BUNDLE_BLOCK_LEN (4 * KIB)
#define BUNDLE_PIECE_MAX MIB

/* The files of a saved machine, in the order in which they travel. These numbers are stored. */
enum { BUNDLE_DISK, BUNDLE_IMAGE, BUNDLE_STATE, BUNDLE_LAYERS /* the first, and lowest */ };
#define BUNDLE_FILES_MAX (BUNDLE_LAYERS + VMM_LAYERS_MAX)

/* All that an export or an import can ever reach. */
enum {
	BUNDLE_FD_REPORTS = 3, /* a pipe */
	BUNDLE_FD_STREAM, /* to or from api */
	BUNDLE_FD_SNAPSHOT, /* of an export: a file that holds a struct bundle_snapshot */
	BUNDLE_FD_FILES /* of an export: plus a file's number; read-only */
};

struct bundle_snapshot {
	char name[NAME_SIZE];
	struct builtin_template machine;
	uint8_t disk_synced;
	uint32_t layers;
	uint64_t lens[BUNDLE_FILES_MAX]; /* 0 for a file that does not travel */
	uint32_t env_len, network_len;
	uint8_t env[CONTROL_ENV_MAX]; /* a list */
	uint8_t network[POLICY_REQUEST_LEN_MAX]; /* a request, not sealed; or nothing */
};

/* Part of a file. What no piece covers is zero. */
struct bundle_piece {
	uint32_t file, len;
	uint64_t offset;
};

enum bundle_report_kind {
	BUNDLE_PROGRESS = 1, /* of an export: it has passed `piece` */
	BUNDLE_SNAPSHOT, /* first of an import; a struct bundle_snapshot follows */
	BUNDLE_PIECE, /* of an import; its bytes follow */
	BUNDLE_DONE,
	BUNDLE_FAILED,
};

struct bundle_report {
	uint32_t kind;
	struct bundle_piece piece;
	struct error error;
};

/* Whether `next` starts on a block, lies in its file and comes after `last`, zeroed at first. */
static inline bool bundle_piece_fits(const struct bundle_snapshot *snapshot,
				     const struct bundle_piece *last,
				     const struct bundle_piece *next)
{
	const uint64_t file_len = next->file < BUNDLE_FILES_MAX ? snapshot->lens[next->file] : 0;

	return next->len > 0 && next->len <= BUNDLE_PIECE_MAX && next->len <= file_len &&
	       next->offset <= file_len - next->len && next->offset % BUNDLE_BLOCK_LEN == 0 &&
	       (next->file > last->file ||
		(next->file == last->file && next->offset >= last->offset + last->len));
}
