/*
 * templates.c - reading the templates that a sandbox can start from, their builds and their tags.
 * Trusts: the supervisor's answers, and nothing in a request.
 *
 * The supervisor lists builds. Each reply here is a view of that list.
 */
#include "templates.h"

#include <string.h>
#include <strings.h>

#include "page.h"

struct view {
	json_t *builds; /* by id; the ready ones first, oldest first */
	const char *name; /* of the one template that is wanted, or NULL */
	step_fn *show;
};

static const char *text_of(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static bool has_text(const json_t *array, const char *text, size_t len)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		const char *item = json_string_value(json_array_get(array, i));

		if (strlen(item) == len && strncasecmp(item, text, len) == 0)
			return true;
	}
	return false;
}

static bool is_default(const json_t *build)
{
	return has_text(json_object_get(build, "tags"), DEFAULT_TAG, strlen(DEFAULT_TAG));
}

const char *templates_status_name(uint8_t status)
{
	static const char *const names[] = { "waiting", "building", "ready", "error" };

	return names[MIN(status, BUILD_ERROR)];
}

json_t *templates_describe_build(const struct control_template *build, struct reader *tail)
{
	return json_pack(
		"{so so so so ss sb so so so so so so ss}", "templateID", json_of_text(build->id),
		"buildID", json_of_text(build->build_id), "name", json_of_text(build->name), "tags",
		json_of_list(reader_list(tail)), "status", templates_status_name(build->status),
		"builtIn", build->is_builtin, "cpuCount", json_of_number(build->vcpus), "memoryMB",
		json_of_number(build->memory_mib), "diskSizeMB", json_of_number(build->disk_mib),
		"storedMB", json_of_number(build->stored_mib), "createdAt",
		json_of_time(build->created_ms), "updatedAt", json_of_time(build->created_ms),
		"envdVersion", ENVD_VERSION);
}

static void release(void *state)
{
	json_decref(((struct view *)state)->builds);
}

static bool is_named(const struct control_template *build, const char *name)
{
	return strcasecmp(build->name, name) == 0 || strcmp(build->id, name) == 0;
}

static void take_builds(struct view *view, const struct answer *answer)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		if ((!view->name || is_named(&item.template, view->name)) &&
		    !json_object_get(view->builds, item.template.build_id))
			json_object_set_new(view->builds, item.template.build_id,
					    templates_describe_build(&item.template, &tail));
}

static int on_last_list(struct request *req, const struct answer *answer, struct error *err)
{
	struct view *view = req->state;

	take_builds(view, answer);
	if (view->name && !json_object_size(view->builds))
		return fail(err, ERR_NOT_FOUND, "template \"%.128s\" does not exist", view->name);
	return view->show(req, err);
}

static int on_ready_builds(struct request *req, const struct answer *answer,
			   UNUSED struct error *err)
{
	take_builds(req->state, answer);
	return request_ask_plain(req, OP_BUILD_LIST, on_last_list);
}

/* With a name, that template's builds of any status; without, all that are ready. */
static int open_view(struct request *req, const char *name, step_fn *show)
{
	struct view *view = request_state_new(req, sizeof(*view), release);

	*view = (struct view){ json_object(), name, show };
	return request_ask_plain(req, OP_TEMPLATE_LIST, name ? on_ready_builds : on_last_list);
}

/* The SDKs require every field. No use of a template is counted. */
static json_t *template_new(json_t *build)
{
	json_t *name = json_object_get(build, "name"), *builtin = json_object_get(build, "builtIn");

	return json_pack("{sO s[O] s[O] sO sO sO s[] sn sn si si}", "templateID",
			 json_object_get(build, "templateID"), "names", name, "aliases", name,
			 "public", builtin, "isDefault", builtin, "createdAt",
			 json_object_get(build, "createdAt"), "tags", "createdBy", "lastSpawnedAt",
			 "spawnCount", 0, "buildCount", 0);
}

/* A template shows its default build, or else its newest ready one, or else its newest. */
static bool is_shown_before(const json_t *build, const json_t *template)
{
	const char *shown = text_of(template, "buildStatus");

	if (shown && strcmp(text_of(build, "status"), "ready") != 0)
		return strcmp(shown, "ready") != 0 &&
		       strcmp(text_of(build, "createdAt"), text_of(template, "updatedAt")) >= 0;
	return !is_default(template);
}

