/*
 * testing.h - makes a tar with libarchive, imports it as a tree, and opens the image.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>

#include "channel.h"
#include "import.h"
#include "lib/test.h"

struct fixture {
	struct import import;
	struct archive *tar;
	struct archive_entry *entry;
	ext2_filsys fs;
};

static inline struct fixture begin(void)
{
	struct fixture f = { { test_file(0), test_file(0), test_file(0), test_file(0),
			       .is_tree = true },
			     archive_write_new(),
			     .entry = archive_entry_new() };

	assert_int_equal(archive_write_set_format_pax(f.tar), ARCHIVE_OK);
	assert_int_equal(archive_write_open_fd(f.tar, f.import.input), ARCHIVE_OK);
	return f;
}

/* It is written by add(). */
static inline struct archive_entry *describe(struct fixture *f, const char *path, mode_t mode)
{
	archive_entry_clear(f->entry);
	archive_entry_copy_pathname(f->entry, path);
	archive_entry_set_mode(f->entry, mode);
	archive_entry_set_size(f->entry, 0);
	return f->entry;
}

static inline void add(struct fixture *f, const void *bytes, size_t len)
{
	if (len)
		archive_entry_set_size(f->entry, (la_int64_t)len);
	assert_int_equal(archive_write_header(f->tar, f->entry), ARCHIVE_OK);
	if (len)
		assert_int_equal(archive_write_data(f->tar, bytes, len), len);
}

static inline int import(struct fixture *f)
{
	assert_int_equal(archive_write_close(f->tar), ARCHIVE_OK);
	assert_int_equal(lseek(f->import.input, 0, SEEK_SET), 0);
	return import_run(&f->import, &err);
}

/* e2fsck fails for the lack of a lost+found too, so the tree is given one. */
static inline void import_and_check(struct fixture *f)
{
	AUTO_FREE char *name = xasprintf("%d", f->import.image);
	AUTO_FREE char *command =
		xasprintf("said=$(PATH=$PATH:/sbin e2fsck -fn /proc/%d/fd/%s 2>&1) && "
			  "case $said in *'? no'*) false;; esac || { echo \"$said\"; false; }",
			  getpid(), name);

	describe(f, "lost+found", AE_IFDIR | 0700);
	add(f, NULL, 0);
	assert_ok(import(f));
	assert_int_equal(system(command), 0);
	assert_int_equal(ext2fs_open(name, EXT2_FLAG_64BITS, 0, 0, &channel_manager, &f->fs), 0);
}

static inline ext2_ino_t look_up(struct fixture *f, const char *path,
				 struct ext2_inode_large *inode)
{
	ext2_ino_t number;

	assert_int_equal(ext2fs_namei(f->fs, EXT2_ROOT_INO, EXT2_ROOT_INO, path, &number), 0);
	assert_int_equal(ext2fs_read_inode_full(f->fs, number, EXT2_INODE(inode), sizeof(*inode)),
			 0);
	return number;
}

static inline void end(struct fixture *f)
{
	ext2fs_free(f->fs);
	archive_write_free(f->tar);
	archive_entry_free(f->entry);
	close(f->import.input);
	close(f->import.blobs);
	close(f->import.content);
	close(f->import.image);
}
