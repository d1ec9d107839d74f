/*
 * description.c - decoding and encoding.
 * Runs in: builder. Trusts: no byte of a configuration, which an `importer` or a builder wrote.
 */
#include "description.h"

#include <string.h>

#include "lib/control_protocol.h"

void description_set(char **field, const char *text)
{
	char *copy = xstrdup(text);

	free(*field);
	*field = copy;
}

static json_t *read_env(struct reader *r)
{
	struct text_list list = reader_list(r);
	json_t *env = json_object();

	for (uint32_t i = 0; i < list.count; i++) {
		const char *entry = reader_text(&list.items);
		AUTO_FREE char *name = xmemdup(entry, strcspn(entry, "="));
		const char *rest = entry + strlen(name);

		if (*name && *rest) /* Docker too leaves out one that has no value */
			json_object_set_new_nocheck(env, name, json_string_nocheck(rest + 1));
	}
	return env;
}

static void read_config(struct description *description, struct reader *r)
{
	const char *user = reader_text(r);

	description->user = xstrdup(*user ? user : "root");
	description->workdir = xstrdup(reader_text(r));
	description->env = read_env(r);
	description->entrypoint = words_read(r);
	description->cmd = words_read(r);
	description->ports = words_read(r);
}

static void read_commands(struct description *description, struct reader *r)
{
	description->start = xstrdup(reader_text(r));
	description->ready = xstrdup(reader_text(r));
	description->from = xstrdup(reader_text(r));
	description->start_user = xstrdup(r->left ? reader_text(r) : "root");
	description->start_workdir = xstrdup(r->left ? reader_text(r) : "");
	description->start_ports = r->left ? words_read(r) : json_array();
}

int description_read_image(struct description *description, struct reader config, struct error *err)
{
	struct reader nothing = reader_of(NULL, 0);
	AUTO_FREE char *workdir = NULL;

	read_config(description, &config);
	read_commands(description, &nothing);
	workdir = description->workdir;
	description->workdir = xasprintf("%s%s", *workdir == '/' ? "" : "/", workdir);
	return config.bad ? fail(err, ERR_INVALID, "the image's configuration is damaged") : 0;
}

int description_read(struct description *description, struct reader bytes, struct error *err)
{
	const uint32_t version = reader_u32(&bytes);

	read_config(description, &bytes);
	read_commands(description, &bytes);
	if (version != DESCRIPTION_VERSION || bytes.bad)
		return fail(err, ERR_INCOMPATIBLE, "the template's description cannot be read");
	if (!*description->workdir) { /* a built-in one, whose commands start at home */
		free(description->workdir);
		description->workdir = strcmp(description->user, "root") == 0
					       ? xstrdup("/root")
					       : xasprintf("/home/%s", description->user);
	}
	if (!*description->start_workdir)
		description_set(&description->start_workdir, description->workdir);
	return 0;
}

void description_write_env(const struct description *description, struct buf *out)
{
	const char *name;
	json_t *value;

	buf_u32(out, (uint32_t)json_object_size(description->env));
	json_object_foreach(description->env, name, value) {
		AUTO_FREE char *entry = xasprintf("%s=%s", name, json_string_value(value));

		buf_text(out, entry);
	}
}

int description_write(const struct description *description, struct buf *out, struct error *err)
{
	buf_u32(out, DESCRIPTION_VERSION);
	buf_text(out, description->user);
	buf_text(out, description->workdir);
	description_write_env(description, out);
	words_write(out, description->entrypoint);
	words_write(out, description->cmd);
	words_write(out, description->ports);
	buf_text(out, description->start);
	buf_text(out, description->ready);
	buf_text(out, description->from);
	buf_text(out, description->start_user);
	buf_text(out, description->start_workdir);
	words_write(out, description->start_ports);
	if (out->len > DESCRIPTION_MAX)
		return fail(err, ERR_INVALID,
			    "the template's variables and commands are over the limit of %lu KiB",
			    DESCRIPTION_MAX / KIB);
	return 0;
}

void description_free(struct description *description)
{
	free(description->user);
	free(description->workdir);
	json_decref(description->env);
	json_decref(description->entrypoint);
	json_decref(description->cmd);
	json_decref(description->ports);
	free(description->start);
	free(description->ready);
	free(description->from);
	free(description->start_user);
	free(description->start_workdir);
	json_decref(description->start_ports);
	*description = (struct description){ 0 };
}
