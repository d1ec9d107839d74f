/*
 * audit_line.h - one line of an audit log. docs/audit.md gives the format, which is stored.
 *
 *   NUMBER TIME ACTION TEAM ACTOR SUBJECT DETAIL HASH     a record
 *   NUMBER TIME redoubt-audit-1 LOG HASH KEY SIGNATURE    a head, which signs all before it
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define AUDIT_FORMAT_STEM "redoubt-audit-"
#define AUDIT_FORMAT AUDIT_FORMAT_STEM "1"
#define AUDIT_DETAIL_MAX (8 * KIB) /* before it is escaped */
#define AUDIT_LINE_MAX (4 * AUDIT_DETAIL_MAX + 2 * KIB)
#define AUDIT_TIME_SIZE 25
#define AUDIT_HEX_SIZE 65 /* of a hash or a key */

/* By who can add to it: a key's holder, a token's, or anyone. None can displace another's. */
enum audit_log { AUDIT_ACTIONS, AUDIT_COMMANDS, AUDIT_TRAFFIC, AUDIT_LOG_COUNT };

const char *audit_log_name(enum audit_log log);
int audit_log_parse(const char *name, enum audit_log *log, struct error *err);

/* It points into itself, so it must not be copied. */
struct audit_line {
	uint64_t number;
	bool is_head;
	const char *time, *hash;
	const char *action, *team, *actor, *subject, *detail; /* of a record, unescaped */
	enum audit_log log; /* these three are a head's */
	const char *key, *signature;
	struct reader covered; /* what its hash or signature is of: all but the last field */
	char text[AUDIT_LINE_MAX];
};

/* Takes the next whole line, without its newline. False if there is none. */
bool audit_line_next(struct reader *lines, struct reader *line);
/* Checks only its shape. A head of a later format is ERR_INCOMPATIBLE. */
int audit_line_parse(struct reader bytes, struct audit_line *line, struct error *err);
/* The number that it begins with, or 0. */
uint64_t audit_line_number(struct reader bytes);
bool audit_line_looks_like_head(struct reader bytes);

/* Each appends a field, and the space after it. Only a detail keeps its own spaces. */
void audit_line_add_word(struct buf *out, const char *text);
void audit_line_add_detail(struct buf *out, const char *text);
void audit_line_time(uint64_t unix_ms, char text[AUDIT_TIME_SIZE]);
