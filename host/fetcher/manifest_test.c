/*
 * manifest_test.c - which image an index stands for, and what is refused before any download.
 */
#include "manifest.h"

#include "lib/test.h"

#define HEX "000000000000000000000000000000000000000000000000000000000000000"
#define BLOB(last, size) "'digest': 'sha256:" HEX last "', 'size': " size
#define ENTRY(last, platform) "{" BLOB(last, "9") ", 'platform': {'os': " platform "}}"
#define INDEX(entries) "{'schemaVersion': 2, 'manifests': [" entries "]}"
#define CONFIG \
	"'config': {'mediaType': 'application/vnd.oci.image.config.v1+json', " BLOB("c", "9") "}"
#define IMAGE(layers) "{'schemaVersion': 2, " CONFIG ", 'layers': [" layers "]}"
#define UNTYPED                                                                                        \
	"'schemaVersion': 2, 'layers': [], 'config': {'mediaType': 'application/octet-stream', " BLOB( \
		"c", "9") "}"
#define ARM ENTRY("1", "'linux', 'architecture': 'arm64'")
#define WINDOWS ENTRY("2", "'windows', 'architecture': 'amd64'")
#define NEWER ENTRY("3", "'linux', 'architecture': 'amd64', 'variant': 'v3'")
#define PLAIN ENTRY("4", "'linux', 'architecture': 'amd64'")
#define ATTESTATION ENTRY("5", "'unknown', 'architecture': 'unknown'")

static struct manifest manifest;

/* Its quotes are single. */
static int read_text(const char *text)
{
	AUTO_BUF struct buf json = { 0 };

	for (; *text; text++)
		buf_u8(&json, (uint8_t)(*text == '\'' ? '"' : *text));
	return manifest_read(&json, &manifest, &err);
}

static void an_index_gives_the_plainest_amd64(UNUSED void **state)
{
	assert_ok(read_text(INDEX(ARM "," WINDOWS "," NEWER "," PLAIN "," ATTESTATION)));
	assert_true(manifest.is_index);
	assert_string_equal(manifest.next.digest, "sha256:" HEX "4");
	assert_ok(read_text(INDEX(ARM "," NEWER)));
	assert_string_equal(manifest.next.digest, "sha256:" HEX "3");
}

static void an_index_with_no_amd64_names_what_it_has(UNUSED void **state)
{
	assert_fails(read_text(INDEX(ARM "," ATTESTATION "," WINDOWS)), ERR_INVALID,
		     "no image for linux/amd64, only for linux/arm64, windows/amd64");
	assert_fails(read_text(INDEX("")), ERR_INVALID, "no image for linux/amd64");
}

static void what_is_no_image_is_named(UNUSED void **state)
{
	assert_fails(read_text(""), ERR_INVALID, "not an image's manifest");
	assert_fails(read_text("<html>Sign in</html>"), ERR_INVALID, "not an image's manifest");
	assert_fails(read_text("{'schemaVersion': 1}"), ERR_UNSUPPORTED, "schema 1");
	assert_fails(read_text("{'schemaVersion': 2, 'manifests': [], 'layers': []}"), ERR_INVALID,
		     "both");
	assert_fails(
		read_text("{'schemaVersion': 2, 'layers': [], 'config': {'mediaType': 'chart'}}"),
		ERR_INVALID, "its configuration is \"chart\"");
}

static void only_an_early_docker_image_may_have_an_untyped_configuration(UNUSED void **state)
{
	assert_ok(read_text("{'mediaType': '" DOCKER_MANIFEST "', " UNTYPED "}"));
	assert_fails(read_text("{" UNTYPED "}"), ERR_INVALID, "not a container image");
}

static void a_descriptor_is_checked(UNUSED void **state)
{
	assert_ok(read_text(IMAGE("{" BLOB("a", "10000000000") "}")));
	assert_int_equal(manifest.layers[0].size, 10000000000);
	assert_fails(read_text(IMAGE("{" BLOB("/", "1") "}")), ERR_INVALID, "not a SHA-256 digest");
	assert_fails(read_text(IMAGE("{" BLOB("a\\u0000", "1") "}")), ERR_INVALID, "not a SHA-256");
	assert_fails(read_text(IMAGE("{" BLOB("a", "-1") "}")), ERR_INVALID, "has no size");
}

static void the_limits_are_known_from_the_manifest(UNUSED void **state)
{
	AUTO_BUF struct buf layers = { 0 };
	AUTO_FREE char *text = NULL;

	for (int i = 0; i < IMPORTER_LAYERS_MAX; i++)
		buf_printf(&layers, "{},");
	text = xasprintf(IMAGE("%.*s{}"), (int)layers.len, layers.data);
	assert_fails(read_text(text), ERR_INVALID, "limit of 256 layers");
	assert_fails(
		read_text(IMAGE("{" BLOB("a", "40000000000") "}, {" BLOB("b", "40000000000") "}")),
		ERR_INVALID, "limit of 64 GiB");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_index_gives_the_plainest_amd64),
		cmocka_unit_test(an_index_with_no_amd64_names_what_it_has),
		cmocka_unit_test(what_is_no_image_is_named),
		cmocka_unit_test(only_an_early_docker_image_may_have_an_untyped_configuration),
		cmocka_unit_test(a_descriptor_is_checked),
		cmocka_unit_test(the_limits_are_known_from_the_manifest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
