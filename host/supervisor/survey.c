/*
 * survey.c - goes by the directories, in which a manifest is written last.
 * Runs in: supervisor.
 */
#include "survey.h"

#include <glob.h>
#include <string.h>

#include "lib/file.h"
#include "pause.h"
#include "slot.h"

#define UNFIT_NAME "update.unfit"
#define TEAMS_BUILDS TEMPLATES_DIR "/" TEMPLATE_TEAMS_FOLDER "/*"

int survey_try(const struct manifest *manifest, int dir_fd, struct error *err)
{
	struct vm vm = VM_IN_SLOT(0);
	int result;

	if (!manifest->layers)
		return 0;
	if (slot_take(&vm.slot, err) < 0)
		return -1;
	result = vm_start(&vm, manifest, dir_fd, -1, err);
	vm_release(&vm);
	slot_give_back(vm.slot);
	return result;
}

/*
 * Gives the number that fail and are not in `list`. It adds those whose fault will last: one that
 * only found the host busy must not be excused.
 */
static uint32_t list_unfit(struct buf *list, struct error *why)
{
	glob_t found = { 0 };
	uint32_t count = 0;

	glob(SAVED_DIR "/*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = found.gl_pathv[i] + sizeof(SAVED_DIR);
		struct manifest manifest;
		struct error cause;
		AUTO_FD int dir = saved_open(AT_FDCWD, found.gl_pathv[i], &cause);

		if (dir < 0 || faccessat(dir, "manifest", F_OK, 0) < 0 ||
		    (list->len && memmem(list->data, list->len, name, strlen(name))) ||
		    (saved_read_manifest(dir, &manifest, &cause) == 0 &&
		     survey_try(&manifest, dir, &cause) == 0))
			continue;
		if (cause.kind == ERR_INCOMPATIBLE || cause.kind == ERR_INVALID)
			buf_printf(list, "%s\n", name);
		*why = cause;
		count++;
	}
	globfree(&found);
	return count;
}

int survey_record_unfit(struct error *err)
{
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);
	AUTO_BUF struct buf list = { 0 };
	struct error why;

	list_unfit(&list, &why);
	return data < 0 ? -1 : file_replace(data, UNFIT_NAME, list.data, list.len, err);
}

int survey_check_fit(struct error *err)
{
	AUTO_BUF struct buf list = { 0 };
	uint32_t count;

	if (file_read(AT_FDCWD, DATA_DIR "/" UNFIT_NAME, 64 * MIB, &list, err) < 0)
		return -1;
	count = list_unfit(&list, err);
	if (count)
		return fail_wrap(
			err,
			"it cannot run the memory of %u paused sandboxes and snapshots, and that loss was not allowed",
			count);
	return 0;
}

void survey_each_image(void (*visit)(const char *path, void *context), void *context)
{
	glob_t found = { 0 };

	glob(SAVED_DIR "/*", GLOB_NOSORT, NULL, &found);
	glob(TEAMS_BUILDS, GLOB_NOSORT | GLOB_APPEND, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct manifest manifest;
		struct error ignored;
		AUTO_FD int dir = saved_open(AT_FDCWD, found.gl_pathv[i], &ignored);

		if (dir >= 0 && !saved_image_mib(dir) &&
		    saved_read_manifest(dir, &manifest, &ignored) == 0)
			visit(path_of(IMAGES_DIR "/%s.ext4", manifest.machine.image).text, context);
	}
	globfree(&found);
}

static void spare(const char *path, void *context)
{
	const glob_t *doomed = context;

	for (size_t i = 0; i < doomed->gl_pathc; i++)
		if (strcmp(doomed->gl_pathv[i], path) == 0)
			*doomed->gl_pathv[i] = '\0';
}

void survey_prune_images(void)
{
	struct builtin_template base, interpreter;
	glob_t doomed = { 0 };
	struct error ignored;

	if (settings_read_template("base", &base, &ignored) < 0 ||
	    settings_read_template(INTERPRETER_TEMPLATE, &interpreter, &ignored) < 0)
		return;
	glob(IMAGES_DIR "/*.ext4", GLOB_NOSORT, NULL, &doomed);
	spare(path_of(IMAGES_DIR "/%s.ext4", base.image).text, &doomed);
	spare(path_of(IMAGES_DIR "/%s.ext4", interpreter.image).text, &doomed);
	survey_each_image(spare, &doomed);
	for (size_t i = 0; i < doomed.gl_pathc; i++)
		if (*doomed.gl_pathv[i])
			unlink(doomed.gl_pathv[i]);
	globfree(&doomed);
}
