/*
 * maintenance.c - the commands backup, restore, support, clock set and reset.
 * Runs in: redoubt. A recovery key is never an argument, which other users could read.
 */
#include "maintenance.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "command.h"
#include "download.h"
#include "lib/file.h"
#include "prompt.h"
#include "secret.h"
#include "text.h"

const struct flag opt_recovery_key = { 0, "recovery-key-file", "FILE",
				       "has this appliance's recovery key (default: ask)" };
static const struct flag opt_backup_key = {
	0, "backup-key-file", "FILE", "has the recovery key of the appliance that made the backup"
};

int maintenance_read_key(const char *path, const char *name, struct recovery_key *key,
			 struct error *err)
{
	AUTO_JSON json_t *typed = json_object();
	AUTO_BUF struct buf text = { 0 };

	if (!path)
		return secret_read(typed, name, err) < 0
			       ? -1
			       : recovery_parse(member_text(typed, name), key, err);
	if (file_read(AT_FDCWD, path, KIB, &text, err) < 0)
		return -1;
	if (memchr(text.data, 0, text.len))
		return fail(err, ERR_INVALID, "%s is binary or UTF-16: save it as plain text",
			    path);
	return recovery_parse((const char *)text.data, key, err) < 0 ? fail_wrap(err, "%s", path)
								     : 0;
}

static int command_backup(struct client *client, const struct arguments *args, struct error *err)
{
	return download_to(client, OWN_ROUTES "/backup", args->words[0], err);
}

static int command_support(struct client *client, const struct arguments *args, struct error *err)
{
	return download_to(client, OWN_ROUTES "/support", args->words[0], err);
}

static int command_restore(struct client *client, const struct arguments *args, struct error *err)
{
	const char *path = args->words[0], *backup_key_path = arguments_get(args, &opt_backup_key);
	const char *own_key_path = arguments_get(args, &opt_recovery_key);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct recovery_key own, of_backup;

	if (fd < 0)
		return fail_errno(err, "open %s", path);
	if (prompt_consent(
		    args, "Replace all teams, keys, sandboxes, templates and volumes, and restart?",
		    err) < 0 ||
	    maintenance_read_key(own_key_path, "recovery key of this appliance", &own, err) < 0)
		return -1;
	of_backup = own;
	if ((backup_key_path || prompt_is_possible()) &&
	    maintenance_read_key(backup_key_path, "recovery key of the backup", &of_backup, err) <
		    0)
		return -1;
	client_begin_slow(client, "POST", OWN_ROUTES "/restore");
	http_header(&client->api, "X-Recovery-Key", "%s", own.digits);
	http_header(&client->api, "X-Backup-Key", "%s", of_backup.digits);
	if (client_upload(&client->api, fd, NULL, err) < 0)
		return fail_wrap(err, "%.60s", path);
	text_report("the appliance is restarting, with the backup's keys and CA");
	return 0;
}

static int command_set_clock(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = json_object();
	const time_t now = time(NULL);
	struct tm utc;
	char text[32];

	strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&now, &utc));
	if (member_set_text(request, "time", args->count ? args->words[0] : text, err) < 0)
		return -1;
	return client_call(client, "PUT", OWN_ROUTES "/clock", request, NULL, err);
}

static int command_reset(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = NULL;
	struct recovery_key key;

	if (prompt_consent(args,
			   "Destroy all of the appliance's data, its settings and its audit log?",
			   err) < 0 ||
	    maintenance_read_key(arguments_get(args, &opt_recovery_key), "recovery key", &key,
				 err) < 0)
		return -1;
	request = json_pack("{ss}", "recoveryKey", key.digits);
	if (client_call_slow(client, "POST", OWN_ROUTES "/reset", request, NULL, err) < 0)
		return -1;
	text_report("the disk's key is destroyed; the appliance is restarting as a new one");
	return 0;
}

const struct command maintenance_commands[] = {
	{ "backup",
	  "FILE",
	  "write all that the appliance stores to one encrypted file",
	  command_backup,
	  { 1, 1, FLAGS(&opt_node), false },
	  "redoubt backup monday.backup",
	  COMMAND_SILENT },
	{ "restore",
	  "FILE",
	  "replace all that the appliance stores with a backup",
	  command_restore,
	  { 1, 1, FLAGS(&opt_recovery_key, &opt_backup_key, &opt_yes), false },
	  "redoubt restore monday.backup",
	  COMMAND_SILENT },
	{ "support",
	  "FILE",
	  "write the appliance's log and a description of its hardware, with no secrets",
	  command_support,
	  { 1, 1, FLAGS(&opt_node), false },
	  "redoubt support support.tar.gz",
	  COMMAND_SILENT },
	{ "clock set",
	  "[TIME]",
	  "set the appliance's clock, by default from this machine's",
	  command_set_clock,
	  { 0, 1, FLAGS(&opt_node), false },
	  "redoubt clock set\n"
	  "redoubt clock set 2030-01-31T14:05:00Z",
	  COMMAND_SILENT },
	{ "reset",
	  "",
	  "destroy the key of the appliance's disk, and with it all data",
	  command_reset,
	  { 0, 0, FLAGS(&opt_recovery_key, &opt_yes, &opt_node), false },
	  "redoubt reset",
	  COMMAND_SILENT },
	{ NULL },
};
