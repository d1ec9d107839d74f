/*
 * dockerfile_copy.c - the arguments of COPY and ADD. template_context.c finds their files.
 * Runs in: redoubt.
 */
#include <string.h>

#include "dockerfile_stage.h"

static int add_document(struct stage *stage, const json_t *document, json_t *documents,
			struct error *err)
{
	const char *name = member_text(document, "name"), *body = member_text(document, "body");
	AUTO_FREE char *text = json_is_true(json_object_get(document, "expands"))
				       ? words_expand_document(body, &stage->scope, err)
				       : xstrdup(body);

	if (!text)
		return -1;
	if (strchr(name, '/') || !name[strspn(name, ".")])
		return fail(err, ERR_INVALID, "the here-document %.60s is not named like a file",
			    name);
	return member_set_text(documents, name, text, err);
}

/* Docker cuts these at every blank, quoted or not: a name with one needs the JSON form. */
static json_t *split_paths(const struct instruction *in)
{
	AUTO_FREE char *text = xstrdup(in->text);
	json_t *words = json_array();

	for (size_t i = 0; i < json_array_size(in->documents); i++) {
		const char *word = member_text(json_array_get(in->documents, i), "word");

		memset(strstr(text, word), ' ', strlen(word));
	}
	for (char *rest = text, *word; (word = strsep(&rest, BLANKS));)
		if (*word)
			json_array_append_new(words, json_string(word));
	return words;
}

static int check_source(const struct instruction *in, const char *source, struct error *err)
{
	if (strstr(source, "://") || strncmp(source, "git@", 4) == 0)
		return fail(err, ERR_UNSUPPORTED,
			    "%s of a URL is not supported: fetch it in a RUN, with curl or git",
			    in->keyword);
	return *source ? 0 : fail(err, ERR_INVALID, "a source of %s comes to nothing", in->keyword);
}

/* Copied files are root's, whoever the USER is. */
static int add_options(struct stage *stage, const struct instruction *in, json_t *args,
		       struct error *err)
{
	const char *mode;

	if (stage_expand_into(stage, member_text(in->options, "chown"), args, err) < 0 ||
	    stage_expand_into(stage, member_text(in->options, "chmod"), args, err) < 0)
		return -1;
	if (!*item_text(args, 2))
		json_array_set_new(args, 2, json_string("0:0"));
	mode = item_text(args, 3);
	if (mode[strspn(mode, "01234567")] || strlen(mode + strspn(mode, "0")) > 4 ||
	    (!*mode && json_object_get(in->options, "chmod")))
		return fail(err, ERR_UNSUPPORTED, "--chmod takes an octal mode, such as 755");
	return 0;
}

int stage_copy(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *words = in->list ? json_incref(in->list) : split_paths(in);
	AUTO_JSON json_t *sources = json_array();
	AUTO_JSON json_t *documents = json_object();
	AUTO_JSON json_t *args = json_pack("[s]", ".");
	const size_t count = json_array_size(words);

	if (count < (json_array_size(in->documents) ? 1U : 2U))
		return fail(err, ERR_INVALID, "%s takes sources and a destination", in->keyword);
	for (size_t i = 0; i + 1 < count; i++)
		if (stage_expand_into(stage, item_text(words, i), sources, err) < 0 ||
		    check_source(in, item_text(sources, i), err) < 0)
			return -1;
	for (size_t i = 0; i < json_array_size(in->documents); i++)
		if (add_document(stage, json_array_get(in->documents, i), documents, err) < 0)
			return -1;
	if (stage_expand_into(stage, item_text(words, count - 1), args, err) < 0 ||
	    add_options(stage, in, args, err) < 0)
		return -1;
	if (!*item_text(args, 1))
		return fail(err, ERR_INVALID, "the destination of %s comes to nothing",
			    in->keyword);
	return json_object_update_new(stage_add_step(stage, in, "COPY", json_incref(args)),
				      json_pack("{sO sO sb}", "sources", sources, "documents",
						documents, "isAdd",
						strcmp(in->keyword, "ADD") == 0));
}
