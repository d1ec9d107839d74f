#include "releases.h"

#include "bundle/seal.h"
#include "lib/run.h"
#include "steward/archive.h"
#include "steward/keeping.h"
#include "supervisor/audit_store.h"
#include "supervisor/checksum.h"
#include "supervisor/saved.h"
#include "vmm/layer.h"

#define FIRST_LAYER_FD 200

static void assert_whole_machine(const char *pattern)
{
	AUTO_FD int dir = open_only(pattern, O_DIRECTORY);
	struct manifest manifest;

	assert_ok(saved_read_manifest(dir, &manifest, &err));
	assert_int_equal(manifest.layers, 0);
	assert_int_equal(manifest.machine.memory_mib, 256);
	assert_ok(checksum_verify(dir, false, &err));
}

TEST(a_stored_snapshot_matches_its_checksums)
{
	assert_whole_machine("saved/*");
}

TEST(a_stored_templates_manifest_is_read)
{
	AUTO_FD int dir = open_only("templates/teams/*", O_DIRECTORY);
	struct manifest manifest;

	assert_ok(saved_read_manifest(dir, &manifest, &err));
	assert_int_equal(manifest.layers, 1);
	assert_int_equal(manifest.machine.vcpus, 1);
	assert_int_equal(manifest.machine.disk_mib, 8192);
}

TEST(stored_layers_are_mapped_one_over_the_other)
{
	AUTO_PAGESET struct pageset covered = pageset_new(LAYER_RAM_LEN / PAGE_LEN);
	AUTO_FD int lower = open_only("memory.0", O_RDONLY),
		    upper = open_only("memory.1", O_RDONLY);
	static const char pages[] = { 0, 'a', 'b', 'a', 0 };
	struct memory memory;

	assert_ok(dup2(lower, FIRST_LAYER_FD));
	assert_ok(dup2(upper, FIRST_LAYER_FD + 1));
	assert_ok(memory_open(&memory, LAYER_RAM_LEN, &err));
	assert_ok(layers_map(&memory, FIRST_LAYER_FD, 2, &covered, false, &err));
	for (size_t i = 0; i < sizeof(pages) * PAGE_LEN; i++)
		assert_int_equal(memory.ram[(LAYER_FIRST_PAGE - 1) * PAGE_LEN + i],
				 pages[i / PAGE_LEN]);
	memory_close(&memory);
}

TEST(a_stored_audit_log_is_proved_and_goes_on)
{
	static const char next[] = "3 " AUDIT_RECORD "\n";
	AUTO_FD int dir = open_only("audit", O_DIRECTORY);
	struct audit_store store = {
		.dir_fd = dir,
		.key = audit_chain_key((uint8_t[AUDIT_SEED_LEN]){ 0 }),
		.size_max = MIB,
	};

	assert_int_equal(audit_store_open(&store, &err), 0); /* with nothing to mend */
	assert_int_equal(store.head.number, 2);
	assert_ok(audit_store_append(&store, reader_of(next, strlen(next)), &err));
	assert_int_equal(store.head.number, 3);
	EVP_PKEY_free(store.key);
}

static int unseal_backup(void)
{
	AUTO_FREE char *path = xasprintf("%s/backup", release);
	AUTO_FD int sealed = open(path, O_RDONLY), key_fd = -1;
	const int plain = test_file(0);
	uint8_t key[BACKUP_KEY_LEN];
	struct recovery_key recovery;

	assert_ok(recovery_parse(RECOVERY_KEY, &recovery, &err));
	keeping_derive(&recovery, key);
	key_fd = run_input(key, sizeof(key), &err);
	assert_ok(unseal(sealed, plain, key_fd, &err));
	assert_ok(lseek(plain, 0, SEEK_SET));
	return plain;
}

TEST(a_stored_backup_gives_back_its_files)
{
	AUTO_FD int plain = unseal_backup(), top = dir_ensure(AT_FDCWD, "restored", &err);

	assert_ok(archive_read(plain, top, &err));
	assert_whole_machine("restored/saved/*");
	assert_int_equal(
		system("cmp state.db restored/state.db && diff -r volumes restored/volumes"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_snapshot_matches_its_checksums),
		cmocka_unit_test(a_stored_templates_manifest_is_read),
		cmocka_unit_test(stored_layers_are_mapped_one_over_the_other),
		cmocka_unit_test(a_stored_audit_log_is_proved_and_goes_on),
		cmocka_unit_test(a_stored_backup_gives_back_its_files),
	};

	return run_for_each_release(tests, ARRAY_LEN(tests));
}
