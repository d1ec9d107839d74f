/*
 * write.c - adds to a fixture, with the appliance's own writers, what a rig must not give: what is
 * sealed or signed by its keys, and memory, which would hold a kernel. make.py runs it.
 */
#include "lib/test.h"

#include "bundle/seal.h"
#include "contents.h"
#include "lib/run.h"
#include "steward/archive.h"
#include "steward/keeping.h"
#include "supervisor/audit_store.h"
#include "supervisor/directory.h"
#include "supervisor/tenant.h"
#include "supervisor/vault.h"
#include "vmm/layer.h"

static struct team_secret *new_secret(void)
{
	const struct control_secret info = { .id = "sec_fixture", .name = "token", .version = 1 };
	AUTO_BUF struct buf content = { 0 };

	buf_text(&content, SECRET_VALUE);
	buf_u32(&content, 0); /* metadata */
	buf_text(&content, "X-Key");
	buf_u32(&content, 1);
	buf_text(&content, ALLOWED_NAME);
	return team_secret_new(&info, buf_reader(&content), &err);
}

static void write_sealed_rows(void)
{
	static struct policy policy = { .allow_count = 1, .allow = { { .name = ALLOWED_NAME } } };
	struct ceiling ceiling = { .policy = &policy, .revision = CEILING_REVISION };
	struct team_secret *secret = new_secret();
	struct directory *directory;
	struct db db;

	assert_non_null(secret);
	assert_ok(pki_make_ca("fixture", &ceiling.ca, &err));
	assert_ok(db_setup("state.db", &err));
	assert_ok(vault_setup(".", &err));
	db = db_begin(&err);
	directory = directory_load(&db);
	ceiling_store(&db, directory->teams[0].id, &ceiling);
	team_secret_store(&db, directory->teams[0].id, secret);
	assert_ok(db_commit(&db));
	credential_free(&ceiling.ca);
	team_secret_free(secret);
	directory_free(directory);
}

static void write_audit_log(void)
{
	static const char records[] = "1 " AUDIT_RECORD "\n2 " AUDIT_RECORD "\n";
	struct audit_store store = {
		.dir_fd = dir_ensure(AT_FDCWD, "audit", &err),
		.key = audit_chain_key((uint8_t[AUDIT_SEED_LEN]){ 0 }),
		.size_max = MIB,
	};

	assert_ok(audit_store_open(&store, &err));
	assert_ok(audit_store_append(&store, reader_of(records, strlen(records)), &err));
	EVP_PKEY_free(store.key);
}

static void write_layer(const char *name, enum layer_kind kind, size_t page, size_t pages, int fill)
{
	AUTO_BUF struct buf layer = { 0 };
	struct memory memory;
	int ends[2];

	assert_ok(memory_open(&memory, LAYER_RAM_LEN, &err));
	memset(memory_find(&memory, page * PAGE_LEN, pages * PAGE_LEN, true), fill,
	       pages * PAGE_LEN);
	assert_ok(pipe(ends));
	assert_ok(layer_write(&memory, &memory.written, kind, ends[1], &err));
	close(ends[1]);
	assert_ok(fd_read_all(ends[0], MIB, &layer, &err));
	assert_ok(file_replace(open(".", O_DIRECTORY), name, layer.data, layer.len, &err));
	memory_close(&memory);
}

static void write_backup(const char *path)
{
	const int plain = test_file(0), out = creat(path, 0644);
	uint8_t key[BACKUP_KEY_LEN];
	struct recovery_key recovery;

	assert_ok(recovery_parse(RECOVERY_KEY, &recovery, &err));
	keeping_derive(&recovery, key);
	assert_ok(archive_write(".", plain, &err));
	assert_ok(lseek(plain, 0, SEEK_SET));
	assert_ok(seal(plain, out, run_input(key, sizeof(key), &err), &err));
}

int main(int argc, char **argv)
{
	assert_int_equal(argc, 3);
	assert_ok(chdir(argv[1]));
	write_sealed_rows();
	write_audit_log();
	write_layer("memory.0", LAYER_LOWEST, LAYER_FIRST_PAGE, LAYER_PAGES, 'a');
	write_layer("memory.1", LAYER_UPPER, LAYER_FIRST_PAGE + 1, 1, 'b');
	write_backup(argv[2]);
	return 0;
}
