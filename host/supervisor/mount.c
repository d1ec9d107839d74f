/*
 * mount.c - which volumes a sandbox mounts where, and the streams that serve them.
 * Runs in: supervisor.
 */
#include "mount.h"

#include <string.h>
#include <sys/socket.h>

#include "lib/message.h"
#include "lib/volume_protocol.h"
#include "operation.h"
#include "volume_server.h"

#define RETRY_MS 500

struct mount {
	const char *volume, *name, *path;
};

struct joint {
	struct mounts *owner;
	struct watch watch; /* on the server's end; idle while there is no stream */
};

struct mounts {
	struct link link;
	struct sandbox *sandbox;
	struct joint joints[MOUNTS_MAX];
	struct timer retry;
};

static struct link joined = { &joined, &joined };

static bool next_mount(struct reader *items, struct mount *mount)
{
	mount->volume = reader_text(items);
	mount->name = reader_text(items);
	mount->path = reader_text(items);
	return !items->bad;
}

static struct reader mounts_of(const struct profile *profile)
{
	return profile_list(profile, PART_MOUNTS).items;
}

static bool is_within(const char *path, const char *directory)
{
	const size_t len = strlen(directory);

	return strncmp(path, directory, len) == 0 && (!path[len] || path[len] == '/');
}

static bool overlap(const char *a, const char *b)
{
	return is_within(a, b) || is_within(b, a);
}

static int check_path(const char *path, struct reader earlier, struct error *err)
{
	/* guest-init uses these before a mount is served. The last three get the proxy's CA. */
	static const char *const reserved[] = {
		"/dev",	       "/proc",	   "/sys",     "/run/redoubt",
		"/etc/passwd", "/etc/ssl", "/etc/pki", "/usr/local/share/ca-certificates",
	};
	AUTO_FREE char *closed = xasprintf("%s/", path);
	struct mount other;

	if (strlen(path) > MOUNT_PATH_MAX)
		return fail(err, ERR_INVALID, "a mount's path is over the limit of %d bytes",
			    MOUNT_PATH_MAX);
	if (*path != '/' || strstr(closed, "//") || strstr(closed, "/./") || strstr(closed, "/../"))
		return fail(err, ERR_INVALID,
			    "a mount's path must be absolute, below /, and have no empty, . or .. "
			    "part: \"%.100s\"",
			    path);
	for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
		if (overlap(path, reserved[i]))
			return fail(err, ERR_INVALID,
				    "a volume cannot be mounted at %.100s: the sandbox needs %s",
				    path, reserved[i]);
	while (next_mount(&earlier, &other))
		if (overlap(path, other.path))
			return fail(err, ERR_INVALID, "the mounts at %.100s and %.100s overlap",
				    other.path, path);
	return 0;
}

int mount_prepare(const char *team, struct text_list asked, struct buf *mounts, struct error *err)
{
	const uint32_t count = asked.count / 2;
	AUTO_BUF struct buf items = { 0 };

	if (count > MOUNTS_MAX)
		return fail(err, ERR_INVALID, "a sandbox can have at most %d mounts", MOUNTS_MAX);
	for (uint32_t i = 0; i < count; i++) {
		const struct volume *volume = volume_find(team, reader_text(&asked.items), err);
		const char *path = reader_text(&asked.items);

		if (!volume || check_path(path, buf_reader(&items), err) < 0)
			return -1;
		buf_text(&items, volume->info.id);
		buf_text(&items, volume->info.name);
		buf_text(&items, path);
	}
	if (count)
		buf_list(mounts, (struct text_list){ count * MOUNT_TEXTS, buf_reader(&items) });
	return 0;
}

bool mount_is_blamed(const struct profile *profile, const struct error *failure)
{
	return failure->kind == ERR_INVALID && profile->parts[PART_MOUNTS].len;
}

struct search {
	const char *volume;
	const struct sandbox *found;
};

static void match_user(struct sandbox *sandbox, void *context)
{
	struct search *search = context;
	struct mount mount;

	for (struct reader r = mounts_of(&sandbox->profile); next_mount(&r, &mount);)
		if (strcmp(mount.volume, search->volume) == 0)
			search->found = sandbox;
}

