/*
 * esp.c - systemd-boot's entries and its counting of tries: "+1" in an entry's name is one try
 * left, which the loader turns into "+0-1" as it starts that entry.
 * Runs in: steward. Trusts: nothing here, as nothing but the kernels and the loader is signed.
 */
#include "esp.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "lib/run.h"

#define ENTRIES "loader/entries"
#define ORDER_KEY "\nversion "

static const char *const counts[] = { "", "+1", "+0-1" };

static char *entry_path(unsigned slot, const char *count)
{
	return xasprintf(ENTRIES "/redoubt-%c%s.conf", SLOT_LETTER(slot), count);
}

static char *kernel_path(unsigned slot)
{
	return xasprintf("redoubt/%c.efi", SLOT_LETTER(slot));
}

static int flush(int esp, struct error *err)
{
	/* On FAT, only fsync() also empties the disk's own cache. */
	if (syncfs(esp) < 0 || fsync(esp) < 0)
		return fail_errno(err, "write to the EFI system partition");
	return 0;
}

int esp_write(int esp, const char *path, const void *bytes, size_t len, struct error *err)
{
	return file_replace(esp, path, bytes, len, err) < 0 ? -1 : flush(esp, err);
}

int esp_remove(int esp, const char *path, struct error *err)
{
	if (unlinkat(esp, path, 0) < 0)
		return errno == ENOENT ? 0 : fail_errno(err, "remove %s", path);
	return flush(esp, err);
}

static int mount_partition(struct disk partition, struct error *err)
{
	TEXT_COPY(partition.type, "vfat");
	return disk_mount(&partition, true, err);
}

int esp_mount(const struct layout *layout, struct error *err)
{
	return mount_partition(layout->parts[PARTITION_ESP], err);
}

int esp_format(const struct disk *partition, struct error *err)
{
	static const char *const folders[] = { "EFI", "EFI/BOOT", "loader", ENTRIES, "redoubt" };
	static const char options[] = "timeout 0\neditor no\nauto-entries no\n";
	AUTO_FD int esp = -1;

	if (run_program(WORDS("/bin/mkfs.vfat", "-n", "REDOUBT_ESP", partition->path), -1, -1,
			err) < 0)
		return fail_wrap(err, "format %s", partition->path);
	esp = mount_partition(*partition, err);
	if (esp < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(folders); i++)
		if (mkdirat(esp, folders[i], 0700) < 0)
			return fail_errno(err, "make %s", folders[i]);
	return esp_write(esp, "loader/loader.conf", options, strlen(options), err);
}

int esp_write_kernel(int esp, unsigned slot, const struct buf *kernel, struct error *err)
{
	AUTO_FREE char *path = kernel_path(slot);

	return esp_write(esp, path, kernel->data, kernel->len, err);
}

/* The loader prefers the higher. Gives 0 if the slot has no entry. */
static unsigned long order_of(int esp, unsigned slot)
{
	for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
		AUTO_FREE char *path = entry_path(slot, counts[i]);
		AUTO_BUF struct buf entry = { 0 };
		struct error absent;
		const char *line = file_read(esp, path, KIB, &entry, &absent) < 0
					   ? NULL
					   : strstr((const char *)entry.data, ORDER_KEY);

		if (line)
			return strtoul(line + strlen(ORDER_KEY), NULL, 10);
	}
	return 0;
}

int esp_add_entry(int esp, unsigned slot, const char *version, struct error *err)
{
	const unsigned long last = order_of(esp, SLOT_OTHER(slot));
	AUTO_FREE char *path = entry_path(slot, last ? "+1" : ""), *kernel = kernel_path(slot);
	AUTO_FREE char *entry =
		xasprintf("title Redoubt %s\nsort-key redoubt" ORDER_KEY "%lu\nefi /%s\n", version,
			  last + 1, kernel);

	return esp_write(esp, path, entry, strlen(entry), err);
}

int esp_remove_entry(int esp, unsigned slot, struct error *err)
{
	AUTO_FREE char *kernel = kernel_path(slot);

	for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
		AUTO_FREE char *path = entry_path(slot, counts[i]);

		if (esp_remove(esp, path, err) < 0)
			return -1;
	}
	return esp_remove(esp, kernel, err);
}

bool esp_is_on_trial(int esp, unsigned slot)
{
	const unsigned long other = order_of(esp, SLOT_OTHER(slot));

	return other && other < order_of(esp, slot);
}

int esp_settle(int esp, unsigned slot, struct error *err)
{
	AUTO_FREE char *settled = entry_path(slot, "");

	for (size_t i = 1; i < ARRAY_LEN(counts); i++) {
		AUTO_FREE char *counted = entry_path(slot, counts[i]);

		if (renameat(esp, counted, esp, settled) < 0 && errno != ENOENT)
			return fail_errno(err, "rename %s", counted);
	}
	if (!order_of(esp, slot))
		return fail(err, ERR_CONFLICT, "the running system has no boot entry");
	return flush(esp, err) < 0 ? -1 : esp_remove_entry(esp, SLOT_OTHER(slot), err);
}
