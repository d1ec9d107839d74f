/*
 * image_fuzz.c - from an image's archive and its layers to ext4. Tars and digests are made here, or
 * mutation would never pass a checksum. An image that is accepted is read back with libext2fs: it
 * has as many names as were reported, and each inode as many links as it has names.
 *
 *   E  u32 mode, u32 owner, u32 device, i64 time, u64 size, then with NULs between them: path,
 *      link, an attribute's name, its value, content       an entry of the layer in hand
 *   L  name                that layer becomes a member of the archive
 *   B  name, NUL, bytes    these do
 *   J  name, NUL, text     likewise, with member N's digest for each #N, and its length for each @N
 *   K  name, NUL, target   a member that is a link
 *   W  name                the image that is wanted
 *   R  bytes               import these as a tree, and no archive
 *
 * A member with no name is a blob. With no member, the layer in hand is imported as a tree.
 */
#include "lib/test.h"

#include <jansson.h>
#include <signal.h>
#include <sys/resource.h>

#include "common/args.h"
#include "common/target.h"
#include "digest.h"
#include "lib/file.h"
#include "testing.h"

#define MEMBERS_KEPT 10
#define FILE_LEN_MAX (32 * MIB) /* a sparse member is written out, holes and all */

struct walk {
	ext2_filsys fs;
	struct buf directories; /* that are yet to be read */
	uint32_t *names; /* of each inode */
	uint64_t name_count;
};

static struct fixture archive, layer;
static struct {
	char digest[IMAGE_DIGEST_SIZE];
	size_t len;
} members[MEMBERS_KEPT];
static size_t member_count;
static char *wanted;

/* The tree's table is keyed by addresses too, which differ from run to run. */
WRAP(errcode_t, ext2fs_dirhash, int version, const char *name, int len, const __u32 *seed,
     ext2_dirhash_t *hash, ext2_dirhash_t *minor)
{
	return __real_ext2fs_dirhash(version, name, len,
				     version == EXT2_HASH_HALF_MD4 ? NULL : seed, hash, minor);
}

static void describe_entry(struct reader *args)
{
	struct archive_entry *entry = describe(&layer, "", reader_u32(args));
	const uint32_t owner = reader_u32(args), device = reader_u32(args);
	const int64_t time_s = (int64_t)reader_u64(args);
	const uint64_t size = reader_u64(args) % FILE_LEN_MAX;
	AUTO_FREE char *path = args_string(args), *link = args_string(args);
	AUTO_FREE char *name = args_string(args), *value = args_string(args);

	archive_entry_copy_pathname(entry, path);
	archive_entry_set_uid(entry, owner);
	archive_entry_set_rdevmajor(entry, device >> 16);
	archive_entry_set_rdevminor(entry, device & 0xffff);
	archive_entry_set_mtime(entry, time_s, 0);
	archive_entry_set_size(entry, (la_int64_t)MAX(size, args->left));
	if (size > args->left)
		archive_entry_sparse_add_entry(entry, 0, (la_int64_t)args->left);
	if (*link && archive_entry_filetype(entry) == AE_IFLNK)
		archive_entry_copy_symlink(entry, link);
	else if (*link)
		archive_entry_copy_hardlink(entry, link);
	if (*name)
		archive_entry_xattr_add_entry(entry, name, value, strlen(value));
}

/* libarchive's pax writer reads before the start of a name such as "/" or "/.". */
static bool is_writable(const char *name)
{
	return *name && (*name != '/' || name[strspn(name, "/.")]);
}

static void add_entry(struct reader args)
{
	describe_entry(&args);
	if (is_writable(archive_entry_pathname(layer.entry)) &&
	    archive_write_header(layer.tar, layer.entry) >= ARCHIVE_WARN)
		archive_write_data(layer.tar, args.at, args.left);
}

static void add_member(const char *name, struct reader bytes)
{
	char *digest = members[member_count % MEMBERS_KEPT].digest;
	AUTO_FREE char *blob = NULL;
	SHA256_CTX hash;

	SHA256_Init(&hash);
	SHA256_Update(&hash, bytes.at, bytes.left);
	digest_finish(&hash, digest);
	members[member_count++ % MEMBERS_KEPT].len = bytes.left;
	blob = xasprintf("blobs/sha256/%s", digest + strlen(DIGEST_PREFIX));
	archive_entry_set_size(describe(&archive, is_writable(name) ? name : blob, AE_IFREG),
			       (la_int64_t)bytes.left);
	if (archive_write_header(archive.tar, archive.entry) >= ARCHIVE_WARN)
		archive_write_data(archive.tar, bytes.at, bytes.left);
}

static void take_layer(struct buf *bytes)
{
	archive_write_close(layer.tar);
	lseek(layer.import.input, 0, SEEK_SET);
	assert_ok(fd_read_all(layer.import.input, FILE_LEN_MAX, bytes, &err));
	end(&layer);
	layer = begin();
}

