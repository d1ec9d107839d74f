/*
 * workshop.h - where one build runs: a jailed `builder`, and the microVM that it has asked for.
 * For the event loop's thread. workshop.c has its life, and errand.c what the builder may ask.
 */
#pragma once

#include "build.h"
#include "job.h"
#include "lib/builder_protocol.h"
#include "lib/loop.h"
#include "vm.h"

#define WORKSHOPS_MAX 8

struct workshop {
	struct build *build;
	unsigned number; /* names its uid and its cgroup */
	int pidfd, link;
	struct watch requests;
	struct timer life;

	/* The request in hand. While it is busy, a job may have these and the microVM. */
	struct builder_request request;
	bool is_busy;
	struct job job;
	struct cache_entry *step;
	char *trust;

	/* Its root is one of these two. Both are held. */
	struct image *image;
	struct template *parent;

	char guest[SANDBOX_ID_SIZE];
	struct vm vm;
	struct manifest manifest;
	bool is_final;

	struct pull *pull;
	struct image_import *import; /* of the finished tree */
	char tree_hash[BUILDER_HASH_SIZE]; /* empty unless that has begun, and not been collected */
	struct error tree_failure; /* with no text if there was none */

	bool is_saved, is_ending, is_closing;
	char failed_step[BUILD_STEP_SIZE];
	char *failure;
};

/* Ends any builder that an earlier supervisor left. It blocks. */
int workshop_setup(struct error *err);

bool workshop_is_free(const char *team, unsigned team_max);
/* Starts the builder on build->request. build_conclude() follows, unless this fails. */
struct workshop *workshop_open(struct build *build, struct error *err);
void workshop_abort(struct workshop *workshop, const char *why);
/* Adds the team's microVMs. */
void workshop_add_usage(const char *team, struct quota *used);

/* For errand.c. This one ends the request in hand; `failure` and `tail` may be NULL, and `fd` -1.
 */
void workshop_reply(struct workshop *workshop, const struct error *failure, const struct buf *tail,
		    int fd);
/* Ends it, as soon as nothing is in progress. The first failure is the one that is reported. */
void workshop_end(struct workshop *workshop, const char *step, const char *failure);
/* A directory for its next microVM to boot from. */
struct path workshop_scratch(const struct workshop *workshop);

/* errand.c. As a call's handler does, it gives -1, or sees to it that there is a reply. */
int errand_run(struct workshop *workshop, struct reader tail, struct error *err);
/* The digest of its root, or "". */
const char *errand_root(const struct workshop *workshop);
