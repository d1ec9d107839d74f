/*
 * template_changes.c - tagging and deleting templates.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "templates.h"

void templates_read_tags(struct fields *f, json_t *body, struct buf *out)
{
	json_t *tags = field_texts(f, body, "tags", TEMPLATE_TAGS_MAX);

	buf_u32(out, (uint32_t)json_array_size(tags));
	for (size_t i = 0; i < json_array_size(tags) && !f->bad; i++) {
		const char *tag = json_string_value(json_array_get(tags, i));

		if (!*tag || strlen(tag) >= NAME_SIZE)
			field_fault(f, "tags: each must have from 1 to %d bytes", NAME_SIZE - 1);
		buf_text(out, tag);
	}
}

static int ask_about_tags(struct request *req, enum control_op op, const char *subject,
			  answer_fn *on_answer, struct error *err)
{
	struct control_request message = request_message(req, op);
	AUTO_BUF struct buf tail = { 0 };
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ subject, "tags", NULL });
	field_require(&f, req->json, subject);
	FIELD_COPY(&f, req->json, subject, message.template.name);
	templates_read_tags(&f, req->json, &tail);
	if (!json_array_size(field_get(req->json, "tags")))
		field_fault(&f, "tags must name at least one tag");
	return f.bad ? -1 : request_ask(req, &message, &tail, on_answer);
}

static int on_tagged(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201,
			  json_pack("{so sO}", "buildID",
				    json_of_text(answer->reply.template.build_id), "tags",
				    field_get(req->json, "tags")));
}

int template_changes_tag(struct request *req, struct error *err)
{
	return ask_about_tags(req, OP_TEMPLATE_TAG, "target", on_tagged, err);
}

int template_changes_untag(struct request *req, struct error *err)
{
	if (json_object_size(req->json))
		return ask_about_tags(req, OP_TEMPLATE_UNTAG, "name", reply_no_content, err);
	/* With no body, "tags" is a name like any other. */
	req->params[0] = xstrdup("tags");
	return template_changes_delete(req, err);
}

static int on_no_snapshot(struct request *req, struct error *err)
{
	if (err->kind != ERR_NOT_FOUND)
		return -1;
	return fail(err, ERR_NOT_FOUND, "template or snapshot \"%.128s\" was not found",
		    req->params[0]);
}

static int on_no_template(struct request *req, struct error *err)
{
	req->on_failure = on_no_snapshot;
	return err->kind == ERR_NOT_FOUND ? snapshots_delete(req, err) : -1;
}

/* Only a snapshot is deleted by a name with a tag. */
int template_changes_delete(struct request *req, struct error *err)
{
	struct control_request message;

	if (strchr(req->params[0], ':'))
		return snapshots_delete(req, err);
	if (templates_message(req, OP_TEMPLATE_DELETE, &message, err) < 0)
		return -1;
	req->on_failure = on_no_template;
	return request_ask(req, &message, NULL, reply_no_content);
}

static int on_kept_private(struct request *req, const struct answer *answer, struct error *err)
{
	const struct control_template *template = &answer->reply.template;

	if (template->is_builtin)
		return fail(err, ERR_FORBIDDEN, "template %s is built in: every team has it",
			    template->name);
	return reply_json(req, 200, json_pack("{s[o]}", "names", json_of_text(template->name)));
}

int template_changes_publish(struct request *req, struct error *err)
{
	struct control_request message;
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "public", NULL });
	if (field_flag(&f, req->json, "public", false))
		field_fault(&f, "public: true is not supported: a template belongs to one team. "
				"Build it in each team that needs it");
	if (f.bad || templates_message(req, OP_TEMPLATE_GET, &message, err) < 0)
		return -1;
	return request_ask(req, &message, NULL, on_kept_private);
}
