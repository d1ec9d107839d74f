/*
 * appliance.c - appliances/NAME.conf and NAME.pem, and a link to the default's name, in the user's
 * configuration folder. A key is only ever paired with the URL and the CA that came with it.
 * Runs in: redoubt.
 */
#include "appliance.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "folder.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "text.h"

#define VERSION 1
#define DEFAULT_LINK ".default"
#define NAME_SIZE sizeof(((struct appliance *)0)->name)

static char *path_of(const char *name, const char *suffix, struct error *err)
{
	AUTO_FREE char *top = folder_path(FOLDER_CONFIG, err);

	return top ? xasprintf("%s/appliances/%s%s", top, name, suffix) : NULL;
}

int appliance_check_name(const char *name, struct error *err)
{
	size_t len = 0;

	while (isalnum((unsigned char)name[len]) || (len && name[len] && strchr("._-", name[len])))
		len++;
	if (!len || name[len] || len >= NAME_SIZE)
		return fail(err, ERR_INVALID,
			    "\"%.70s\" is no name for a login; use up to 63 letters, digits, dots "
			    "and dashes",
			    name);
	return 0;
}

/* Leaves `name` empty if there is none. */
static void read_default(char name[NAME_SIZE])
{
	struct error ignored;
	AUTO_FREE char *path = path_of(DEFAULT_LINK, "", &ignored);
	const ssize_t len = path ? readlink(path, name, NAME_SIZE - 1) : 0;

	name[MAX(len, 0)] = '\0';
}

static const char *name_in_environment(void)
{
	const char *name = getenv("REDOUBT_APPLIANCE");

	return name && *name ? name : NULL;
}

int appliance_read(const char *name, struct appliance *appliance, struct error *err)
{
	static const struct conf_field fields[] = {
		{ CONF_FIELD(struct appliance, version, CONF_NUMBER), .min = VERSION,
		  .max = VERSION },
		{ CONF_FIELD(struct appliance, url, CONF_TEXT) },
		{ CONF_FIELD(struct appliance, key, CONF_TEXT) },
	};
	AUTO_FREE char *path = NULL;

	*appliance = (struct appliance){ 0 };
	name = name ? name : name_in_environment();
	if (!name)
		read_default(appliance->name);
	if (!name && !*appliance->name)
		return fail(err, ERR_INVALID,
			    "no appliance is chosen; run redoubt login URL, or set E2B_API_URL");
	if (appliance_check_name(name ? name : appliance->name, err) < 0)
		return -1;
	if (name)
		TEXT_COPY(appliance->name, name);
	path = path_of(appliance->name, ".conf", err);
	if (!path)
		return -1;
	if (conf_read(AT_FDCWD, path, fields, ARRAY_LEN(fields), appliance, err) == 0)
		return 0;
	if (err->kind == ERR_NOT_FOUND)
		return fail(err, ERR_INVALID, "there is no login %s; redoubt login ls lists them",
			    appliance->name);
	return -1;
}

char *appliance_ca_path(const struct appliance *appliance)
{
	struct error ignored;

	return path_of(appliance->name, ".pem", &ignored);
}

int appliance_choose(struct server *server, const char *name, struct error *err)
{
	static struct appliance chosen; /* the server points into it */
	const char *url = getenv("E2B_API_URL");
	AUTO_FREE char *ca = NULL;

	if (!name && !name_in_environment() && url && *url)
		return server_load(server, err);
	if (appliance_read(name, &chosen, err) < 0)
		return -1;
	*server = (struct server){ .key = chosen.key, .login = chosen.name };
	ca = appliance_ca_path(&chosen);
	if (url_parse(chosen.url, &server->api, err) < 0 ||
	    !(server->trust = connection_trust(ca, err)))
		return fail(err, ERR_INVALID,
			    "the URL or the CA of the login %s is damaged; run redoubt login again",
			    chosen.name);
	server->sandboxes = server->api;
	return 0;
}

static int open_folder(struct error *err)
{
	AUTO_FREE char *path = path_of("", "", err);

	return path ? folder_open(path, err) : -1;
}

int appliance_save(const struct appliance *appliance, const char *ca_pem, struct error *err)
{
	AUTO_FREE char *conf = xasprintf("%s.conf", appliance->name);
	AUTO_FREE char *pem = xasprintf("%s.pem", appliance->name);
	AUTO_FREE char *text = xasprintf("version = %d\nurl = %s\nkey = %s\n", VERSION,
					 appliance->url, appliance->key);
	AUTO_FD int folder_fd = open_folder(err);

	if (folder_fd < 0)
		return -1;
	unlinkat(folder_fd, conf, 0); /* or a crash could leave the old key with the new CA */
	if (file_replace(folder_fd, pem, ca_pem, strlen(ca_pem), err) < 0)
		return -1;
	return file_replace(folder_fd, conf, text, strlen(text), err);
}

int appliance_make_default(const char *name, struct error *err)
{
	AUTO_FD int folder_fd = open_folder(err);

	if (folder_fd < 0)
		return -1;
	unlinkat(folder_fd, DEFAULT_LINK, 0);
	if (symlinkat(name, folder_fd, DEFAULT_LINK) < 0)
		return fail_errno(err, "make %s the default", name);
	return 0;
}

int appliance_remove(const char *name, struct error *err)
{
	AUTO_FREE char *conf = xasprintf("%s.conf", name), *pem = xasprintf("%s.pem", name);
	AUTO_FD int folder_fd = appliance_check_name(name, err) < 0 ? -1 : open_folder(err);
	char usual[NAME_SIZE];

	if (folder_fd < 0)
		return -1;
	if (unlinkat(folder_fd, conf, 0) < 0)
		return errno == ENOENT
			       ? fail(err, ERR_INVALID,
				      "there is no login %s; redoubt login ls lists them", name)
			       : fail_errno(err, "remove %s", conf);
	unlinkat(folder_fd, pem, 0);
	read_default(usual);
	if (strcmp(usual, name) == 0)
		unlinkat(folder_fd, DEFAULT_LINK, 0);
	return 0;
}

static int is_login(const struct dirent *item)
{
	const char *dot = strrchr(item->d_name, '.');

	return dot && strcmp(dot, ".conf") == 0;
}

json_t *appliance_list(struct error *err)
{
	AUTO_FREE char *folder = path_of("", "", err);
	json_t *rows = folder ? json_array() : NULL;
	struct dirent **items = NULL;
	const int count = folder ? scandir(folder, &items, is_login, alphasort) : 0;
	char usual[NAME_SIZE];

	read_default(usual);
	for (int i = 0; i < count; i++) {
		const char *file = items[i]->d_name;
		AUTO_FREE char *name = xmemdup(file, strlen(file) - strlen(".conf"));
		struct appliance appliance;

		if (appliance_read(name, &appliance, err) < 0)
			text_report("%s", err->text);
		else
			json_array_append_new(rows, json_pack("{ss ss sb}", "name", name, "url",
							      appliance.url, "default",
							      strcmp(name, usual) == 0));
		free(items[i]);
	}
	free(items);
	return rows;
}
