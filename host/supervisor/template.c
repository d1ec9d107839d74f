/*
 * template.c - a build's life in memory.
 * Runs in: supervisor.
 */
#include "template.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "checksum.h"
#include "discard.h"
#include "node/depot.h"

struct template *template_new(const char *team, const char *build_id)
{
	struct template *template = xcalloc(1, sizeof(*template));

	TEXT_COPY(template->team, team);
	TEXT_COPY(template->info.build_id, build_id);
	snprintf(template->place, sizeof(template->place), TEMPLATE_TEAMS_FOLDER "/%s",
		 template->info.build_id);
	list_init(&template->link);
	return template_hold(template);
}

struct template *template_stand_in(struct template *original, const char *team)
{
	struct template *template = template_new(team, original->info.build_id);

	template->original = template_hold(original);
	template->info = original->info;
	template->kind = original->kind;
	template->manifest = original->manifest;
	template->rehearsal = original->rehearsal;
	TEXT_COPY(template->place, original->place);
	return template;
}

struct template *template_hold(struct template *template)
{
	template->holders++;
	return template;
}

void template_release(struct template *template)
{
	while (template && !--template->holders) {
		struct template *original = template->original;

		if (!original)
			discard(template_path(template->place).text);
		list_remove(&template->link);
		if (template->working_set_fd)
			close(template->working_set_fd);
		buf_free(&template->description);
		buf_free(&template->tags);
		free(template);
		template = original;
	}
}

struct path template_path(const char *place)
{
	return path_of(TEMPLATES_DIR "/%s", *place ? place : "none");
}

int template_open(const struct template *template, struct error *err)
{
	const struct path path = template_path(template->place);
	AUTO_FD int dir = !template->info.is_builtin && depot_get(path.text, err) < 0
				  ? -1
				  : saved_open(AT_FDCWD, path.text, err);

	/* A built-in one was proved as it was made ready. */
	if (dir < 0 || (!template->info.is_builtin && checksum_verify(dir, false, err) < 0))
		return fail_wrap(err, "template %s", template->info.name);
	return take_fd(&dir);
}

bool template_has_stem(const struct control_template *info, const char *stem)
{
	return strcmp(stem, info->id) == 0 || strcmp(stem, info->name) == 0;
}

bool template_has_tag(const struct template *template, const char *tag)
{
	struct reader r = buf_reader(&template->tags);

	for (uint32_t left = reader_u32(&r); left; left--)
		if (strcmp(reader_text(&r), tag) == 0)
			return true;
	return false;
}

bool template_is_named(const char *id, const char *name, const char *asked)
{
	const char *tag = strchrnul(asked, ':');
	AUTO_FREE char *untagged = xmemdup(asked, (size_t)(tag - asked));

	return (!*tag || strcmp(tag + 1, NAME_DEFAULT_TAG) == 0) &&
	       (strcmp(untagged, id) == 0 || strcmp(untagged, name) == 0);
}
