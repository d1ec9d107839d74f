/*
 * build.h - builds, from their request to their end, and their logs. For the event loop's thread.
 *
 *   created -> queued -> in a workshop (workshop.h) -> being catalogued -> ready
 *
 * It can fail at any of those. Only the catalogue outlives the supervisor.
 */
#pragma once

#include "build_log.h"
#include "template.h"

struct build {
	struct link link; /* oldest first */
	struct control_template info; /* with its status */
	char team[UUID_SIZE], actor[UUID_SIZE];
	struct buf tags; /* an encoded list */
	struct build_log log;
	char *failure;

	/* Until it ends. */
	struct template *draft;
	struct buf request; /* its JSON, while it is queued */
	struct workshop *workshop;
	const char *cancellation; /* for a workshop that was closing already */
};

struct link *build_list(void);
#define BUILD_EACH(item) LIST_EACH(item, build_list(), struct build, link)

/* Checks tags, and encodes them. `first`, which may be NULL, is one more. */
int build_read_tags(struct text_list tags, const char *first, struct buf *out, struct error *err);

/* Whether the team has a template of this name or id, even one with no build that is ready. */
bool build_knows_template(const char *team, const char *stem);
/* Whether a build of the team's is in progress, or could yet make a template of this name. */
bool build_is_pending(const char *team, const char *stem);

/* Gives one that waits for build_start(). `size` has its vCPUs, memory and disk. */
struct build *build_create(const struct control_key *key, const char *stem, const struct buf *tags,
			   const struct control_template *size, struct error *err);
int build_start(struct build *build, struct reader request, struct error *err);
/* Does nothing to one that has ended, or is being catalogued. */
void build_cancel(struct build *build, const char *why);
/* Cancels a template's, and forgets those that have ended. Gives the draft of one, held, or NULL.
 */
struct template *build_cancel_all(const char *team, const char *stem);
/* Forgets all that deleted teams had. */
void build_tidy(void);

/* For its workshop, which has closed. With `failure` NULL, the draft is saved. */
void build_conclude(struct build *build, const char *step, const char *failure);
