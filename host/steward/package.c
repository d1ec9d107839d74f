/*
 * package.c - proving a release, and copying it.
 * Runs in: steward. Trusts: a head once `bundle` has found it signed, and a part once it has the
 * hash that such a head gives it. Until then it only counts and hashes their bytes.
 */
#include "package.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#include "esp.h"
#include "helper.h"
#include "image.h"
#include "lib/file.h"
#include "lib/run.h"

#define KEY_PATH "/.extra/tpm2-pcr-public-key.pem" /* where systemd's stub puts the kernel's */
#define CHUNK_LEN MIB
#define PROGRAM_LEN_MAX (ESP_LEN / 3)

static int read_head(struct package *package, uint64_t offset, struct error *err)
{
	if (fd_read_at(package->fd, package->head, RELEASE_HEAD_LEN, offset) < 0)
		return fail_errno(err, "read the release");
	return release_parse(package->head, &package->release, err);
}

int package_open_file(struct package *package, int dir_fd, const char *path, struct error *err)
{
	package->fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	package->body_offset = RELEASE_HEAD_LEN;
	return package->fd < 0 ? fail_errno(err, "open %s", path) : read_head(package, 0, err);
}

int package_open_slot(struct package *package, const struct layout *layout, unsigned slot,
		      struct error *err)
{
	const struct disk *partition = &layout->parts[PARTITION_SLOTS + slot];

	package->fd = open(partition->path, O_RDONLY | O_CLOEXEC);
	package->body_offset = 0;
	if (package->fd < 0)
		return fail_errno(err, "open %s", partition->path);
	if (read_head(package, partition->size - RELEASE_HEAD_LEN, err) < 0)
		return fail_wrap(err, "slot %c", SLOT_LETTER(slot));
	return 0;
}

int package_open_medium(struct package *package, const struct disks *disks, struct error *err)
{
	const struct disk *medium = NULL;

	error_set(err, ERR_NOT_FOUND, "the boot medium was not found");
	while ((medium = disks_next_labelled(disks, LABEL_MEDIUM, medium))) {
		AUTO_FD int top = disk_mount(medium, false, err);

		if (top >= 0 && package_open_file(package, top, PACKAGE_NAME, err) == 0)
			return 0;
		package_close(package);
		error_wrap(err, "boot medium %s", medium->path);
	}
	return -1;
}

int package_check_head(const char head[RELEASE_HEAD_LEN], struct error *err)
{
	AUTO_FD int key = open(KEY_PATH, O_RDONLY | O_CLOEXEC);
	AUTO_FD int in = -1;
	struct helper helper;

	if (key < 0)
		return fail_errno(err, "open the key that signs releases");
	in = run_input(head, RELEASE_HEAD_LEN, err);
	if (in < 0 || helper_start(&helper, "verify", in, -1, key, err) < 0)
		return -1;
	return helper_finish(&helper, err);
}

static void drop_hash(EVP_MD_CTX **hash)
{
	EVP_MD_CTX_free(*hash);
}

static bool has_digest(const uint8_t digest[32], const char *hex)
{
	char found[SHA256_HEX_SIZE];

	return OPENSSL_buf2hexstr_ex(found, sizeof(found), NULL, digest, 32, '\0') &&
	       strcasecmp(found, hex) == 0;
}

static int fail_altered(enum release_part part, struct error *err)
{
	return fail(err, ERR_INVALID, "it is altered or damaged, in its part %s",
		    release_part_name(part));
}

static int pass_part(const struct release *release, enum release_part part, int from_fd, int to_fd,
		     struct error *err)
{
	__attribute__((cleanup(drop_hash))) EVP_MD_CTX *hash = EVP_MD_CTX_new();
	AUTO_FREE uint8_t *chunk = xcalloc(CHUNK_LEN, 1);
	bool sound = hash && EVP_DigestInit(hash, EVP_sha256());
	uint8_t digest[32];

	for (uint64_t left = release->parts[part].len; left && sound;) {
		const size_t len = MIN(left, CHUNK_LEN);

		if (fd_read(from_fd, chunk, len) < 0)
			return errno == ENODATA
				       ? fail(err, ERR_INVALID, "it is cut short, in its part %s",
					      release_part_name(part))
				       : fail_errno(err, "read it");
		if (to_fd >= 0 && fd_write(to_fd, chunk, len) < 0)
			return fail_errno(err, "store it");
		sound = EVP_DigestUpdate(hash, chunk, len);
		left -= len;
	}
	if (!sound || !EVP_DigestFinal(hash, digest, NULL))
		return fail(err, ERR_INTERNAL, "SHA-256 failed");
	return has_digest(digest, release->parts[part].sha256) ? 0 : fail_altered(part, err);
}

