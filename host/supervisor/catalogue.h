/*
 * catalogue.h - the teams' builds that are ready, and their tags. For the event loop's thread.
 */
#pragma once

#include "template.h"

#define CATALOGUE_BUILDS_MAX 4096 /* of one team */

/* After sandbox_setup(), whose sandboxes it joins to the builds that they came from. It blocks. */
int catalogue_setup(struct error *err);

struct link *catalogue_list(void);
#define CATALOGUE_EACH(item) LIST_EACH(item, catalogue_list(), struct template, link)

uint64_t catalogue_stored_mib(const char *team);
/* Any build of the team's template with this name or id, or NULL. */
struct template *catalogue_find_stem(const char *team, const char *stem);
/* The one that a create means, built in or the team's. A build's id will do for a tag. */
struct template *catalogue_find(const char *team, const char *asked, struct error *err);

enum catalogue_edit {
	CATALOGUE_ADD, /* a saved draft, with tags */
	CATALOGUE_TAG, /* each tag leaves the build that had it */
	CATALOGUE_UNTAG, /* from any of the template's builds */
	CATALOGUE_DELETE, /* all of them */
};

/*
 * Changes are made one at a time, and each survives a power cut once `done` is called, which is
 * never from within this. A build that is left with no tag is deleted. `tags` is an encoded list.
 */
void catalogue_change(enum catalogue_edit edit, struct template *build, const struct buf *tags,
		      void (*done)(void *context, struct template *build,
				   const struct error *failure),
		      void *context);

struct db;
/* For other nodes' changes: a row of builds; and text build, text tag for each of a template's. */
void catalogue_adopt(struct db *row);
void catalogue_retag(const char *template_id, struct reader outcome);