static void template_add(json_t *template, json_t *build)
{
	static const char *const shown[] = { "buildID",	 "cpuCount",  "memoryMB",   "diskSizeMB",
					     "storedMB", "updatedAt", "envdVersion" };
	json_t *count = json_object_get(template, "buildCount");

	if (is_shown_before(build, template)) {
		for (size_t i = 0; i < ARRAY_LEN(shown); i++)
			json_object_set(template, shown[i], json_object_get(build, shown[i]));
		json_object_set(template, "buildStatus", json_object_get(build, "status"));
	}
	if (strcmp(text_of(build, "status"), "ready") == 0)
		json_array_extend(json_object_get(template, "tags"),
				  json_object_get(build, "tags"));
	json_integer_set(count, json_integer_value(count) + 1);
}

static json_t *group_builds(const struct view *view)
{
	AUTO_JSON json_t *by_id = json_object();
	json_t *templates = json_array(), *build;
	const char *build_id;

	json_object_foreach(view->builds, build_id, build) {
		const char *id = text_of(build, "templateID");

		if (!json_object_get(by_id, id)) {
			json_object_set_new(by_id, id, template_new(build));
			json_array_append(templates, json_object_get(by_id, id));
		}
		template_add(json_object_get(by_id, id), build);
	}
	return templates;
}

static int show_all(struct request *req, UNUSED struct error *err)
{
	return reply_json(req, 200, group_builds(req->state));
}

int templates_list_v1(struct request *req, UNUSED struct error *err)
{
	return open_view(req, NULL, show_all);
}

static int show_page(struct request *req, struct error *err)
{
	AUTO_JSON json_t *templates = group_builds(req->state);
	json_t *page = page_of(req, templates, "templateID", err);

	return page ? reply_json(req, 200, page) : -1;
}

int templates_list_v2(struct request *req, UNUSED struct error *err)
{
	return open_view(req, NULL, show_page);
}

/* Whether the query's list with commas is empty, or has one of `texts`. */
static bool passes(const struct request *req, const char *parameter, const json_t *texts)
{
	const char *at = pairs_text(&req->query, parameter);

	if (!*at)
		return true;
	for (size_t len; len = strcspn(at, ","), !has_text(texts, at, len); at += len + 1)
		if (!at[len])
			return false;
	return true;
}

static json_t *page_of_builds(struct request *req, struct error *err)
{
	const struct view *view = req->state;
	AUTO_JSON json_t *wanted = json_array();
	const char *id;
	json_t *build;

	json_object_foreach(view->builds, id, build) {
		AUTO_JSON json_t *status = json_pack("[O]", json_object_get(build, "status"));

		/* A tag comes to a build only once that is ready. */
		if (strcmp(text_of(build, "status"), "ready") != 0)
			json_array_clear(json_object_get(build, "tags"));
		if (passes(req, "statuses", status) &&
		    passes(req, "tags", json_object_get(build, "tags")))
			json_array_append(wanted, build);
	}
	return page_of(req, wanted, "buildID", err);
}

static int show_builds(struct request *req, struct error *err)
{
	json_t *page = page_of_builds(req, err);

	return page ? reply_json(req, 200, page) : -1;
}

int templates_list_builds(struct request *req, struct error *err)
{
	static const char *const names[] = { "limit", "nextToken", "statuses", "tags", NULL };

	if (request_query_only(req, names, err) < 0)
		return -1;
	return open_view(req, req->params[0], show_builds);
}

static int show_with_builds(struct request *req, struct error *err)
{
	AUTO_JSON json_t *templates = group_builds(req->state);
	json_t *template = json_array_get(templates, 0), *page = page_of_builds(req, err);

	if (!page)
		return -1;
	json_object_set_new(template, "builds", page);
	return reply_json(req, 200, json_incref(template));
}

int templates_get_v1(struct request *req, UNUSED struct error *err)
{
	return open_view(req, req->params[0], show_with_builds);
}

static int show_with_default(struct request *req, UNUSED struct error *err)
{
	const struct view *view = req->state;
	AUTO_JSON json_t *templates = group_builds(view);
	json_t *template = json_array_get(templates, 0);

	if (is_default(template))
		json_object_set(template, "defaultBuild",
				json_object_get(view->builds, text_of(template, "buildID")));
	return reply_json(req, 200, json_incref(template));
}

