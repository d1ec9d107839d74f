/*
 * manifest.h - every path of a workspace: what is here, what is in the sandbox, and what the two
 * last agreed on.
 */
#pragma once

#include <openssl/evp.h>

#include "lib/error.h"
#include "lib/stamp.h"

#define DIGEST_LEN 32 /* SHA-256 */

/* All of a path's content that is carried over. A zeroed one is of nothing. */
struct version {
	uint32_t mode; /* its type, with S_IXUSR for a program */
	uint8_t digest[DIGEST_LEN]; /* of a file's bytes or a link's text */
};

enum place { HERE, THERE };

struct side {
	struct stamp stamp;
	uint8_t digest[DIGEST_LEN];
	char *link;
	bool listed; /* it is there now; otherwise the rest is only remembered */
	bool hashed; /* `digest` is of the file that `stamp` describes */
};

enum action {
	ACTION_NONE,
	ACTION_AGREE, /* both sides made the same change */
	ACTION_COPY,
	ACTION_CONFLICT,
	ACTION_REFUSE,
};

struct path_entry {
	char *path; /* "" for the top, which has no parent */
	const char *name;
	struct path_entry *parent;
	struct version base;
	struct side sides[2];
	bool holds_key; /* by its content, here */
	bool hidden; /* by a .gitignore in the sandbox */

	/* filter.c's findings. */
	bool ignored, secret, is_repository;
	bool is_beyond; /* its parent is left out */
	bool named, included, leads_on; /* an --include matches: it, it or a parent, a child */
	bool judged[2]; /* as a file, as a directory */

	/* A plan's. */
	enum action action;
	const char *refusal; /* why the sandbox's version is never taken */
	uint32_t old_mode; /* of the version that the action replaces */
	bool is_stranded; /* it is refused only for want of an --include */
	bool wanted, overwrites, holds_more, blocked, has_reported_child;
	uint8_t git_parts[2]; /* of a directory, on each side */
};

/* A parent comes before its children. */
struct manifest {
	struct path_entry **entries;
	size_t count, capacity;
	void *index;
};

void manifest_open(struct manifest *manifest);
void manifest_close(struct manifest *manifest);
struct path_entry *manifest_find(const struct manifest *manifest, const char *path);
/* Finds it, or adds it and its parents. */
struct path_entry *manifest_get(struct manifest *manifest, const char *path);
struct path_entry *manifest_child(struct manifest *manifest, const struct path_entry *parent,
				  const char *name);
void manifest_sort(struct manifest *manifest);

/* Entries that wait their turn. A zeroed one is empty. */
struct queue {
	struct buf pointers;
};

void queue_add(struct queue *queue, struct path_entry *entry);
/* Gives the oldest, or NULL. */
struct path_entry *queue_take(struct queue *queue);
size_t queue_count(const struct queue *queue);
void queue_free(struct queue *queue);
#define AUTO_QUEUE __attribute__((cleanup(queue_free)))

/* Notes what a listing found. `link` is the text of a link. */
void side_list(struct side *side, const struct stamp *stamp, const char *link);
struct version side_version(const struct side *side);
bool side_is_file(const struct side *side);
bool side_is_directory(const struct side *side);
bool version_equal(struct version a, struct version b);

void digest_drop(EVP_MD_CTX **context);
#define AUTO_DIGEST __attribute__((cleanup(digest_drop)))
EVP_MD_CTX *digest_begin(void);
void digest_of(const char *text, uint8_t digest[DIGEST_LEN]);
/* The caller frees it. */
char *digest_text(const uint8_t digest[DIGEST_LEN]);
