/*
 * luks.c - LUKS2, with libcryptsetup.
 * Runs in: steward. Trusts: nothing in the header, which is not signed. A key counts only if it
 * matches the header's digest, and only with our cipher.
 */
#include "luks.h"

#include <json-c/json.h>
#include <libcryptsetup.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/random.h>

#include "lib/file.h"
#include "lib/run.h"

#define NAME "data"
#define CIPHER "aes"
#define MODE "xts-plain64"
#define HEADER_LEN (16 * MIB)
#define KEPT_KEY "disk.key" /* in RUN_DIR, which is memory; root can ask the kernel for it too */

/* A slot's token has the slot's number. */
#define TOKEN_OPEN SLOT_COUNT
#define TYPE_SEALED "redoubt-tpm-1"
#define TYPE_OPEN "redoubt-open-1"

static void stay_silent(UNUSED int level, UNUSED const char *message, UNUSED void *data)
{
}

static int check(int status, const char *what, struct error *err)
{
	if (status < 0)
		return fail(err, ERR_INTERNAL, "%s the data partition: %s", what,
			    strerror(-status));
	return 0;
}

void luks_close(struct luks *luks)
{
	crypt_free(luks->device);
	explicit_bzero(luks, sizeof(*luks));
}

static int open_device(struct luks *luks, const struct layout *layout, struct error *err)
{
	struct error absent; /* on a processor without AES-NI */

	run_program(WORDS("/sbin/modprobe", "-aq", "dm_crypt", "xts", "aesni_intel"), -1, -1,
		    &absent);
	crypt_set_log_callback(NULL, stay_silent, NULL);
	crypt_metadata_locking(NULL, 0); /* steward has a lock of its own */
	return check(crypt_init(&luks->device, layout->parts[PARTITION_DATA].path), "open", err);
}

int luks_format(struct luks *luks, const struct layout *layout, const struct recovery_key *recovery,
		struct error *err)
{
	/* A recovery key has 159 bits, and needs no slow hash. */
	const struct crypt_pbkdf_type quick = { .type = CRYPT_KDF_PBKDF2,
						.hash = "sha256",
						.iterations = 1000,
						.flags = CRYPT_PBKDF_NO_BENCHMARK };
	struct crypt_params_luks2 parameters = { .pbkdf = &quick, .sector_size = 4096 };
	const char *key = (const char *)luks->key;

	if (getrandom(luks->key, VOLUME_KEY_LEN, 0) != VOLUME_KEY_LEN)
		return fail_errno(err, "make the disk's key");
	if (open_device(luks, layout, err) < 0 ||
	    check(crypt_format(luks->device, CRYPT_LUKS2, CIPHER, MODE, NULL, key, VOLUME_KEY_LEN,
			       &parameters),
		  "encrypt", err) < 0)
		return -1;
	return check(crypt_keyslot_add_by_volume_key(luks->device, 0, key, VOLUME_KEY_LEN,
						     recovery_format(recovery).text,
						     sizeof(struct recovery_text) - 1),
		     "add the recovery key to", err);
}

int luks_load(struct luks *luks, const struct layout *layout, struct error *err)
{
	if (open_device(luks, layout, err) < 0)
		return -1;
	if (crypt_load(luks->device, CRYPT_LUKS2, NULL) < 0)
		return fail(err, ERR_INVALID,
			    "the data partition's LUKS header is damaged or erased");
	if (strcmp(crypt_get_cipher(luks->device), CIPHER) != 0 ||
	    strcmp(crypt_get_cipher_mode(luks->device), MODE) != 0)
		return fail(err, ERR_INVALID, "the data partition's cipher has been changed");
	return 0;
}

int luks_destroy(const struct layout *layout, struct error *err)
{
	AUTO_FD int fd = open(layout->parts[PARTITION_DATA].path, O_WRONLY | O_CLOEXEC);
	AUTO_FREE uint8_t *zeros = xcalloc(HEADER_LEN, 1);

	if (fd < 0 || fd_write(fd, zeros, HEADER_LEN) < 0 || fsync(fd) < 0)
		return fail_errno(err, "erase the disk's key");
	return 0;
}

static int read_token(struct luks *luks, int token, const char *type, struct buf *out,
		      struct error *err)
{
	const char *text = NULL, *found_type = NULL, *hex;
	json_object *object = NULL;
	size_t len = 0;

	crypt_token_status(luks->device, token, &found_type);
	if (found_type && strcmp(found_type, type) == 0 &&
	    crypt_token_json_get(luks->device, token, &text) >= 0)
		object = json_tokener_parse(text);
	hex = json_object_get_string(json_object_object_get(object, "key"));
	if (hex && *hex &&
	    OPENSSL_hexstr2buf_ex(buf_reserve(out, strlen(hex)), strlen(hex), &len, hex, '\0'))
		out->len += len;
	json_object_put(object);
	return out->len ? 0 : fail(err, ERR_NOT_FOUND, "the disk has no key for this system");
}

