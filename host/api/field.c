/*
 * field.c - JSON in and out, over Jansson.
 * Trusts: nothing in a document.
 */
#include "field.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bounds.h"
#include "bytes.h"
#include "text.h"

/* Jansson's stack grows with depth, and its heap by some 100 bytes a value: bound both first. */
static int check_shape(const char *text, size_t len, struct error *err)
{
	size_t depth = 0, values = 0;
	bool in_string = false;

	for (size_t i = 0; i < len; i++) {
		if (text[i] == '"')
			in_string = !in_string;
		else if (in_string)
			i += text[i] == '\\';
		else if ((text[i] == '{' || text[i] == '[') && ++depth > JSON_DEPTH_MAX)
			return fail(err, ERR_INVALID, "the JSON is over the depth limit of %d",
				    JSON_DEPTH_MAX);
		else if ((text[i] == '}' || text[i] == ']') && depth)
			depth--;
		if (!in_string && (text[i] == ',' || text[i] == '[' || text[i] == '{') &&
		    ++values > JSON_VALUES_MAX)
			return fail(err, ERR_INVALID, "the JSON is over the limit of %d values",
				    JSON_VALUES_MAX);
	}
	return 0;
}

json_t *field_parse(const void *bytes, size_t len, struct error *err)
{
	json_error_t problem;
	json_t *value;

	if (len == 0)
		return json_object();
	if (check_shape(bytes, len, err) < 0)
		return NULL;
	value = json_loadb(bytes, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
	if (json_is_object(value))
		return value;
	if (value)
		error_set(err, ERR_INVALID, "the JSON must be an object");
	else if (json_error_code(&problem) == json_error_null_character)
		error_set(err, ERR_INVALID, "a JSON string holds a NUL character");
	else
		error_set(err, ERR_INVALID, "malformed JSON at byte %d: %s", problem.position,
			  problem.text);
	json_decref(value);
	return NULL;
}

void field_fault(struct fields *f, const char *fmt, ...)
{
	char text[2 * sizeof(f->err->text)];
	va_list args;

	if (f->bad)
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	error_set(f->err, ERR_INVALID, "%s", text);
	f->bad = true;
}

static json_t *get_snake_case(json_t *object, const char *name)
{
	char snake[64];
	size_t len = 0;

	for (; *name && len + 2 < sizeof(snake); name++) {
		if (isupper((unsigned char)name[0]) && len && islower((unsigned char)name[-1]))
			snake[len++] = '_';
		snake[len++] = (char)tolower((unsigned char)*name);
	}
	return json_object_getn(object, snake, len);
}

json_t *field_get(json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	if (!value)
		value = get_snake_case(object, name);
	return json_is_null(value) ? NULL : value;
}

json_t *field_object(struct fields *f, json_t *object, const char *name)
{
	json_t *value = field_get(object, name);

	if (!value || json_is_object(value))
		return value;
	field_fault(f, "%s must be an object", name);
	return NULL;
}

const char *field_text(struct fields *f, json_t *object, const char *name)
{
	json_t *value = field_get(object, name);

	if (json_is_string(value))
		return json_string_value(value);
	if (value)
		field_fault(f, "%s must be a string", name);
	return "";
}

bool field_flag(struct fields *f, json_t *object, const char *name, bool absent)
{
	json_t *value = field_get(object, name);

	if (json_is_boolean(value))
		return json_is_true(value);
	if (value)
		field_fault(f, "%s must be true or false", name);
	return absent;
}

uint64_t field_number(struct fields *f, json_t *object, const char *name, uint64_t max,
		      uint64_t absent)
{
	json_t *value = field_get(object, name);
	double number = json_number_value(value); /* Python sends 60.0 for a float */

	max = MIN(max, 1UL << 53);
	if (json_is_number(value) && number >= 0 && number <= (double)max &&
	    number == (double)(uint64_t)number)
		return (uint64_t)number;
	if (value)
		field_fault(f, "%s must be a whole number from 0 to %lu", name, max);
	return absent;
}

json_t *field_texts(struct fields *f, json_t *object, const char *name, size_t max)
{
	json_t *array = field_get(object, name);
	size_t count = 0;

	while (json_is_string(json_array_get(array, count)))
		count++;
	if (array && (!json_is_array(array) || count < json_array_size(array)))
		field_fault(f, "%s must be a list of strings", name);
	else if (count > max)
		field_fault(f, "%s is over the limit of %zu items", name, max);
	else
		return array;
	return NULL;
}

void field_require(struct fields *f, json_t *object, const char *name)
{
	json_t *value = field_get(object, name);

	if (!value || (json_is_string(value) && json_string_length(value) == 0))
		field_fault(f, "%s is required", name);
}

void field_only(struct fields *f, json_t *object, const char *const *names)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value) {
		const char *const *known = names;

		while (*known && strcmp(*known, name) != 0)
			known++;
		if (!*known && !json_is_null(value))
			field_fault(f, "the option %.64s is not supported", name);
	}
}

void field_copy(struct fields *f, json_t *object, const char *name, char *to, size_t size)
{
	if (!text_copy(to, size, field_text(f, object, name)))
		field_fault(f, "%s is over the limit of %zu bytes", name, size - 1);
}

void field_map(struct fields *f, json_t *object, const char *name, size_t max, struct buf *out)
{
	json_t *map = field_object(f, object, name), *value;
	size_t start = out->len;
	const char *key;

	buf_u32(out, (uint32_t)json_object_size(map));
	json_object_foreach(map, key, value) {
		AUTO_FREE char *item = NULL;

		if (!*key || strchr(key, '='))
			field_fault(f, "%s: the name \"%.64s\" is empty or holds '='", name, key);
		if (!json_is_string(value))
			field_fault(f, "%s: the value of %.64s must be a string", name, key);
		if (f->bad)
			return;
		item = xasprintf("%s=%s", key, json_string_value(value));
		buf_text(out, item);
	}
	if (out->len - start > max)
		field_fault(f, "%s is over the limit of %zu bytes", name, max);
}

json_t *json_of_text(const char *text)
{
	AUTO_BUF struct buf mended = { 0 };
	json_t *value = json_string(text);

	if (value)
		return value;
	text_add_utf8(&mended, text);
	return json_string(bytes_as_text(&mended));
}

json_t *json_of_time(uint64_t unix_ms)
{
	return json_string(text_of_time_ms(unix_ms).text);
}

json_t *json_of_number(uint64_t number)
{
	return json_integer((json_int_t)MIN(number, (uint64_t)INT64_MAX));
}

json_t *json_of_list(struct text_list list)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < MIN(list.count, JSON_VALUES_MAX); i++)
		json_array_append_new(array, json_of_text(reader_text(&list.items)));
	return array;
}

json_t *json_of_map(struct text_list list)
{
	json_t *object = json_object();

	for (uint32_t i = 0; i < MIN(list.count, JSON_VALUES_MAX); i++) {
		AUTO_JSON json_t *item = json_of_text(reader_text(&list.items));
		const char *name = json_string_value(item), *end = strchrnul(name, '=');

		json_object_setn_new(object, name, (size_t)(end - name),
				     json_string(*end ? end + 1 : ""));
	}
	return object;
}

void json_set_text(json_t *object, const char *name, const char *text)
{
	if (*text)
		json_object_set_new(object, name, json_of_text(text));
}

static int append(const char *text, size_t len, void *out)
{
	buf_add(out, text, len);
	return 0;
}

void json_write(struct buf *out, json_t *value)
{
	buf_reserve(out, 512);
	json_dump_callback(value, append, out,
			   JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
	json_decref(value);
}
