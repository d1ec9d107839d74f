/* builtin_setup() goes on to run each template, which needs KVM. */
#include "builtin.c" /* NOLINT(bugprone-suspicious-include) */

#include "releases.h"
#include "root.h"

#include "builder/description.h"
#include "catalogue.h"
#include "directory.h"
#include "image_store.h"

/* As a boot does. Gives the id of the one team. */
static const char *start(void)
{
	struct db db;

	enter_root();
	assert_ok(db_setup("state.db", &err));
	db = db_begin(&err);
	directory_install(directory_load(&db));
	assert_ok(db_commit(&db));
	return directory_current()->teams[0].id;
}

TEST(a_stored_template_is_found_by_its_tag_and_says_how_it_runs)
{
	const char *team = start();
	AUTO_DESCRIPTION struct description description = { 0 };
	const struct template *build;

	sandbox_setup();
	assert_ok(catalogue_setup(&err));
	build = catalogue_find(team, "tiny:v1", &err);
	assert_non_null(build);
	assert_null(catalogue_find(team, "tiny:v2", &err));
	assert_ptr_equal(catalogue_find_stem(team, build->info.id), build);
	assert_int_equal(build->info.vcpus, 1);
	assert_int_equal(build->info.memory_mib, 256);
	assert_int_equal(build->info.disk_mib, 8192);
	assert_in_range(catalogue_stored_mib(team), 8, 256);
	assert_int_equal(build->manifest.layers, 1);
	assert_ok(description_read(&description, buf_reader(&build->description), &err));
	assert_string_equal(description.user, "root");
	assert_string_equal(description.workdir, "/");
	assert_string_equal(description.from, "plain");
	assert_string_equal(json_string_value(json_object_get(description.env, "BUILT")), "in");
}

TEST(a_stored_image_is_found_by_name_and_by_digest)
{
	const char *team = start();
	AUTO_DESCRIPTION struct description description = { 0 };
	AUTO_FD int built = open_only("templates/teams/*", O_DIRECTORY);
	struct manifest manifest;
	const struct image *image;

	assert_ok(loop_open(&err));
	assert_ok(image_store_setup(&err));
	image = image_find(team, "plain", &err);
	assert_non_null(image);
	assert_string_equal(image->info.name, "plain:latest");
	assert_ptr_equal(image_find(team, image->info.id, &err), image);
	assert_ptr_equal(image_find(team, path_of("plain@%s", image->info.digest).text, &err),
			 image);
	assert_int_equal(image->info.layers, 1);
	assert_int_equal(image->info.files, 1);
	assert_int_equal(image->info.size_mib, 2);
	assert_false(image->info.is_pulled);
	assert_ok(saved_read_manifest(built, &manifest, &err));
	assert_string_equal(image->info.root, manifest.machine.image);
	assert_ok(description_read_image(&description, buf_reader(&image->config), &err));
	assert_string_equal(description.user, "root");
}

/* With no row, each call would draw new ones. */
TEST(a_stored_built_in_template_keeps_its_id_and_its_build)
{
	struct control_template first = { .name = "base" }, again = first;

	start();
	assert_ok(load_row(&first, &err));
	assert_ok(load_row(&again, &err));
	assert_int_equal(strlen(first.id), TEMPLATE_ID_SIZE - 1);
	assert_int_equal(strlen(first.build_id), UUID_SIZE - 1);
	assert_string_equal(first.id, again.id);
	assert_string_equal(first.build_id, again.build_id);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_template_is_found_by_its_tag_and_says_how_it_runs),
		cmocka_unit_test(a_stored_image_is_found_by_name_and_by_digest),
		cmocka_unit_test(a_stored_built_in_template_keeps_its_id_and_its_build),
	};

	return run_for_each_release(tests, ARRAY_LEN(tests));
}
