/*
 * identity.c - renews a restored guest. The files live in memory and are mounted over the
 * image's, so a new identity writes nothing to the disk and works when it is full.
 */
#include "identity.h"

#include <errno.h>
#include <linux/random.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "command.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "network.h"
#include "root.h"

#define NS_PER_S 1000000000
/* The host's time is this stale at worst, so stepping by less would gain nothing. */
#define CLOCK_TOLERANCE_NS 20000000
#define UNNAMED "sandbox"
#define OWN_ADDRESS "127.0.1.1"
#define HOSTS_MAX (4 * MIB)

enum { HOSTNAME, HOSTS, RESOLV_CONF, MACHINE_ID, BOOT_ID, FILE_COUNT };

static const struct {
	const char *source, *target, *text;
} files[FILE_COUNT] = {
	[HOSTNAME] = { ROOT_PRIVATE_DIR "/hostname", "/etc/hostname", "" },
	[HOSTS] = { ROOT_PRIVATE_DIR "/hosts", "/etc/hosts",
		    "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n" },
	[RESOLV_CONF] = { ROOT_PRIVATE_DIR "/resolv.conf", "/etc/resolv.conf",
			  "nameserver " NETWORK_GATEWAY_TEXT "\noptions timeout:2\n" },
	[MACHINE_ID] = { ROOT_PRIVATE_DIR "/machine-id", "/etc/machine-id", "" },
	[BOOT_ID] = { ROOT_PRIVATE_DIR "/boot_id", "/proc/sys/kernel/random/boot_id", "" },
};

/* It sorts first, so the image's own scripts still add to PATH afterwards. */
#define PROFILE_SCRIPT_PATH "/etc/profile.d/00-redoubt.sh"
static const char profile_script[] =
	"# Restores the PATH that the command was given, which /etc/profile has just reset.\n"
	"PATH=${" COMMAND_PATH_VARIABLE "-$PATH}\n"
	"unset " COMMAND_PATH_VARIABLE "\n";

static char current_name[64];
static int random_fd = -1;
static int file_fds[FILE_COUNT]; /* since root may delete their sources */

static int write_file(size_t file, const void *bytes, size_t len, struct error *err)
{
	if (fd_write_at(file_fds[file], bytes, len, 0) < 0 ||
	    ftruncate(file_fds[file], (off_t)len) < 0)
		return fail_errno(err, "write %s", files[file].target);
	return 0;
}

/* Gives it, open. */
static int create_file(const char *path, const char *text, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || fd_write(fd, text, strlen(text)) < 0)
		return fail_errno(err, "write %s", path);
	return take_fd(&fd);
}

int identity_set_clock(uint64_t unix_ns, struct error *err)
{
	const struct timespec time = { (time_t)(unix_ns / NS_PER_S), (long)(unix_ns % NS_PER_S) };
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	if (MAX(now_ns, unix_ns) - MIN(now_ns, unix_ns) < CLOCK_TOLERANCE_NS)
		return 0;
	return clock_settime(CLOCK_REALTIME, &time) < 0 ? fail_errno(err, "set the clock") : 0;
}

int identity_reseed(const uint8_t entropy[GUEST_ENTROPY_LEN], struct error *err)
{
	struct {
		int bits, len;
		uint8_t bytes[GUEST_ENTROPY_LEN];
	} pool_info = { .bits = 8 * GUEST_ENTROPY_LEN, .len = GUEST_ENTROPY_LEN };
	int result;

	memcpy(pool_info.bytes, entropy, GUEST_ENTROPY_LEN);
	result = ioctl(random_fd, RNDADDENTROPY, &pool_info);
	explicit_bzero(&pool_info, sizeof(pool_info));
	if (result < 0 || ioctl(random_fd, RNDRESEEDCRNG, 0) < 0)
		return fail_errno(err, "reseed the kernel's generator");
	return 0;
}

/* Writes a version 4 UUID, with or without its hyphens. */
static int write_random_id(size_t file, bool hyphens, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	uint8_t id[16];

	/* At boot the generator may not be seeded yet, and those ids are replaced before use. */
	if (getrandom(id, sizeof(id), GRND_INSECURE) != sizeof(id))
		return fail_errno(err, "make an id");
	id[6] = (id[6] & 0x0f) | 0x40;
	id[8] = (id[8] & 0x3f) | 0x80;
	for (size_t i = 0; i < sizeof(id); i++)
		buf_printf(&text, "%s%02x", hyphens && i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			   id[i]);
	buf_u8(&text, '\n');
	return write_file(file, text.data, text.len, err);
}

void identity_edit_hosts(struct buf *out, const char *hosts, const char *old_name, const char *name)
{
	AUTO_FREE char *old_line = xasprintf(OWN_ADDRESS "\t%s", old_name);

	while (*hosts) {
		size_t len = strcspn(hosts, "\n");

		if (len != strlen(old_line) || memcmp(hosts, old_line, len) != 0) {
			buf_add(out, hosts, len);
			buf_u8(out, '\n');
		}
		hosts += len + (hosts[len] == '\n');
	}
	buf_printf(out, OWN_ADDRESS "\t%s\n", name);
}

static int rename_host(const char *name, struct error *err)
{
	AUTO_BUF struct buf old_hosts = { 0 }, hosts = { 0 };
	AUTO_FREE char *line = xasprintf("%s\n", name);

	if (sethostname(name, strlen(name)) < 0)
		return fail_errno(err, "set the host name");
	/* Whatever root has made of the hosts file, the guest must still start. */
	if (lseek(file_fds[HOSTS], 0, SEEK_SET) == 0 &&
	    fd_read_all(file_fds[HOSTS], HOSTS_MAX, &old_hosts, err) == 0) {
		identity_edit_hosts(&hosts, (const char *)old_hosts.data, current_name, name);
		write_file(HOSTS, hosts.data, hosts.len, err);
	}
	return write_file(HOSTNAME, line, strlen(line), err);
}

int identity_adopt(const char *id, struct error *err)
{
	const char *name = *id ? id : UNNAMED;

	if (strlen(name) >= sizeof(current_name) ||
	    name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] != '\0')
		return fail(err, ERR_INVALID, "the sandbox id is not a valid host name");
	if (*id && strcmp(id, current_name) == 0)
		return 0;
	if (rename_host(name, err) < 0 || write_random_id(MACHINE_ID, false, err) < 0 ||
	    write_random_id(BOOT_ID, true, err) < 0)
		return -1;
	TEXT_COPY(current_name, name);
	return 1;
}

/* An image with no room for it, such as one whose /etc/profile.d is a file, does without. */
static void install_profile_script(void)
{
	struct error ignored;
	int fd = -1;

	if (access("/etc/profile", F_OK) < 0)
		return;
	mkdir("/etc/profile.d", 0755);
	root_note_addition(PROFILE_SCRIPT_PATH);
	/* It is there already on a disk that has been booted before, which may be full by now. */
	if (access(PROFILE_SCRIPT_PATH, F_OK) < 0)
		fd = create_file(PROFILE_SCRIPT_PATH, profile_script, &ignored);
	drop_fd(&fd);
}

int identity_open(struct error *err)
{
	random_fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	if (random_fd < 0)
		return fail_errno(err, "open /dev/urandom");
	for (size_t i = 0; i < FILE_COUNT; i++)
		if ((file_fds[i] = create_file(files[i].source, files[i].text, err)) < 0 ||
		    root_bind_file(files[i].source, files[i].target, err) < 0)
			return -1;
	install_profile_script();
	return identity_adopt("", err) < 0 ? -1 : 0;
}
