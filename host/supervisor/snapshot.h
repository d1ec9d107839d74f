/*
 * snapshot.h - the catalogue of named snapshots: saved machines that a team uses as templates.
 * For the event loop's thread, unless it says that it blocks.
 */
#pragma once

#include "job.h"
#include "lib/buf.h"
#include "saved.h"

/* Once it is in the catalogue it never changes, so a holder's job may read it. */
struct snapshot {
	struct control_snapshot info;
	char team[UUID_SIZE];
	char saved[UUID_SIZE]; /* its directory */
	struct buf env; /* an encoded list */
	struct buf network; /* a request, as in network.h */
	bool private_ports;
	char mask_host[HOST_SIZE];

	struct link link;
	size_t holders;
	bool is_being_deleted;
	struct job job;
};

int snapshot_setup(struct error *err);
bool snapshot_uses(const char *saved);
struct link *snapshot_list(void);
uint64_t snapshot_stored_mib(const char *team);

/* By id or name, with an optional tag. NULL if the team has none. */
struct snapshot *snapshot_find(const char *team, const char *name);
/* Whether one of the team's, even a draft, has this id or this name with any tag. */
bool snapshot_has_stem(const char *team, const char *stem);
/* Its files stay for as long as it is held, even if it is deleted. */
struct snapshot *snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);
/* Gives its directory, proved whole. It blocks. */
int snapshot_open(const struct snapshot *snapshot, struct error *err);

/*
 * To add one: take a draft, which is held; in a job, put a saved machine at its path and store it;
 * back on the loop, publish it if that worked; release it either way. `name` may be empty.
 * Until it is released, nobody else can draft or delete one of that name.
 */
struct snapshot *snapshot_draft(const char *team, const char *name, struct error *err);
struct path snapshot_path(const struct snapshot *snapshot);
int snapshot_store(struct snapshot *draft, struct error *err);
void snapshot_publish(struct snapshot *draft);

/* `done` is called once it is off the database. */
int snapshot_delete(struct snapshot *snapshot, void (*done)(void *context, const struct error *),
		    void *context, struct error *err);

struct db;
/* Takes a row that another node has changed, or with NULL deleted. */
void snapshot_replace(const char *team, const char *name, struct db *row);
