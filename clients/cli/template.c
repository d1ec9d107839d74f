/*
 * template.c - the commands about templates.
 * Runs in: redoubt.
 */
#include <string.h>
#include <sys/stat.h>

#include "command.h"
#include "dockerfile.h"
#include "image.h"
#include "lib/file.h"
#include "lib/reference.h"
#include "table.h"
#include "template_options.h"
#include "text.h"

static const struct flag opt_image = { 0, "image", "REF",
				       "an archive, an imported image, or one in a registry" },
			 opt_file = { 'f', "file", "FILE",
				      "the Dockerfile; - is standard input (default: DIR's)" },
			 opt_build_arg = { 0, "build-arg", "NAME=VALUE",
					   "set an ARG; may be repeated" };

static int build_and_show(struct client *client, const struct arguments *args,
			  struct template_build build, const char *source, struct error *err)
{
	AUTO_FREE char *name = build.name ? xstrdup(build.name) : template_options_name(source);
	AUTO_JSON json_t *built = NULL;
	AUTO_FREE char *shown = NULL;
	const char *tag = json_string_value(json_array_get(build.tags, 0));

	if (!*name)
		return fail(err, ERR_INVALID, "the template has no name; give one with --name");
	build.name = name;
	built = template_build(client, &build, err);
	if (!built)
		return -1;
	shown = text_printable(name, NULL);
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, built);
	else if (tag && !strchr(name, ':'))
		printf("%s:%s\n", shown, tag);
	else
		puts(shown);
	return 0;
}

static int create_from_image(struct client *client, const struct arguments *args,
			     struct template_build build, struct error *err)
{
	AUTO_JSON json_t *image = NULL;
	struct reference reference;

	build.image = arguments_get(args, &opt_image);
	if (!build.image)
		return fail(err, ERR_INVALID,
			    "--image is missing; it names an archive or an image");
	if (image_is_archive(build.image)) {
		image = image_upload(client, build.image, NULL, err);
		if (!image)
			return -1;
		build.image = member_text(image, "name");
	}
	if (image || strncmp(build.image, "sha256:", strlen("sha256:")) == 0)
		return build_and_show(client, args, build, build.image, err);
	if (reference_parse(build.image, &reference, err) < 0)
		return fail_wrap(err, "--image is no file, and no image's name");
	return build_and_show(client, args, build, reference_format(&reference).text, err);
}

static int command_create_from_image(struct client *client, const struct arguments *args,
				     struct error *err)
{
	struct template_build build;
	int result = template_options_read(args, &build, err);

	if (result == 0)
		result = create_from_image(client, args, build, err);
	json_decref(build.ports);
	return result;
}

/* As with Docker, a NAME alone takes its value from the environment, if that has one. */
static int read_build_args(const json_t *words, json_t *out, struct error *err)
{
	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i));
		AUTO_FREE char *name = xmemdup(word, strcspn(word, "="));
		const char *value = word[strlen(name)] ? word + strlen(name) + 1 : getenv(name);

		if (!*name)
			return fail(err, ERR_INVALID, "--build-arg takes NAME=VALUE");
		if (member_set_text(out, name, value, err) < 0)
			return -1;
	}
	return 0;
}

static char *find_dockerfile(const char *folder, struct error *err)
{
	static const char *const names[] = { "Dockerfile", "dockerfile", "Containerfile",
					     "e2b.Dockerfile" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		char *path =
			strcmp(folder, ".") == 0
				? xstrdup(names[i])
				: xasprintf("%s%s%s", folder,
					    folder[strlen(folder) - 1] == '/' ? "" : "/", names[i]);

		if (access(path, F_OK) == 0)
			return path;
		free(path);
	}
	error_set(err, ERR_INVALID, "%.120s has no Dockerfile; name one with --file", folder);
	return NULL;
}

static int read_dockerfile(const char *path, struct buf *text, struct error *err)
{
	if ((strcmp(path, "-") == 0 ? fd_read_all(STDIN_FILENO, DOCKERFILE_MAX, text, err)
				    : file_read(AT_FDCWD, path, DOCKERFILE_MAX, text, err)) < 0) {
		err->kind = ERR_INVALID;
		return -1;
	}
	if (strlen((const char *)text->data) != text->len)
		return fail(err, ERR_INVALID,
			    "%.120s is not UTF-8 text; save it as that, not as UTF-16", path);
	return 0;
}

static int build_folder(struct client *client, const struct arguments *args,
			struct template_build build, struct error *err)
{
	const char *folder = args->count ? args->words[0] : ".";
	const char *file = arguments_get(args, &opt_file);
	AUTO_FREE char *real = realpath(folder, NULL);
	AUTO_JSON json_t *build_args = json_object();
	AUTO_BUF struct buf text = { 0 };
	AUTO_FREE char *path = NULL;
	struct stat info;

	if (!real || stat(real, &info) < 0)
		return fail_errno(err, "open %.150s", folder);
	if (!S_ISDIR(info.st_mode))
		return fail(err, ERR_INVALID,
			    "%.120s is not a folder; name a Dockerfile with --file", folder);
	path = file ? xstrdup(file) : find_dockerfile(folder, err);
	if (!path || read_dockerfile(path, &text, err) < 0 ||
	    read_build_args(arguments_list(args, &opt_build_arg), build_args, err) < 0)
		return -1;
	build.dockerfile = (const char *)text.data;
	build.path = strcmp(path, "-") == 0 ? NULL : path;
	build.context = folder;
	build.build_args = build_args;
	return build_and_show(client, args, build, strrchr(real, '/'), err);
}

