#include "lib/settings.h"

#undef DATA_DIR
#define DATA_DIR "."
#include "history.c" /* NOLINT(bugprone-suspicious-include) */

#include <sys/stat.h>

#include "saved_testing.h"

#define ID "sandbox"

static struct history history;

static void begin(void)
{
	put_machine();
	assert_ok(mkdir(HISTORY_DIR, 0700));
	assert_ok(history_begin(&history, ID, dir, false, 0, &err));
}

static uint32_t add(uint32_t parent)
{
	struct control_checkpoint entry = { .parent = parent, .stored_mib = 10 };

	assert_ok(saved_copy(dir, history_path(ID, history.next_number).text, false, &err));
	assert_ok(history_add(&history, &entry, &err));
	return entry.number;
}

static nlink_t users_of_layer(void)
{
	struct stat file;

	assert_ok(fstatat(dir, "memory.1", &file, 0));
	return file.st_nlink;
}

static void children_and_the_head_pass_to_the_parent(UNUSED void **state)
{
	uint32_t head = 2;

	begin();
	add(add(add(0)));
	add(2);
	assert_ok(history_remove(&history, 2, &head, &err));
	assert_int_equal(head, 1);
	assert_int_equal(history_find(&history, 3, &err)->parent, 1);
	assert_int_equal(history_find(&history, 4, &err)->parent, 1);
	assert_int_equal(history_measure(&history).root_mib, 1);
	assert_int_equal(history_measure(&history).others_mib, 30);
	assert_fails(history_remove(&history, 2, &head, &err), ERR_NOT_FOUND, "no checkpoint 2");
	assert_fails(history_remove(&history, 0, &head, &err), ERR_INVALID, "stays");
	history_delete(&history, ID);
}

static void a_number_is_never_used_again(UNUSED void **state)
{
	uint32_t head = 0;

	begin();
	assert_ok(history_remove(&history, add(0), &head, &err));
	free(history.entries);
	history = (struct history){ 0 };
	assert_ok(history_load(&history, ID, &err));
	assert_int_equal(history.count, 1);
	assert_int_equal(add(0), 2);
	history_delete(&history, ID);
}

static void a_layer_is_shared_until_its_last_user_goes(UNUSED void **state)
{
	uint32_t head = 0;

	begin();
	add(add(0));
	assert_int_equal(users_of_layer(), 4);
	assert_ok(history_remove(&history, 1, &head, &err));
	assert_int_equal(users_of_layer(), 3);
	history_delete(&history, ID);
	assert_int_equal(users_of_layer(), 1);
}

static void a_change_that_is_not_stored_is_not_made(UNUSED void **state)
{
	uint32_t head = 1;

	begin();
	add(0);
	assert_ok(symlink("/dev/full", history_scratch(ID, "draft").text));
	assert_fails(history_remove(&history, 1, &head, &err), ERR_EXHAUSTED, "disk is full");
	assert_int_equal(head, 1);
	assert_non_null(history_find(&history, 1, &err));
	assert_ok(access(history_path(ID, 1).text, F_OK));
	history_delete(&history, ID);
}

static void an_entry_that_was_cut_short_is_written_over(UNUSED void **state)
{
	struct history loaded = { 0 };
	struct stat index;

	begin();
	add(0);
	assert_ok(stat(history_scratch(ID, "index").text, &index));
	assert_ok(truncate(history_scratch(ID, "index").text, index.st_size + 9));
	assert_int_equal(add(1), 2);
	assert_ok(history_load(&loaded, ID, &err));
	assert_int_equal(loaded.count, 3);
	assert_int_equal(loaded.next_number, 3);
	assert_int_equal(history_find(&loaded, 2, &err)->parent, 1);
	free(loaded.entries);
	history_delete(&history, ID);
}

static void a_root_that_is_not_the_start_is_refused_and_no_number_is_used_again(UNUSED void **state)
{
	begin();
	assert_ok(history_check(&history, 0, &err));
	assert_ok(history_disown_root(&history, 7, &err));
	free(history.entries);
	history = (struct history){ 0 };
	assert_ok(history_load(&history, ID, &err));
	assert_fails(history_check(&history, 0, &err), ERR_CONFLICT, "has moved");
	assert_fails(history_check(&history, 7, &err), ERR_NOT_FOUND, "no checkpoint 7");
	assert_int_equal(add(0), 8);
	assert_ok(history_check(&history, 8, &err));
	history_delete(&history, ID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(children_and_the_head_pass_to_the_parent),
		TEST(a_number_is_never_used_again),
		TEST(a_root_that_is_not_the_start_is_refused_and_no_number_is_used_again),
		TEST(a_layer_is_shared_until_its_last_user_goes),
		TEST(a_change_that_is_not_stored_is_not_made),
		TEST(an_entry_that_was_cut_short_is_written_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
