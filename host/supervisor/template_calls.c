/*
 * template_calls.c - listing, tagging and deleting templates.
 * Runs in: supervisor.
 */
#include <string.h>

#include "build.h"
#include "builtin.h"
#include "catalogue.h"
#include "handlers.h"

static void send_item(const struct template *template, void *call)
{
	call_item(call, &(struct control_reply){ .template = template->info }, &template->tags);
}

int template_call_list(struct call *call, struct error *err)
{
	if (!builtin_base(err))
		return -1;
	builtin_each(send_item, call);
	CATALOGUE_EACH(build)
		if (strcmp(build->team, call->key.team_id) == 0)
			send_item(build, call);
	call_done(call, NULL, NULL, -1);
	return 0;
}

static const char *asked_name(struct call *call)
{
	TEXT_SEAL(call->request.template.name);
	return call->request.template.name;
}

int template_call_get(struct call *call, struct error *err)
{
	const struct template *template = catalogue_find(call->key.team_id, asked_name(call), err);
	AUTO_BUF struct buf tail = { 0 };

	if (!template)
		return -1;
	buf_add(&tail, template->tags.data, template->tags.len);
	buf_add(&tail, template->description.data, template->description.len);
	call_done(call, &(struct control_reply){ .template = template->info }, &tail, -1);
	return 0;
}

static void on_changed(void *context, struct template *build, const struct error *failure)
{
	struct call *call = context;
	const struct event_source source = { build->team, call->key.id, build->info.id, false };

	if (failure) {
		call_fail(call, failure);
		return;
	}
	event_emit(source,
		   call->request.op == OP_TEMPLATE_DELETE ? "template.deleted"
		   : call->request.op == OP_TEMPLATE_TAG  ? "template.tagged"
							  : "template.untagged",
		   "%s", call->request.template.name);
	call_done(call, &(struct control_reply){ .template = build->info }, &build->tags, -1);
}

static int refuse_builtin(struct error *err)
{
	return fail(err, ERR_FORBIDDEN, "a built-in template cannot be tagged or deleted");
}

int template_call_tag(struct call *call, struct error *err)
{
	struct template *build = catalogue_find(call->key.team_id, asked_name(call), err);
	AUTO_BUF struct buf tags = { 0 };

	if (!build || build_read_tags(reader_list(&call->tail), NULL, &tags, err) < 0)
		return -1;
	if (build->info.is_builtin)
		return refuse_builtin(err);
	catalogue_change(CATALOGUE_TAG, build, &tags, on_changed, call);
	return 0;
}

/* For a request that is about a whole template. */
static struct template *find_whole(struct call *call, struct name *name, struct error *err)
{
	const bool is_name = name_read(asked_name(call), "template", name, err) == 0;
	struct template *build =
		is_name ? catalogue_find_stem(call->key.team_id, name->stem) : NULL;

	if (!is_name)
		name->stem[0] = '\0';
	if (!build && builtin_has(name->stem))
		refuse_builtin(err);
	else if (!build)
		error_set(err, ERR_NOT_FOUND, "template \"%s\" does not exist", asked_name(call));
	else if (name->has_tag)
		error_set(err, ERR_INVALID,
			  "\"%s\" names one tag: give the template's name alone, or remove the tag",
			  asked_name(call));
	return build && !name->has_tag ? build : NULL;
}

int template_call_untag(struct call *call, struct error *err)
{
	AUTO_BUF struct buf tags = { 0 };
	struct name name;
	struct template *build = find_whole(call, &name, err);

	if (!build || build_read_tags(reader_list(&call->tail), NULL, &tags, err) < 0)
		return -1;
	catalogue_change(CATALOGUE_UNTAG, build, &tags, on_changed, call);
	return 0;
}

int template_call_delete(struct call *call, struct error *err)
{
	struct name name;
	struct template *build = find_whole(call, &name, err);
	struct template *unfinished;

	if (!*name.stem || name.has_tag || !build_knows_template(call->key.team_id, name.stem))
		return -1;
	unfinished = build_cancel_all(call->key.team_id, name.stem);
	if (build || unfinished)
		catalogue_change(CATALOGUE_DELETE, build ? build : unfinished, &(struct buf){ 0 },
				 on_changed, call);
	else /* all of its builds had failed */
		call_done(call, NULL, NULL, -1);
	template_release(unfinished);
	return 0;
}