static int command_build(struct client *client, const struct arguments *args, struct error *err)
{
	struct template_build build;
	int result = template_options_read(args, &build, err);

	if (result == 0)
		result = build_folder(client, args, build, err);
	json_decref(build.ports);
	return result;
}

static int command_ls(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "names", NULL },
		{ "ID", "templateID", NULL },
		{ "TAGS", "tags", NULL },
		{ "STATUS", "buildStatus", NULL },
		{ "CPUS", "cpuCount", NULL },
		{ "MEMORY_MIB", "memoryMB", NULL },
		{ "DISK_MIB", "diskSizeMB", NULL },
		{ "BUILT", "updatedAt", table_time },
		{ NULL },
	};
	AUTO_JSON json_t *templates = client_list(client, "/templates", err);

	if (!templates)
		return -1;
	table_show(args, columns, templates);
	return 0;
}

static char *format_words(const json_t *row, const char *key)
{
	const json_t *words = json_object_get(row, key);

	return json_array_size(words) ? json_dumps(words, 0) : xstrdup("-");
}

static int command_inspect(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "Name", "name", NULL },
		{ "ID", "templateID", NULL },
		{ "Build", "buildID", NULL },
		{ "Tags", "tags", NULL },
		{ "Status", "status", NULL },
		{ "Built", "createdAt", table_time },
		{ "From", "from", NULL },
		{ "CPUs", "cpuCount", NULL },
		{ "Memory, MiB", "memoryMB", NULL },
		{ "Writable layer, MiB", "diskSizeMB", NULL },
		{ "Stored, MiB", "storedMB", NULL },
		{ "User", "user", NULL },
		{ "Directory", "workdir", NULL },
		{ "Variables", "env", NULL },
		{ "Entrypoint", "entrypoint", format_words },
		{ "Cmd", "cmd", format_words },
		{ "Ports", "ports", NULL },
		{ "Start command", "startCmd", NULL },
		{ "Ready command", "readyCmd", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *template = template_inspect(client, args->words[0], err);

	if (!template)
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, template);
	else
		table_print_record(stdout, columns, template);
	return 0;
}

static int command_tag(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = json_pack("{s[]}", "tags");

	for (int i = 1; i < args->count; i++)
		if (json_array_append_new(json_object_get(request, "tags"),
					  json_string(args->words[i])) < 0)
			return fail(err, ERR_INVALID, "a tag is not UTF-8");
	if (member_set_text(request, "target", args->words[0], err) < 0)
		return -1;
	return client_call(client, "POST", "/templates/tags", request, NULL, err);
}

/* E2B's call deletes a snapshot if no template has the name, so that is ruled out first. */
static int remove_template(struct client *client, const char *name, struct error *err)
{
	AUTO_FREE char *escaped = url_escape(name);
	AUTO_FREE char *lookup = xasprintf("/v2/templates/%s", escaped);

	if (client_call(client, "GET", lookup, NULL, NULL, err) < 0)
		return -1;
	return client_call(client, "DELETE", lookup + strlen("/v2"), NULL, NULL, err);
}

static int remove_tag(struct client *client, const char *word, struct error *err)
{
	const size_t len = strcspn(word, ":");
	AUTO_JSON json_t *request =
		json_pack("{ss% s[s]}", "name", word, len, "tags", word + len + 1);
	AUTO_JSON json_t *tagged = template_inspect(client, word, err);

	return tagged ? client_call(client, "DELETE", "/templates/tags", request, NULL, err) : -1;
}

static int command_rm(struct client *client, const struct arguments *args, struct error *err)
{
	for (int i = 0; i < args->count; i++)
		if ((strchr(args->words[i], ':') ? remove_tag : remove_template)(
			    client, args->words[i], err) < 0)
			return -1;
	return 0;
}

const struct command template_commands[] = {
	{ "template create-from-image",
	  "",
	  "make a template from an OCI or Docker image, and print its name",
	  command_create_from_image,
	  { 0, 0, FLAGS(&opt_image, TEMPLATE_FLAGS), false },
	  "redoubt template create-from-image --image app.tar --writable-layer-size 2G "
	  "--expose-port 49999\n"
	  "redoubt template create-from-image --image nginx:1.27 --name web --start-from-image",
	  0 },
	{ "template build",
	  "[DIR]",
	  "make a template from a Dockerfile, and print its name",
	  command_build,
	  { 0, 1, FLAGS(&opt_file, &opt_build_arg, TEMPLATE_FLAGS), false },
	  "redoubt template build --name app .\n"
	  "redoubt template build -f ci/Dockerfile --build-arg VERSION=3 --memory-mb 2G .",
	  0 },
	{ "template ls",
	  "",
	  "list the templates that you can use",
	  command_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt template ls",
	  0 },
	{ "template inspect",
	  "NAME[:TAG]",
	  "show a template's size, defaults and commands",
	  command_inspect,
	  { 1, 1, NULL, false },
	  "redoubt template inspect app",
	  0 },
	{ "template tag",
	  "NAME[:TAG] TAG...",
	  "give a build more tags, or move them to it",
	  command_tag,
	  { 2, INT_MAX, NULL, false },
	  "redoubt template tag app v1 stable\n"
	  "redoubt template tag app:v1 default",
	  COMMAND_SILENT },
	{ "template rm",
	  "NAME[:TAG]...",
	  "delete templates, or only tags; their sandboxes go on",
	  command_rm,
	  { 1, INT_MAX, NULL, false },
	  "redoubt template rm app:v1\n"
	  "redoubt template rm app",
	  COMMAND_SILENT },
	{ NULL },
};
