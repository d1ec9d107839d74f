/*
 * files.c - STAT, MAKE_DIR, REMOVE and LIST_DIR.
 */
#include "files.h"

#include <errno.h>
#include <string.h>

#include "path.h"
#include "walk.h"

int files_stat(struct worker *worker, struct error *err)
{
	if (request_check(&worker->request, err) < 0)
		return -1;
	return path_add_only_entry(&worker->out, worker->path, err);
}

int files_make_dir(struct worker *worker, struct error *err)
{
	const struct account *owner = &worker->scope.account;
	const char *path = worker->path;

	if (request_check(&worker->request, err) < 0 || path_make_parents(path, owner, err) < 0)
		return -1;
	if (path_make_directory(path, owner) == 0)
		return path_add_only_entry(&worker->out, path, err);
	if (errno != EEXIST)
		return path_fail(err, "make the directory", path);
	if (path_require_directory(path, err) < 0)
		return fail(err, ERR_INVALID, "'%s' exists and is not a directory", path);
	return fail(err, ERR_CONFLICT, "the directory '%s' already exists", path);
}

int files_remove(struct worker *worker, struct error *err)
{
	if (request_check(&worker->request, err) < 0)
		return -1;
	/* Either is more likely to be a caller's unset variable than its wish. */
	if (!worker->path_given || strcmp(worker->path, "/") == 0)
		return fail(err, ERR_INVALID, "the path to remove may be neither empty nor '/'");
	if (walk_remove(worker->path, err) < 0)
		return -1;
	frame_add(&worker->out, FRAME_OK, NULL, 0);
	return 0;
}

/* An entry that has vanished since its directory was read is left out. */
static int list_entry(struct worker *worker, struct walk *walk, const struct accounts *accounts,
		      uint32_t depth, struct error *err)
{
	if (path_add_entry(&worker->out, walk->path, accounts, err) < 0 ||
	    (walk->is_dir && walk->depth < depth && walk_enter(walk, err) < 0))
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	return worker->out.len >= FRAME_DATA_MAX ? worker_flush(worker, err) : 0;
}

int files_list_dir(struct worker *worker, struct error *err)
{
	uint32_t depth = reader_u32(&worker->request.payload);
	AUTO_ACCOUNTS struct accounts accounts = { 0 };
	AUTO_WALK struct walk walk = { 0 };
	int found;

	if (request_check(&worker->request, err) < 0 ||
	    path_require_directory(worker->path, err) < 0 ||
	    walk_open(&walk, worker->path, WALK_BY_NAME, err) < 0)
		return -1;
	accounts_load(&accounts);
	while ((found = walk_next(&walk, err)) > 0)
		if (!walk.leaving && list_entry(worker, &walk, &accounts, depth, err) < 0)
			return -1;
	if (found < 0)
		return -1;
	frame_add(&worker->out, FRAME_END, NULL, 0);
	return 0;
}
