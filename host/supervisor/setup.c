/*
 * setup.c - an appliance's first secrets, stored in one transaction.
 * Runs in: supervisor, at start-up.
 */
#include "setup.h"

#include <stdio.h>
#include <string.h>

#include "directory.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "pki.h"

#define FILE_LEN_MAX (32 * KIB)

enum { FILE_ADMIN_KEY, FILE_CA_CERTIFICATE, FILE_CA_KEY, FILE_COUNT };
static const char *const file_names[FILE_COUNT] = { "admin.key", "ca.pem", "ca.key" };

/* Gives its text in `content`, or NULL if it is absent. */
static int read_optional(const char *dir, int file, struct buf *content, const char **text,
			 struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/%s", dir, file_names[file]);

	*text = NULL;
	if (file_read(AT_FDCWD, path, FILE_LEN_MAX, content, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	if (memchr(content->data, 0, content->len))
		return fail(err, ERR_INVALID, "%s is binary or UTF-16: save it as plain text",
			    file_names[file]);
	*text = conf_trim((char *)content->data);
	return 0;
}

static int read_key(const char *dir, char key[KEY_SIZE], struct error *err)
{
	AUTO_BUF struct buf content = { 0 };
	const size_t prefix_len = strlen(KEY_PREFIX);
	const char *text;

	if (read_optional(dir, FILE_ADMIN_KEY, &content, &text, err) < 0)
		return -1;
	if (text && (strncmp(text, KEY_PREFIX, prefix_len) != 0 ||
		     strlen(text) != prefix_len + KEY_DIGITS ||
		     strspn(text + prefix_len, "0123456789abcdef") != KEY_DIGITS))
		return fail(err, ERR_INVALID,
			    "admin.key must hold only " KEY_PREFIX " and %d of 0-9 and a-f",
			    KEY_DIGITS);
	text_copy(key, KEY_SIZE, text ? text : "");
	return 0;
}

static int read_ca(const char *dir, struct credential *ca, struct error *err)
{
	AUTO_BUF struct buf certificate_file = { 0 };
	AUTO_BUF struct buf key_file = { 0 };
	const char *certificate, *key;

	if (read_optional(dir, FILE_CA_CERTIFICATE, &certificate_file, &certificate, err) < 0 ||
	    read_optional(dir, FILE_CA_KEY, &key_file, &key, err) < 0)
		return -1;
	if (!certificate != !key)
		return fail(err, ERR_INVALID, "%s is there, but %s is not",
			    key ? "ca.key" : "ca.pem", key ? "ca.pem" : "ca.key");
	return key ? pki_import_ca(certificate, key, ca, err) : 0;
}

int setup_check(const char *dir, struct error *err)
{
	AUTO_CREDENTIAL struct credential ca = { 0 };
	char key[KEY_SIZE];

	return read_key(dir, key, err) < 0 ? -1 : read_ca(dir, &ca, err);
}

static int fill(struct db *db, const char *dir, struct error *err)
{
	AUTO_CREDENTIAL struct credential ca = { 0 };
	struct control_team team = { .name = "default" };
	struct control_key key = { .name = "administrator", .role = ROLE_ADMINISTRATOR };
	char secret[KEY_SIZE], node_id[9];

	secret_hex(node_id, sizeof(node_id));
	if (read_key(dir, secret, err) < 0 || read_ca(dir, &ca, err) < 0 ||
	    (!ca.key && pki_make_ca(node_id, &ca, err) < 0))
		return -1;
	/* It is shown before it is stored, or a power cut could leave a key that nobody saw. */
	if (!*secret) {
		secret_key(secret);
		printf("The administrator's key, shown only this once: %s\n", secret);
		fflush(stdout);
	}
	db_run(db,
	       "INSERT INTO appliance VALUES ('node_id', ?), ('ca_certificate', ?), ('ca_key', ?)",
	       "ttt", node_id, ca.certificate, ca.key);
	directory_add_team(db, &team);
	TEXT_COPY(key.team_id, team.id);
	directory_add_key(db, &key, secret);
	explicit_bzero(secret, sizeof(secret));
	return 0;
}

int setup_run(const char *dir, struct error *err)
{
	struct db db = db_begin(err);

	if (!db_run(&db, "SELECT 1 FROM appliance", "") && !db.failed && fill(&db, dir, err) < 0)
		db.failed = true;
	if (db_commit(&db) < 0)
		return -1;
	for (int i = 0; i < FILE_COUNT; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", dir, file_names[i]);

		unlink(path);
	}
	rmdir(dir);
	return 0;
}
