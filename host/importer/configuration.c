/*
 * configuration.c - from the JSON of the OCI image specification to reader.h's encoding.
 * Runs in: importer. Trusts: no value to have its proper type.
 */
#include "configuration.h"

#include <string.h>

#include "lib/image_control.h"
#include "lib/reference.h"
#include "platform.h"

static const json_t *diff_ids_of(const json_t *configuration)
{
	return json_object_get(json_object_get(configuration, "rootfs"), "diff_ids");
}

const char *configuration_diff_id(const json_t *configuration, size_t layer)
{
	return json_string_value(json_array_get(diff_ids_of(configuration), layer)) ?: "";
}

static int check_layers(const json_t *configuration, size_t layers, struct error *err)
{
	const size_t listed = json_array_size(diff_ids_of(configuration));

	if (!json_is_object(json_object_get(configuration, "rootfs")))
		return fail(err, ERR_INVALID,
			    "it is not a container image: its configuration has no rootfs");
	if (listed != layers)
		return fail(err, ERR_INVALID,
			    "the image's manifest has %zu layers, and its configuration %zu",
			    layers, listed);
	for (size_t i = 0; i < layers; i++)
		if (!reference_is_digest(configuration_diff_id(configuration, i)))
			return fail(err, ERR_INVALID,
				    "layer %zu: \"%.80s\" is not a SHA-256 digest", i + 1,
				    configuration_diff_id(configuration, i));
	return 0;
}

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

/* These give whether the value has the right type. */
static bool add_text(struct buf *out, json_t *value)
{
	const char *text = json_string_value(value);

	buf_text(out, text ?: "");
	return is_absent(value) || (text && strlen(text) == json_string_length(value));
}

/* Docker takes one text for a list of one. */
static bool add_list(struct buf *out, json_t *value)
{
	json_t *item;
	size_t i;

	buf_u32(out, json_is_string(value) ? 1 : (uint32_t)json_array_size(value));
	if (!json_is_array(value))
		return is_absent(value) || add_text(out, value);
	json_array_foreach(value, i, item) if (!add_text(out, item)) return false;
	return true;
}

static bool add_keys(struct buf *out, json_t *value)
{
	buf_u32(out, (uint32_t)json_object_size(value));
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		buf_text(out, json_object_iter_key(at));
	return is_absent(value) || json_is_object(value);
}

static const struct field {
	const char *key, *type;
	bool (*add)(struct buf *out, json_t *value);
} fields[] = {
	{ "User", "a string", add_text },	  { "WorkingDir", "a string", add_text },
	{ "Env", "a list of strings", add_list }, { "Entrypoint", "a list of strings", add_list },
	{ "Cmd", "a list of strings", add_list }, { "ExposedPorts", "an object", add_keys },
};

int configuration_read(json_t *configuration, size_t layers, struct buf *out, struct error *err)
{
	const json_t *run = json_object_get(configuration, "config");

	if (platform_check(configuration, err) < 0 || check_layers(configuration, layers, err) < 0)
		return -1;
	if (!is_absent(run) && !json_is_object(run))
		return fail(err, ERR_INVALID, "the image's config is not an object");
	for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++)
		if (!field->add(out, json_object_get(run, field->key)))
			return fail(err, ERR_INVALID, "the image's %s is not %s", field->key,
				    field->type);
	if (out->len > IMAGE_CONFIG_MAX)
		return fail(err, ERR_INVALID,
			    "the image's variables and commands are over the limit of %lu KiB",
			    IMAGE_CONFIG_MAX / KIB);
	return 0;
}
