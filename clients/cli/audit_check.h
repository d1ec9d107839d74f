/*
 * audit_check.h - whether an exported audit log is whole, with no help from the appliance.
 */
#pragma once

#include <stdio.h>

#include "lib/audit_chain.h"

struct audit_check {
	/* What the auditor knows from elsewhere. Either may be NULL. */
	const char *key;
	const struct audit_head *earlier;

	/* What was found. */
	struct audit_head first, last;
};

/* A fault is ERR_INVALID, and is named with its line. */
int audit_check_log(FILE *in, struct audit_check *check, struct error *err);
/* Reads a head as someone has kept it: spaces and line ends may have been added or changed. */
int audit_check_kept_head(const char *text, struct audit_head *head, struct error *err);
