/*
 * etcd.c - an installed system has the archive in its root, which is read only on demand. One that
 * runs from the ISO has its whole root in memory, so the archive is a file of the medium.
 * Runs in: steward. Trusts: no archive but the one whose hash is in the system image.
 */
#include "etcd.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "disk.h"
#include "lib/file.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"

#define ARCHIVE_NAME "etcd.tar.gz"
#define ARCHIVE_LEN_MAX (64 * MIB)

static int read_archive(struct buf *archive, struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	const struct disk *medium;
	AUTO_FD int top = -1;

	if (access(SYSTEM_DIR "/" ARCHIVE_NAME, F_OK) == 0)
		return file_read(AT_FDCWD, SYSTEM_DIR "/" ARCHIVE_NAME, ARCHIVE_LEN_MAX, archive,
				 err);
	disks_scan(&disks, "/sys/class/block", "/dev");
	medium = disks_next_labelled(&disks, LABEL_MEDIUM, NULL);
	if (!medium)
		return fail(err, ERR_NOT_FOUND, "it is on the boot medium, which was not found");
	top = disk_mount(medium, false, err);
	return top < 0 ? -1 : file_read(top, ARCHIVE_NAME, ARCHIVE_LEN_MAX, archive, err);
}

int etcd_unpack(struct error *err)
{
	static const char root[] = ETCD_ROOT_DIR;
	AUTO_BUF struct buf archive = { 0 }, expected = { 0 }, found = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];
	AUTO_FD int in = -1;

	if (file_read(AT_FDCWD, SYSTEM_DIR "/etcd.sha256", KIB, &expected, err) < 0 ||
	    read_archive(&archive, err) < 0)
		return -1;
	SHA256(archive.data, archive.len, digest);
	for (size_t i = 0; i < sizeof(digest); i++)
		buf_printf(&found, "%02x", digest[i]);
	if (expected.len < found.len || memcmp(expected.data, found.data, found.len) != 0)
		return fail(err, ERR_INVALID, ARCHIVE_NAME " is damaged, or is another release's");
	in = run_input(archive.data, archive.len, err);
	return in < 0 ? -1 : run_program(WORDS("/bin/busybox", "tar", "-xzC", root), in, -1, err);
}