int package_pass_body(const struct release *release, int from_fd, int to_fd, struct error *err)
{
	if (release->body_len > SLOT_LEN - RELEASE_HEAD_LEN ||
	    release->parts[PART_BOOT].len > PROGRAM_LEN_MAX ||
	    release->parts[PART_LOADER].len > PROGRAM_LEN_MAX)
		return fail(err, ERR_INVALID, "it is too large for a slot");
	for (enum release_part part = 0; part < RELEASE_PARTS; part++)
		if (pass_part(release, part, from_fd, to_fd, err) < 0)
			return -1;
	return 0;
}

static int pass_own_body(const struct package *package, int to_fd, struct error *err)
{
	if (lseek(package->fd, (off_t)package->body_offset, SEEK_SET) < 0)
		return fail_errno(err, "read the release");
	return package_pass_body(&package->release, package->fd, to_fd, err);
}

int package_check(const struct package *package, struct error *err)
{
	return package_check_head(package->head, err) < 0 ? -1 : pass_own_body(package, -1, err);
}

int package_read_part(const struct package *package, enum release_part part, struct buf *out,
		      struct error *err)
{
	const struct release *release = &package->release;
	const size_t len = MIN(release->parts[part].len, PROGRAM_LEN_MAX);
	uint8_t digest[32];

	if (fd_read_at(package->fd, buf_reserve(out, len), len,
		       package->body_offset + release->parts[part].offset) < 0)
		return fail_errno(err, "read the release");
	out->len = len;
	if (!EVP_Digest(out->data, len, digest, NULL, EVP_sha256(), NULL) ||
	    !has_digest(digest, release->parts[part].sha256))
		return fail_altered(part, err);
	return 0;
}

int package_measurement(const struct package *package, uint8_t measurement[32], struct error *err)
{
	if (!OPENSSL_hexstr2buf_ex(measurement, 32, NULL, package->release.measurement, '\0'))
		return fail(err, ERR_INVALID, "the release has no measurement");
	return 0;
}

int package_unpack_image(const struct package *package, enum release_part part, struct error *err)
{
	const struct release *release = &package->release;
	struct builtin_template template;

	if (settings_read_template(part == PART_BASE ? "base" : INTERPRETER_TEMPLATE, &template,
				   err) < 0)
		return -1;
	return image_unpack(package->fd, package->body_offset + release->parts[part].offset,
			    release->parts[part].len, template.image, IMAGES_DIR, err);
}

static int write_slot(const struct package *package, const struct disk *partition,
		      struct error *err)
{
	AUTO_FD int fd = open(partition->path, O_WRONLY | O_EXCL | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "open %s", partition->path);
	if (pass_own_body(package, fd, err) < 0)
		return fail_wrap(err, "the release");
	if (fd_write_at(fd, package->head, RELEASE_HEAD_LEN, partition->size - RELEASE_HEAD_LEN) <
		    0 ||
	    fsync(fd) < 0)
		return fail_errno(err, "write to %s", partition->path);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED); /* so that the disk itself is read back */
	return 0;
}

int package_install(const struct package *package, const struct layout *layout, unsigned slot,
		    int esp, struct error *err)
{
	AUTO_PACKAGE struct package copy = PACKAGE_NONE;
	AUTO_BUF struct buf kernel = { 0 };

	if (write_slot(package, &layout->parts[PARTITION_SLOTS + slot], err) < 0 ||
	    package_open_slot(&copy, layout, slot, err) < 0)
		return -1;
	copy.release = package->release;
	if (pass_own_body(&copy, -1, err) < 0 ||
	    package_read_part(&copy, PART_BOOT, &kernel, err) < 0)
		return fail_wrap(err, "the disk has not kept the copy");
	return esp_write_kernel(esp, slot, &kernel, err);
}

int package_install_loader(const struct package *package, int esp, struct error *err)
{
	AUTO_BUF struct buf loader = { 0 }, present = { 0 };

	if (package_read_part(package, PART_LOADER, &loader, err) < 0)
		return -1;
	if (file_read(esp, ESP_LOADER, loader.len, &present, err) == 0 &&
	    present.len == loader.len && memcmp(present.data, loader.data, loader.len) == 0)
		return 0;
	return esp_write(esp, ESP_LOADER, loader.data, loader.len, err);
}
