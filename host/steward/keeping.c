/*
 * keeping.c - the file backup.key.
 * Runs in: steward.
 */
#include "keeping.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

#include "lib/file.h"
#include "note.h"

#define KEY_NAME "backup.key"
#define UNSEEN_NAME "recovery.unseen"

void keeping_derive(const struct recovery_key *key, uint8_t backup_key[BACKUP_KEY_LEN])
{
	static const uint8_t purpose[] = "Redoubt backup 1";

	if (!HMAC(EVP_sha256(), key->digits, RECOVERY_DIGITS, purpose, sizeof(purpose) - 1,
		  backup_key, NULL))
		abort();
}

int keeping_store(int data_fd, const struct recovery_key *key, bool is_unseen, struct error *err)
{
	const struct recovery_text shown = recovery_format(key);
	uint8_t backup_key[BACKUP_KEY_LEN];

	keeping_derive(key, backup_key);
	if (is_unseen &&
	    file_replace(data_fd, UNSEEN_NAME, shown.text, strlen(shown.text), err) < 0)
		return -1;
	return file_replace(data_fd, KEY_NAME, backup_key, sizeof(backup_key), err);
}

int keeping_show(struct error *err)
{
	AUTO_FD int data = dir_ensure(AT_FDCWD, DATA_DIR, err);
	AUTO_BUF struct buf unseen = { 0 };
	struct recovery_key key;

	if (data < 0 ||
	    (faccessat(data, KEY_NAME, F_OK, 0) < 0 &&
	     (recovery_make(&key, err) < 0 || keeping_store(data, &key, true, err) < 0)))
		return -1;
	if (file_read(data, UNSEEN_NAME, KIB, &unseen, err) < 0)
		return err->kind == ERR_NOT_FOUND ? 0 : -1;
	printf("The recovery key, shown only this once: %s\n", (const char *)unseen.data);
	fflush(stdout);
	return unlinkat(data, UNSEEN_NAME, 0) < 0 ? fail_errno(err, "remove " UNSEEN_NAME) : 0;
}

int keeping_read(uint8_t backup_key[BACKUP_KEY_LEN], struct error *err)
{
	AUTO_FD int fd = open(DATA_DIR "/" KEY_NAME, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fd_read(fd, backup_key, BACKUP_KEY_LEN) < 0)
		return fail_errno(err, "read " DATA_DIR "/" KEY_NAME);
	return 0;
}

int keeping_check(const char *typed, const char *purpose, struct error *err)
{
	uint8_t kept[BACKUP_KEY_LEN], derived[BACKUP_KEY_LEN];
	struct recovery_key key;

	if (recovery_parse(typed, &key, err) < 0 || keeping_read(kept, err) < 0)
		return -1;
	keeping_derive(&key, derived);
	if (CRYPTO_memcmp(kept, derived, sizeof(kept)) == 0)
		return 0;
	if (note_add("recovery.refused", err, "a wrong key was given for %s", purpose) < 0)
		return -1;
	return fail(err, ERR_FORBIDDEN, "that is not this machine's recovery key");
}
