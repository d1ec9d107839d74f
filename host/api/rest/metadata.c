/*
 * metadata.c - each entry is "<length of the name>:<name><value>", since a name may hold anything.
 * Trusts: nothing in a request.
 */
#include "metadata.h"

#include <string.h>

#include "lib/control_protocol.h"
#include "text.h"

void metadata_add(struct buf *out, const char *name, const char *value)
{
	AUTO_FREE char *entry = xasprintf("%zu:%s%s", strlen(name), name, value);

	buf_text(out, entry);
}

void metadata_read(struct fields *f, json_t *body, struct buf *out)
{
	json_t *map = field_object(f, body, "metadata"), *value;
	size_t start = out->len;
	const char *name;

	buf_u32(out, (uint32_t)json_object_size(map));
	json_object_foreach(map, name, value) {
		if (json_is_string(value))
			metadata_add(out, name, json_string_value(value));
		else
			field_fault(f, "metadata: the value of %.64s must be a string", name);
	}
	if (out->len - start > CONTROL_METADATA_MAX)
		field_fault(f, "metadata is over the limit of %lu bytes", CONTROL_METADATA_MAX);
}

json_t *metadata_describe(struct reader list)
{
	struct text_list entries = reader_list(&list);
	json_t *map = json_object();

	for (uint32_t i = 0; i < entries.count; i++) {
		const char *entry = reader_text(&entries.items), *colon = strchr(entry, ':');
		uint64_t len;

		if (colon &&
		    text_to_number(entry, (size_t)(colon - entry), strlen(colon + 1), &len))
			json_object_setn_new(map, colon + 1, len, json_of_text(colon + 1 + len));
	}
	return map;
}
