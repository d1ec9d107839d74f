/*
 * platform.c - comparing an image's platform with the guests'.
 * Runs in: importer.
 */
#include "platform.h"

#include <string.h>

#define GUEST_OS "linux"
#define GUEST_ARCHITECTURE "amd64"
#define GUEST_VARIANT "v1" /* what every such CPU runs */

static const char *text_or(const json_t *platform, const char *key, const char *fallback)
{
	const char *text = json_string_value(json_object_get(platform, key));

	return text && *text ? text : fallback;
}

int platform_rank(const json_t *platform)
{
	const char *architecture = text_or(platform, "architecture", GUEST_ARCHITECTURE);

	if (strcmp(text_or(platform, "os", GUEST_OS), GUEST_OS) != 0 ||
	    (strcmp(architecture, GUEST_ARCHITECTURE) != 0 && strcmp(architecture, "x86_64") != 0))
		return 0;
	return strcmp(text_or(platform, "variant", GUEST_VARIANT), GUEST_VARIANT) == 0 ? 2 : 1;
}

int platform_check(const json_t *platform, struct error *err)
{
	if (platform_rank(platform))
		return 0;
	return fail(err, ERR_INVALID,
		    "wrong architecture: the image is for %.32s/%.32s, and sandboxes run " GUEST_OS
		    "/" GUEST_ARCHITECTURE,
		    text_or(platform, "os", GUEST_OS),
		    text_or(platform, "architecture", GUEST_ARCHITECTURE));
}
