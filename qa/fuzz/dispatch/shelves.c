/*
 * shelves.c - sets up imports and pulls, and checks what they leave.
 */
#include "lib/test.h"

#include "appliance.h"
#include "db.h"
#include "dials.h"
#include "image_catalogue.h"
#include "lib/registry_entry.h"
#include "pull.h"
#include "shelves.h"
#include "vault.h"

#define REGISTRY "registry.test"
#define OTHER_HOSTS "*.blobs.test"

static struct image *theirs;

static void add_registry(void)
{
	struct registry_entry entry = { REGISTRY, "", "", "",
					.timeout_s = REGISTRY_TIMEOUT_DEFAULT_S };
	AUTO_BUF struct buf hosts = { 0 }, plain = { 0 }, sealed = { 0 };
	struct db db = db_begin(&err);

	buf_text(&hosts, OTHER_HOSTS);
	entry.hosts = (struct text_list){ 1, buf_reader(&hosts) };
	registry_entry_encode(&entry, &plain);
	vault_seal("registry " REGISTRY, buf_reader(&plain), &sealed);
	db_run(&db, "INSERT INTO registries VALUES (?, ?)", "tb", REGISTRY, &sealed);
	assert_ok(db_commit(&db));
}

void shelves_setup(void)
{
	const struct control_image info = { REGISTRY "/theirs:latest", "sha256:" THEIR_ROOT,
					    .root = THEIR_ROOT };

	appliance_open_database();
	add_registry();
	assert_ok(image_setup(&err));
	assert_ok(pull_setup(&err));
	theirs = image_new(THEIR_NAME, &info, reader_of(THEIR_TOKEN, strlen(THEIR_TOKEN)));
	image_catalogue_add(theirs);
}

void shelves_begin(void)
{
	dials_allow(REGISTRY);
	dials_allow(OTHER_HOSTS);
}

static bool is_hex_digest(const char *text)
{
	return strspn(text, "0123456789abcdef") == strlen(THEIR_ROOT) && !text[strlen(THEIR_ROOT)];
}

static bool is_digest_or_empty(const char *text)
{
	return !*text || (strncmp(text, "sha256:", 7) == 0 && is_hex_digest(text + 7));
}

void shelves_check(const struct image *image)
{
	const struct control_image *info = &image->info;
	const char *claim = strchr(info->name, '@');

	assert_string_equal(image->team, OUR_NAME);
	assert_true(is_hex_digest(info->root));
	assert_string_not_equal(info->root, THEIR_ROOT);
	assert_true(info->size_mib && info->size_mib * MIB % IMPORTER_IMAGE_ALIGN == 0);
	assert_in_range(info->layers, 0, IMPORTER_LAYERS_MAX);
	assert_true(is_digest_or_empty(info->id) && is_digest_or_empty(info->digest) &&
		    is_digest_or_empty(info->manifest));
	appliance_check_text(info->name, sizeof(info->name));
	assert_int_equal(!*info->name, !*info->id);
	if (claim)
		assert_true(!strcmp(claim + 1, info->digest) || !strcmp(claim + 1, info->manifest));
}

static void check_rows(void)
{
	struct db db = db_begin(&err);
	size_t count = 0;

	for (bool more = db_run(&db, "DELETE FROM images RETURNING team, name, root", ""); more;
	     more = db_next(&db), count++) {
		const struct image *image = image_find(db_text(&db, 0), db_text(&db, 1), &err);

		assert_non_null(image);
		assert_string_equal(image->info.name, db_text(&db, 1));
		assert_string_equal(image->info.root, db_text(&db, 2));
	}
	assert_ok(db_commit(&db));
	assert_int_equal(count, image_catalogue_count(OUR_NAME));
}

void shelves_end(void)
{
	const struct link *ours = image_catalogue_of(OUR_NAME);

	assert_int_equal(image_catalogue_count(THEIR_NAME), 1);
	assert_true(theirs->is_listed);
	assert_int_equal(theirs->holds, 2);
	if (image_catalogue_count(OUR_NAME))
		check_rows();
	LIST_EACH(image, ours, struct image, link) {
		shelves_check(image);
		image_catalogue_remove(image);
	}
	assert_int_equal(image_stored_mib(OUR_NAME), 0);
}
