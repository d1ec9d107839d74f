/*
 * field.h - typed reads of a client's JSON, and the JSON values that replies are made of.
 *
 * Failure sticks, as in reader.h: read all fields, then test `bad`; the first fault is in `err`.
 * A field that is null is absent, and so is any field of a NULL object. As protobuf's JSON allows,
 * `lowerCamelCase` is also found as `lower_camel_case`.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"
#include "lib/error.h"

struct fields {
	struct error *err;
	bool bad;
};

/* Gives an object, or NULL. No bytes at all are an empty object. */
json_t *field_parse(const void *bytes, size_t len, struct error *err);

/* Records a fault as ERR_INVALID, unless there is one already. */
PRINTF(2) void field_fault(struct fields *f, const char *fmt, ...);

/* These give NULL, "" or `absent` for a field that is absent or wrong. */
json_t *field_get(json_t *object, const char *name);
json_t *field_object(struct fields *f, json_t *object, const char *name);
const char *field_text(struct fields *f, json_t *object, const char *name);
bool field_flag(struct fields *f, json_t *object, const char *name, bool absent);
uint64_t field_number(struct fields *f, json_t *object, const char *name, uint64_t max,
		      uint64_t absent);
/* An array of at most `max` strings. */
json_t *field_texts(struct fields *f, json_t *object, const char *name, size_t max);

void field_require(struct fields *f, json_t *object, const char *name);
/* Refuses any field but `names`, which end with NULL. */
void field_only(struct fields *f, json_t *object, const char *const *names);
/* Copies a text into a character array. */
void field_copy(struct fields *f, json_t *object, const char *name, char *to, size_t size);
#define FIELD_COPY(f, object, name, array) field_copy(f, object, name, array, sizeof(array))
/* Appends an object of strings as a list of "name=value" that takes at most `max` bytes. */
void field_map(struct fields *f, json_t *object, const char *name, size_t max, struct buf *out);

/* Any bytes will do: those that are not UTF-8 become U+FFFD. */
json_t *json_of_text(const char *text);
json_t *json_of_time(uint64_t unix_ms);
json_t *json_of_number(uint64_t number);
json_t *json_of_list(struct text_list list);
/* An object, from a list of "name=value". */
json_t *json_of_map(struct text_list list);
/* Sets a string, unless it is empty. */
void json_set_text(json_t *object, const char *name, const char *text);
/* Appends `value` as text and releases it. */
void json_write(struct buf *out, json_t *value);

static inline void drop_json(json_t **value)
{
	json_decref(*value);
}

#define AUTO_JSON __attribute__((cleanup(drop_json)))
