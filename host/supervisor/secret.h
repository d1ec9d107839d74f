/*
 * secret.h - random names and tokens, and checking them.
 */
#pragma once

#include "lib/control_protocol.h"

#define DIGEST_LEN 32
#define KEY_PREFIX "e2b_"
#define KEY_DIGITS 40

void secret_bytes(void *bytes, size_t len);
/* Each fills `size` characters, the last with a NUL. */
void secret_hex(char *text, size_t size);
void secret_name(char *text, size_t size); /* 5 bits a character, fit for a host name */
void secret_uuid(char uuid[UUID_SIZE]);
void secret_key(char key[KEY_SIZE]);

/*
 * In a cluster, each id, token and secret that only one node knows begins with that node's mark, so
 * no table need say where it is. secret_mark() puts it there; on an appliance that is alone, none.
 */
#define MARK_SIZE 5
void secret_new_mark(char mark[MARK_SIZE]);
void secret_use_mark(const char *mark);
void secret_mark(char *text);

/* Keys hold 160 random bits, so a fast hash is enough to store them by. */
void secret_digest(const char *text, uint8_t digest[DIGEST_LEN]);
/* Takes a time that depends on the lengths alone. */
bool secret_equal(const char *a, const char *b);
/* Whether `signature` is that of an E2B signed URL with these parts. */
bool secret_signs(const char *signature, const char *before, const char *token, const char *after);