const struct sandbox *mount_find_user(const char *team, const char *volume)
{
	struct search search = { volume, NULL };

	sandbox_each_of(team, match_user, &search);
	return search.found;
}

static void cut(struct joint *joint)
{
	if (watch_active(&joint->watch))
		shutdown(joint->watch.fd, SHUT_RDWR);
	watch_close(&joint->watch);
}

static void on_retry(struct timer *timer)
{
	struct sandbox *sandbox = CONTAINER_OF(timer, struct mounts, retry)->sandbox;

	if (!operation_bars_calls(sandbox)) /* or else its end will */
		mount_join(sandbox);
}

static void retry_soon(struct mounts *mounts)
{
	if (!timer_active(&mounts->retry))
		timer_start(&mounts->retry, RETRY_MS, on_retry);
}

static void on_hangup(struct watch *watch, UNUSED uint32_t events)
{
	struct joint *joint = CONTAINER_OF(watch, struct joint, watch);

	cut(joint);
	retry_soon(joint->owner);
}

static int join(struct joint *joint, const char *id, struct error *err)
{
	const struct sandbox *sandbox = joint->owner->sandbox;
	const uint8_t port = (uint8_t)(GUEST_PORT_MOUNTS + (joint - joint->owner->joints));
	struct volume *volume = volume_find(sandbox->record.team, id, err);
	const int gate = volume ? volume_server_gate(volume, err) : -1;
	AUTO_FD int fd = gate < 0 ? -1 : gate_connect_marked(sandbox->vm.gate, SOCK_STREAM, port);

	if (fd < 0 || watch_start(&joint->watch, fd, EPOLLRDHUP, on_hangup, err) < 0)
		return -1;
	return gate_pass(gate, take_fd(&fd), VOLUME_MARK_MOUNT);
}

void mount_join(struct sandbox *sandbox)
{
	struct reader items = mounts_of(&sandbox->profile);
	struct error ignored;
	struct mount mount;

	if (!items.left)
		return;
	if (!sandbox->mounts) {
		sandbox->mounts = xcalloc(1, sizeof(*sandbox->mounts));
		sandbox->mounts->sandbox = sandbox;
		list_append(&joined, &sandbox->mounts->link);
	}
	for (size_t i = 0; i < MOUNTS_MAX && next_mount(&items, &mount); i++) {
		struct joint *joint = &sandbox->mounts->joints[i];

		joint->owner = sandbox->mounts;
		if (!watch_active(&joint->watch) && join(joint, mount.volume, &ignored) < 0)
			on_hangup(&joint->watch, 0);
	}
}

void mount_part(struct sandbox *sandbox)
{
	AUTO_FREE struct mounts *mounts = sandbox->mounts;

	if (!mounts)
		return;
	for (size_t i = 0; i < MOUNTS_MAX; i++)
		cut(&mounts->joints[i]);
	timer_stop(&mounts->retry);
	list_remove(&mounts->link);
	sandbox->mounts = NULL;
}

void mount_rejoin(const char *volume)
{
	LIST_EACH(mounts, &joined, struct mounts, link) {
		struct reader items = mounts_of(&mounts->sandbox->profile);
		struct mount mount;

		for (size_t i = 0; i < MOUNTS_MAX && next_mount(&items, &mount); i++)
			if (strcmp(mount.volume, volume) == 0)
				on_hangup(&mounts->joints[i].watch, 0);
	}
}

/* A server commits each change to its log before it answers, and syncs the rest itself. */
int mount_sync(const struct profile *profile, struct error *err)
{
	struct mount mount;

	for (struct reader r = mounts_of(profile); next_mount(&r, &mount);) {
		AUTO_FD int fd = volume_open_file(mount.volume, VOLUME_FD_LOG, err);

		if (fd < 0)
			return -1;
		if (fdatasync(fd) < 0)
			return fail_errno(err, "sync volume %s", mount.name);
	}
	return 0;
}