int templates_get_v2(struct request *req, UNUSED struct error *err)
{
	return open_view(req, req->params[0], show_with_default);
}

static int show_tags(struct request *req, UNUSED struct error *err)
{
	const struct view *view = req->state;
	json_t *out = json_array(), *build;
	const char *id;

	json_object_foreach(view->builds, id, build) {
		json_t *tags = json_object_get(build, "tags");
		const bool is_ready = strcmp(text_of(build, "status"), "ready") == 0;

		for (size_t i = 0; is_ready && i < json_array_size(tags); i++)
			json_array_append_new(out, json_pack("{sO ss sO}", "tag",
							     json_array_get(tags, i), "buildID", id,
							     "createdAt",
							     json_object_get(build, "createdAt")));
	}
	return reply_json(req, 200, out);
}

int templates_list_tags(struct request *req, UNUSED struct error *err)
{
	return open_view(req, req->params[0], show_tags);
}

static int reply_found(struct request *req, const char *id, bool is_public)
{
	return reply_json(
		req, 200,
		json_pack("{so sb}", "templateID", json_of_text(id), "public", is_public));
}

static int on_snapshots(struct request *req, const struct answer *answer, struct error *err)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		if (snapshots_match(&item.snapshot, req->params[0]))
			return reply_found(req, item.snapshot.id, false);
	return fail(err, ERR_NOT_FOUND, "template \"%.128s\" does not exist", req->params[0]);
}

/* Without a tag, any will do. */
static int on_candidates(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const char *asked = req->params[0], *colon = strchrnul(asked, ':');
	AUTO_FREE char *name = xmemdup(asked, (size_t)(colon - asked));
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail)) {
		AUTO_JSON json_t *tags = json_of_list(reader_list(&tail));

		if (is_named(&item.template, name) &&
		    (!*colon || has_text(tags, colon + 1, strlen(colon + 1))))
			return reply_found(req, item.template.id, item.template.is_builtin);
	}
	return request_ask_plain(req, OP_SNAPSHOT_LIST, on_snapshots);
}

int templates_find(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_TEMPLATE_LIST, on_candidates);
}

int templates_message(const struct request *req, enum control_op op,
		      struct control_request *message, struct error *err)
{
	*message = request_message(req, op);
	if (!TEXT_COPY(message->template.name, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "template \"%.64s...\" does not exist",
			    req->params[0]);
	if (req->params[1] && !TEXT_COPY(message->template.build, req->params[1]))
		return fail(err, ERR_NOT_FOUND, "build %.40s... was not found", req->params[1]);
	return 0;
}

/* A jailed `builder` wrote it, so it may be anything. */
static void add_description(json_t *out, struct reader r)
{
	AUTO_JSON json_t *more = json_object();

	if (reader_u32(&r) != DESCRIPTION_VERSION)
		return;
	json_object_set_new(more, "user", json_of_text(reader_text(&r)));
	json_object_set_new(more, "workdir", json_of_text(reader_text(&r)));
	json_object_set_new(more, "env", json_of_map(reader_list(&r)));
	json_object_set_new(more, "entrypoint", json_of_list(reader_list(&r)));
	json_object_set_new(more, "cmd", json_of_list(reader_list(&r)));
	json_object_set_new(more, "ports", json_of_list(reader_list(&r)));
	json_object_set_new(more, "startCmd", json_of_text(reader_text(&r)));
	json_object_set_new(more, "readyCmd", json_of_text(reader_text(&r)));
	json_object_set_new(more, "from", json_of_text(reader_text(&r)));
	if (!r.bad)
		json_object_update(out, more);
}

static int on_inspected(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	json_t *out = templates_describe_build(&answer->reply.template, &tail);

	add_description(out, tail);
	return reply_json(req, 200, out);
}

int templates_inspect(struct request *req, struct error *err)
{
	struct control_request message;

	if (templates_message(req, OP_TEMPLATE_GET, &message, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, on_inspected);
}

static json_t *describe_recent(const struct control_reply *item, struct reader tail)
{
	return templates_describe_build(&item->template, &tail);
}

static int on_recent(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe_recent);
}

int templates_list_recent(struct request *req, struct error *err)
{
	if (request_query_only(req, (const char *const[]){ NULL }, err) < 0)
		return -1;
	return request_ask_plain(req, OP_BUILD_LIST, on_recent);
}
