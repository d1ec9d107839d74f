/*
 * discard.c - a job that deletes one path.
 * Runs in: supervisor.
 */
#include "discard.h"

#include "image.h"
#include "job.h"
#include "lib/file.h"
#include "saved.h"

struct discarding {
	struct job job;
	struct path path;
};

static int delete_files(struct job *job, UNUSED struct error *err)
{
	dir_delete(CONTAINER_OF(job, struct discarding, job)->path.text);
	return 0;
}

static void on_deleted(struct job *job, UNUSED const struct error *failure)
{
	free(CONTAINER_OF(job, struct discarding, job));
	image_collect();
}

void discard(const char *path)
{
	struct discarding *discarding = xcalloc(1, sizeof(*discarding));

	discarding->path = path_of("%s", path);
	job_start(&discarding->job, delete_files, on_deleted);
}
