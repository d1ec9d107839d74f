/*
 * recovery.h - the recovery key: 48 digits, which any keyboard layout types alike.
 */
#pragma once

#include "lib/error.h"

#define RECOVERY_DIGITS 48

struct recovery_key {
	char digits[RECOVERY_DIGITS + 1];
};

struct recovery_text {
	char text[RECOVERY_DIGITS / 6 * 7];
};

int recovery_make(struct recovery_key *key, struct error *err);
/* Takes any spaces and dashes among the digits. */
int recovery_parse(const char *text, struct recovery_key *key, struct error *err);
/* In groups of six. */
struct recovery_text recovery_format(const struct recovery_key *key);