static int write_token(struct luks *luks, int token, const char *type, struct reader bytes,
		       struct error *err)
{
	AUTO_FREE char *hex = xcalloc(2 * bytes.left + 1, 1), *text = NULL;

	OPENSSL_buf2hexstr_ex(hex, 2 * bytes.left + 1, NULL, bytes.at, bytes.left, '\0');
	text = xasprintf("{\"type\":\"%s\",\"keyslots\":[],\"key\":\"%s\"}", type, hex);
	return check(crypt_token_json_set(luks->device, token, text), "store a key on", err);
}

static int remove_token(struct luks *luks, int token, struct error *err)
{
	if (crypt_token_status(luks->device, token, NULL) == CRYPT_TOKEN_INACTIVE)
		return 0;
	return check(crypt_token_json_set(luks->device, token, NULL), "remove a key from", err);
}

static int adopt(struct luks *luks, const struct buf *key, struct error *err)
{
	if (key->len != VOLUME_KEY_LEN ||
	    crypt_volume_key_verify(luks->device, (const char *)key->data, key->len) < 0)
		return fail(err, ERR_INVALID, "the stored key is not this disk's");
	memcpy(luks->key, key->data, VOLUME_KEY_LEN);
	return 0;
}

bool luks_has_open_key(struct luks *luks)
{
	return crypt_token_status(luks->device, TOKEN_OPEN, NULL) != CRYPT_TOKEN_INACTIVE;
}

int luks_unlock(struct luks *luks, unsigned slot, struct error *err)
{
	AUTO_BUF struct buf sealed = { 0 }, key = { 0 };

	if (luks_has_open_key(luks))
		return read_token(luks, TOKEN_OPEN, TYPE_OPEN, &key, err) < 0
			       ? -1
			       : adopt(luks, &key, err);
	if (!tpm_is_present())
		return fail(err, ERR_UNAVAILABLE, "its key is sealed by a TPM, and none answers");
	if (read_token(luks, (int)slot, TYPE_SEALED, &sealed, err) < 0 ||
	    tpm_unseal(buf_reader(&sealed), &key, err) < 0)
		return -1;
	return adopt(luks, &key, err);
}

int luks_recover(struct luks *luks, const struct recovery_key *recovery, struct error *err)
{
	size_t len = VOLUME_KEY_LEN;

	if (crypt_volume_key_get(luks->device, CRYPT_ANY_SLOT, (char *)luks->key, &len,
				 recovery_format(recovery).text,
				 sizeof(struct recovery_text) - 1) < 0 ||
	    len != VOLUME_KEY_LEN)
		return fail(err, ERR_FORBIDDEN, "that is not this disk's recovery key");
	return 0;
}

int luks_recall(struct luks *luks, struct error *err)
{
	AUTO_BUF struct buf key = { 0 };

	if (file_read(AT_FDCWD, RUN_DIR "/" KEPT_KEY, VOLUME_KEY_LEN, &key, err) < 0)
		return -1;
	return adopt(luks, &key, err);
}

int luks_activate(struct luks *luks, struct error *err)
{
	AUTO_FD int run = dir_ensure(AT_FDCWD, RUN_DIR, err);

	crypt_volume_key_keyring(luks->device, 0);
	if (run < 0 || file_replace(run, KEPT_KEY, luks->key, VOLUME_KEY_LEN, err) < 0)
		return -1;
	return check(crypt_activate_by_volume_key(luks->device, NAME, (const char *)luks->key,
						  VOLUME_KEY_LEN, 0),
		     "decrypt", err);
}

void luks_deactivate(struct luks *luks)
{
	crypt_deactivate_by_name(luks->device, NAME, CRYPT_DEACTIVATE_DEFERRED);
	unlink(RUN_DIR "/" KEPT_KEY);
}

int luks_leave_key_open(struct luks *luks, struct error *err)
{
	return write_token(luks, TOKEN_OPEN, TYPE_OPEN, reader_of(luks->key, VOLUME_KEY_LEN), err);
}

int luks_seal(struct luks *luks, unsigned slot, const uint8_t measurement[PCR_LEN],
	      struct error *err)
{
	AUTO_BUF struct buf sealed = { 0 };

	if (tpm_seal(reader_of(luks->key, VOLUME_KEY_LEN), measurement, &sealed, err) < 0 ||
	    write_token(luks, (int)slot, TYPE_SEALED, buf_reader(&sealed), err) < 0)
		return -1;
	return remove_token(luks, TOKEN_OPEN, err);
}

int luks_forget_slot(struct luks *luks, unsigned slot, struct error *err)
{
	return remove_token(luks, (int)slot, err);
}
