/*
 * efi.c - UEFI variables, through efivarfs. A file there is four bytes of attributes, then a value.
 * Runs in: steward.
 */
#include "efi.h"

#include <ctype.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <uuid/uuid.h>

#include "lib/file.h"

#define GLOBAL "8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define LOADER "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
#define LASTING 7 /* non-volatile, and seen at boot and at run time */
#define OPTION_ACTIVE 1
#define OPTION_TITLE_OFFSET 6
#define OPTIONS_MAX 256

static int variables(void)
{
	static int dir_fd = -1;
	struct error ignored; /* every use of the descriptor fails instead */

	if (dir_fd < 0)
		dir_fd = disk_mount(&(struct disk){ .path = "none", .type = "efivarfs" }, true,
				    &ignored);
	return dir_fd;
}

static int read_variable(const char *name, const char *vendor, struct buf *value, struct error *err)
{
	AUTO_FREE char *file = xasprintf("%s-%s", name, vendor);

	if (file_read(variables(), file, 64 * KIB, value, err) < 0)
		return -1;
	buf_consume(value, MIN(value->len, sizeof(uint32_t)));
	return 0;
}

static int write_variable(const char *name, const struct buf *value, struct error *err)
{
	AUTO_FREE char *file = xasprintf("%s-" GLOBAL, name);
	AUTO_FD int fd = openat(variables(), file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	AUTO_BUF struct buf content = { 0 };

	buf_u32(&content, LASTING);
	buf_add(&content, value->data, value->len);
	if (fd < 0 || fd_write(fd, content.data, content.len) < 0)
		return fail_errno(err, "set the firmware's %s", name);
	return 0;
}

bool efi_is_present(void)
{
	return access("/sys/firmware/efi", F_OK) == 0;
}

bool efi_has_secure_boot(void)
{
	AUTO_BUF struct buf value = { 0 };
	struct error ignored;

	return efi_is_present() && read_variable("SecureBoot", GLOBAL, &value, &ignored) == 0 &&
	       value.len == 1 && value.data[0] == 1;
}

int efi_read_loader_text(const char *name, char *to, size_t size, struct error *err)
{
	AUTO_BUF struct buf value = { 0 };
	struct reader r;

	if (read_variable(name, LOADER, &value, err) < 0)
		return fail(err, ERR_INVALID, "this system was not started by its own loader");
	r = buf_reader(&value);
	for (size_t i = 0; i < size; i++)
		to[i] = (char)tolower(reader_u16(&r) & 0x7f);
	to[size - 1] = '\0';
	return 0;
}

static void add_wide(struct buf *out, const char *text)
{
	do
		buf_u16(out, (uint8_t)*text);
	while (*text++);
}

static void add_node_head(struct buf *out, uint8_t type, uint8_t subtype, size_t len)
{
	buf_u8(out, type);
	buf_u8(out, subtype);
	buf_u16(out, (uint16_t)(4 + len));
}

/* A partition of a GPT, a file on it, and the end. */
static void add_device_path(struct buf *out, const struct disk *esp, uint32_t sector_len)
{
	static const char loader[] = "\\EFI\\BOOT\\BOOTX64.EFI";
	static const uint8_t guid_order[] = {
		3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15
	};
	uuid_t uuid = { 0 };

	uuid_parse(esp->uuid, uuid);
	add_node_head(out, 4, 1, 38);
	buf_u32(out, esp->number);
	buf_u64(out, esp->start / sector_len);
	buf_u64(out, esp->size / sector_len);
	for (size_t i = 0; i < sizeof(uuid); i++)
		buf_u8(out, uuid[guid_order[i]]);
	buf_u16(out, 0x0202);
	add_node_head(out, 4, 4, 2 * sizeof(loader));
	add_wide(out, loader);
	add_node_head(out, 0x7f, 0xff, 0);
}

/* That of an earlier installation, or else the first that is free. */
static int choose_option(const char *text, struct error *err)
{
	AUTO_BUF struct buf title = { 0 };
	int vacant = -1;

	add_wide(&title, text);
	for (int number = 0; number < OPTIONS_MAX; number++) {
		AUTO_FREE char *name = xasprintf("Boot%04X", number);
		AUTO_BUF struct buf option = { 0 };

		if (read_variable(name, GLOBAL, &option, err) < 0)
			vacant = vacant < 0 && err->kind == ERR_NOT_FOUND ? number : vacant;
		else if (option.len >= OPTION_TITLE_OFFSET + title.len &&
			 memcmp(option.data + OPTION_TITLE_OFFSET, title.data, title.len) == 0)
			return number;
	}
	return vacant < 0 ? fail(err, ERR_EXHAUSTED, "the firmware's boot menu is full") : vacant;
}

static int put_first(uint16_t number, struct error *err)
{
	AUTO_BUF struct buf old = { 0 }, order = { 0 };

	if (read_variable("BootOrder", GLOBAL, &old, err) < 0 && err->kind != ERR_NOT_FOUND)
		return -1;
	buf_u16(&order, number);
	for (struct reader r = buf_reader(&old); r.left >= sizeof(number);) {
		const uint16_t other = reader_u16(&r);

		if (other != number)
			buf_u16(&order, other);
	}
	return write_variable("BootOrder", &order, err);
}

static int add_option(const struct disk *esp, const char *title, struct error *err)
{
	AUTO_FD int fd = open(esp->path, O_RDONLY | O_CLOEXEC);
	AUTO_BUF struct buf path = { 0 }, option = { 0 };
	const int number = choose_option(title, err);
	AUTO_FREE char *name = xasprintf("Boot%04X", number);
	uint32_t sector_len;

	if (number < 0)
		return -1;
	if (fd < 0 || ioctl(fd, BLKSSZGET, &sector_len) < 0)
		return fail_errno(err, "measure %s", esp->path);
	add_device_path(&path, esp, sector_len);
	buf_u32(&option, OPTION_ACTIVE);
	buf_u16(&option, (uint16_t)path.len);
	add_wide(&option, title);
	buf_add(&option, path.data, path.len);
	return write_variable(name, &option, err) < 0 ? -1 : put_first((uint16_t)number, err);
}

/* A loader that cannot start an update returns to the firmware, which goes on to its next option.
 */
int efi_boot_first(const struct disk *esp, struct error *err)
{
	return add_option(esp, "Redoubt, second try", err) < 0 ? -1
							       : add_option(esp, "Redoubt", err);
}
