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

static int read_archive(int dir_fd, const char *path, struct buf *archive, struct error *err)
{
	AUTO_BUF struct buf expected = { 0 }, found = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];

	buf_free(archive);
	if (file_read(AT_FDCWD, SYSTEM_DIR "/etcd.sha256", KIB, &expected, err) < 0 ||
	    file_read(dir_fd, path, ARCHIVE_LEN_MAX, archive, err) < 0)
		return -1;
	SHA256(archive->data, archive->len, digest);
	for (size_t i = 0; i < sizeof(digest); i++)
		buf_printf(&found, "%02x", digest[i]);
	if (expected.len < found.len || memcmp(expected.data, found.data, found.len) != 0)
		return fail(err, ERR_INVALID, ARCHIVE_NAME " is damaged, or is another release's");
	return 0;
}

/* A medium on USB is there twice, and only the one that is mounted already can be again. */
static int read_from_medium(struct buf *archive, struct error *err)
{
	AUTO_DISKS struct disks disks = { 0 };
	const struct disk *medium = NULL;

	disks_scan(&disks, "/sys/class/block", "/dev");
	error_set(err, ERR_NOT_FOUND, "it is on the boot medium, which was not found");
	while ((medium = disks_next_labelled(&disks, LABEL_MEDIUM, medium))) {
		AUTO_FD int top = disk_mount(medium, false, err);

		if (top >= 0 && read_archive(top, ARCHIVE_NAME, archive, err) == 0)
			return 0;
		error_wrap(err, "boot medium %s", medium->path);
	}
	return -1;
}

int etcd_unpack(struct error *err)
{
	static const char root[] = ETCD_ROOT_DIR, installed[] = SYSTEM_DIR "/" ARCHIVE_NAME;
	AUTO_BUF struct buf archive = { 0 };
	AUTO_FD int in = -1;

	if ((access(installed, F_OK) == 0 ? read_archive(AT_FDCWD, installed, &archive, err)
					  : read_from_medium(&archive, err)) < 0)
		return -1;
	in = run_input(archive.data, archive.len, err);
	return in < 0 ? -1 : run_program(WORDS("/bin/busybox", "tar", "-xzC", root), in, -1, err);
}