static void fill_in(struct reader text, struct buf *out)
{
	while (text.left) {
		const uint8_t byte = reader_u8(&text);
		const size_t n = text.left ? (size_t)*text.at - '0' : SIZE_MAX;

		if ((byte != '#' && byte != '@') || n >= MIN(member_count, MEMBERS_KEPT))
			buf_u8(out, byte);
		else if (reader_u8(&text) && byte == '#')
			buf_printf(out, "%s", members[n].digest);
		else
			buf_printf(out, "%zu", members[n].len);
	}
}

static void add_to_archive(uint8_t op, struct reader args)
{
	AUTO_FREE char *name = args_string(&args);
	AUTO_BUF struct buf bytes = { 0 };

	if (op == 'K' && is_writable(name)) {
		AUTO_FREE char *link = args_string(&args);

		archive_entry_copy_symlink(describe(&archive, name, AE_IFLNK), link);
		archive_write_header(archive.tar, archive.entry);
		return;
	}
	if (op == 'L')
		take_layer(&bytes);
	else if (op == 'J')
		fill_in(args, &bytes);
	add_member(name, op == 'B' ? args : buf_reader(&bytes));
}

static int on_name(UNUSED ext2_ino_t directory, int kind, struct ext2_dir_entry *entry,
		   UNUSED int offset, UNUSED int block_len, UNUSED char *block, void *context)
{
	struct walk *walk = context;
	const size_t len = (size_t)ext2fs_dirent_name_len(entry);

	assert_in_range(entry->inode, EXT2_ROOT_INO, walk->fs->super->s_inodes_count);
	walk->names[entry->inode]++;
	if (kind != DIRENT_OTHER_FILE)
		return 0;
	assert_true(len && !memchr(entry->name, '/', len));
	assert_false(len <= 2 && memcmp(entry->name, "..", len) == 0);
	walk->name_count++;
	if (ext2fs_dirent_file_type(entry) == EXT2_FT_DIR) {
		assert_int_equal(walk->names[entry->inode], 1);
		buf_u32(&walk->directories, entry->inode);
	}
	return 0;
}

static void check_image(struct fixture *f)
{
	AUTO_FREE char *name = xasprintf("%d", f->import.image);
	struct walk walk = { 0 };
	struct ext2_inode inode;

	assert_int_equal(lseek(f->import.image, 0, SEEK_END) % (off_t)IMPORTER_IMAGE_ALIGN, 0);
	assert_int_equal(ext2fs_open(name, EXT2_FLAG_64BITS, 0, 0, &channel_manager, &f->fs), 0);
	walk.fs = f->fs;
	walk.names = xcalloc(f->fs->super->s_inodes_count + 1UL, sizeof(*walk.names));
	for (buf_u32(&walk.directories, EXT2_ROOT_INO); walk.directories.len;) {
		struct reader first = buf_reader(&walk.directories);
		const ext2_ino_t directory = reader_u32(&first);

		buf_consume(&walk.directories, sizeof(uint32_t));
		assert_int_equal(ext2fs_dir_iterate2(f->fs, directory, 0, NULL, on_name, &walk), 0);
	}
	assert_int_equal(walk.name_count, f->import.result.files);
	for (ext2_ino_t i = EXT2_ROOT_INO; i <= f->fs->super->s_inodes_count; i++) {
		if (!walk.names[i])
			continue;
		assert_int_equal(ext2fs_read_inode(f->fs, i, &inode), 0);
		assert_int_equal(inode.i_links_count, walk.names[i]);
	}
	free(walk.names);
}

/* An internal error would be a fault of ours, unless it is the limit on files that is set here. */
static void run_import(struct fixture *f)
{
	lseek(f->import.input, 0, SEEK_SET);
	if (import_run(&f->import, &err) == 0)
		check_image(f);
	else if (err.kind == ERR_INTERNAL && !strstr(err.text, strerror(EFBIG)))
		fail_with_error("a refusal", err.text);
	buf_free(&f->import.config);
}

static void import_bytes(struct reader bytes)
{
	struct fixture f = begin();

	assert_ok(fd_write(f.import.input, bytes.at, bytes.left));
	run_import(&f);
	end(&f);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'E')
		add_entry(args);
	else if (op == 'L' || op == 'B' || op == 'J' || op == 'K')
		add_to_archive(op, args);
	else if (op == 'W' && !wanted)
		wanted = args_string(&args);
	else if (op == 'R')
		import_bytes(args);
}

static void setup(void)
{
	sigset_t too_large; /* blocked, since libFuzzer would replace SIG_IGN with its handler */

	sigemptyset(&too_large);
	sigaddset(&too_large, SIGXFSZ);
	assert_ok(sigprocmask(SIG_BLOCK, &too_large, NULL));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ FILE_LEN_MAX, FILE_LEN_MAX }));
	json_object_seed(1);
}

static void begin_input(void)
{
	archive = begin();
	archive.import.is_tree = false;
	layer = begin();
	member_count = 0;
}

static void end_input(void)
{
	struct fixture *whole = member_count ? &archive : &layer;

	archive.import.name = wanted;
	archive_write_close(whole->tar);
	run_import(whole);
	end(&archive);
	end(&layer);
	free(wanted);
	wanted = NULL;
}

const struct target target = { setup, begin_input, step, end_input };
