/*
 * pull.h - bringing an image from a registry into a team's catalogue. For the event loop's thread.
 *
 * A jailed `fetcher` asks the registry what the reference stands for. If the team has that image
 * already, nothing more is downloaded. Otherwise its layers stream to an import (image.h).
 */
#pragma once

#include "lib/error.h"
#include "lib/image_control.h"

#define PULLS_MAX 8 /* at once; more wait their turn */
#define TEAM_PULLS_MAX 2
#define TEAM_PULLS_WAITING_MAX 64
#define PULL_LIFE_HOURS 4

struct image;
struct pull;

/* Its texts are copied. */
struct pull_request {
	const char *team, *actor; /* ids: of the team, and of the key that asks */
	const char *reference; /* as it was typed, such as "ubuntu:22.04" */
	/* NULL or "": the administrator's login for that registry, if there is one. */
	const char *user, *password;

	void *owner;
	/* A line for the build's log: printable ASCII, with no newline. It must not cancel. */
	void (*log)(void *owner, const char *line);
	void (*advance)(void *owner, struct pull_progress progress); /* likewise; may be NULL */
	/*
	 * Called once, and never from within pull_start(); the pull is gone by then. It gets the
	 * entry, which is good until it returns, or else a failure that says what to do.
	 */
	void (*done)(void *owner, struct image *image, const struct error *failure);
};

/* Ends any fetcher that an earlier supervisor left. It blocks. */
int pull_setup(struct error *err);

/*
 * It always asks the registry: look for a local name first. Gives NULL with ERR_INVALID for a
 * malformed reference, and with ERR_FORBIDDEN if its registry is not allowed. That error also says
 * that the team has no such image, and how to import it or have the registry allowed.
 */
struct pull *pull_start(const struct pull_request *request, struct error *err);
/* For a pull that is not done. Nothing is called back after this, and nothing is left behind. */
void pull_cancel(struct pull *pull);
