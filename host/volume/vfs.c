/*
 * vfs.c - SQLite's files, on two descriptors.
 * Runs in: volume, which is their only user, so there is nothing to lock.
 */
#include "vfs.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/random.h>

#include "lib/file.h"

#define LOG_SUFFIX "-wal"
#define SECTOR_LEN 4096

struct file {
	sqlite3_file base;
	int fd;
};

static int store, log_file;

static int fd_of(sqlite3_file *file)
{
	return CONTAINER_OF(file, struct file, base)->fd;
}

static int file_read_at(sqlite3_file *file, void *bytes, int len, sqlite3_int64 offset)
{
	const ssize_t got = pread(fd_of(file), bytes, (size_t)len, offset);

	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)bytes + got, 0, (size_t)(len - got));
	return got < len ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int file_write_at(sqlite3_file *file, const void *bytes, int len, sqlite3_int64 offset)
{
	if (fd_write_at(fd_of(file), bytes, (size_t)len, (uint64_t)offset) == 0)
		return SQLITE_OK;
	return errno == ENOSPC || errno == EFBIG ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 len)
{
	return ftruncate(fd_of(file), len) < 0 ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int file_sync(sqlite3_file *file, UNUSED int flags)
{
	return fdatasync(fd_of(file)) < 0 ? SQLITE_IOERR_FSYNC : SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *len)
{
	*len = lseek(fd_of(file), 0, SEEK_END);
	return *len < 0 ? SQLITE_IOERR_FSTAT : SQLITE_OK;
}

static int file_close(UNUSED sqlite3_file *file)
{
	return SQLITE_OK;
}

static int file_lock(UNUSED sqlite3_file *file, UNUSED int level)
{
	return SQLITE_OK;
}

static int file_is_reserved(UNUSED sqlite3_file *file, int *reserved)
{
	*reserved = 0;
	return SQLITE_OK;
}

static int file_control(UNUSED sqlite3_file *file, UNUSED int op, UNUSED void *argument)
{
	return SQLITE_NOTFOUND;
}

static int file_sector_size(UNUSED sqlite3_file *file)
{
	return SECTOR_LEN;
}

static int file_characteristics(UNUSED sqlite3_file *file)
{
	return SQLITE_IOCAP_POWERSAFE_OVERWRITE;
}

static int vfs_open(UNUSED sqlite3_vfs *vfs, UNUSED const char *name, sqlite3_file *file, int flags,
		    int *granted)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = file_close,
		.xRead = file_read_at,
		.xWrite = file_write_at,
		.xTruncate = file_truncate,
		.xSync = file_sync,
		.xFileSize = file_size,
		.xLock = file_lock,
		.xUnlock = file_lock,
		.xCheckReservedLock = file_is_reserved,
		.xFileControl = file_control,
		.xSectorSize = file_sector_size,
		.xDeviceCharacteristics = file_characteristics,
	};

	file->pMethods = flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL) ? &methods : NULL;
	CONTAINER_OF(file, struct file, base)->fd = flags & SQLITE_OPEN_WAL ? log_file : store;
	if (granted)
		*granted = flags;
	return file->pMethods ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* An empty log stands for none. */
static int vfs_delete(UNUSED sqlite3_vfs *vfs, const char *name, UNUSED int sync_directory)
{
	if (strstr(name, LOG_SUFFIX) && ftruncate(log_file, 0) < 0)
		return SQLITE_IOERR_DELETE;
	return SQLITE_OK;
}

static int vfs_access(UNUSED sqlite3_vfs *vfs, const char *name, UNUSED int flags, int *exists)
{
	*exists = strstr(name, LOG_SUFFIX) && lseek(log_file, 0, SEEK_END) > 0;
	return SQLITE_OK;
}

static int vfs_full_name(UNUSED sqlite3_vfs *vfs, const char *name, int size, char *full)
{
	return text_copy(full, (size_t)size, name) ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int vfs_randomness(UNUSED sqlite3_vfs *vfs, int len, char *bytes)
{
	return (int)getrandom(bytes, (size_t)len, 0);
}

void vfs_register(int store_fd, int log_fd)
{
	static sqlite3_vfs vfs = {
		.iVersion = 1,
		.szOsFile = sizeof(struct file),
		.mxPathname = 32,
		.zName = "descriptors",
		.xOpen = vfs_open,
		.xDelete = vfs_delete,
		.xAccess = vfs_access,
		.xFullPathname = vfs_full_name,
		.xRandomness = vfs_randomness,
	};

	store = store_fd;
	log_file = log_fd;
	sqlite3_vfs_register(&vfs, true);
}
