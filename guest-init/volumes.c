/*
 * volumes.c - mounting and unmounting.
 */
#include "volumes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>

#include "lib/guest_protocol.h"
#include "path.h"
#include "relay.h"
#include "vsock.h"

#define BACKLOG 8

struct mount {
	const char *name, *path;
	struct relay *relay;
};

static struct buf current; /* the list's items, into which `mounts` point */
static struct mount mounts[MOUNTS_MAX];
static size_t count;

static void unmount_all(void)
{
	for (; count; count--) {
		struct mount *mount = &mounts[count - 1];

		if (!mount->relay)
			continue;
		relay_stop(mount->relay);
		umount2(mount->path, MNT_DETACH); /* root may have done so already */
	}
	buf_free(&current);
}

static int make_mount_point(const char *path, struct error *err)
{
	AUTO_FREE char *beneath = path_join(path, ".");

	return path_make_parents(beneath, &(struct account){ .uid = 0, .gid = 0 }, err);
}

/* The guest's kernel checks permissions, and honours no device or set-user-ID bit. */
static int attach(struct mount *wanted, unsigned port, struct error *err)
{
	AUTO_FD int listener = vsock_listen(port, BACKLOG, err);
	AUTO_FD int fuse = open("/dev/fuse", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *options =
		xasprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,default_permissions,"
			  "allow_other,max_read=%lu",
			  fuse, FUSE_DATA_MAX);

	if (listener < 0)
		return -1;
	if (fuse < 0 ||
	    mount(wanted->name, wanted->path, "fuse.volume", MS_NOSUID | MS_NODEV, options) < 0)
		return path_fail(err, "mount on", wanted->path);
	wanted->relay = relay_start(take_fd(&fuse), take_fd(&listener), err);
	return wanted->relay ? 0 : -1;
}

/* Every directory is made first: until the host connects, a path into a mount would wait. */
static int mount_all(struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (make_mount_point(mounts[i].path, err) < 0)
			return fail_wrap(err, "volume %s", mounts[i].name);
	for (size_t i = 0; i < count; i++)
		if (attach(&mounts[i], GUEST_PORT_MOUNTS + (unsigned)i, err) < 0)
			return fail_wrap(err, "volume %s", mounts[i].name);
	return 0;
}

int volumes_configure(struct text_list wanted, struct error *err)
{
	if (wanted.count % MOUNT_TEXTS || wanted.count > MOUNTS_MAX * MOUNT_TEXTS)
		return fail(err, ERR_INVALID, "the list of mounts is malformed");
	if (wanted.items.left == current.len &&
	    (!current.len || memcmp(wanted.items.at, current.data, current.len) == 0))
		return 0;
	unmount_all();
	buf_add(&current, wanted.items.at, wanted.items.left);
	for (struct reader r = buf_reader(&current); r.left; count++) {
		reader_text(&r); /* the id, which tells two volumes of one name apart */
		mounts[count].name = reader_text(&r);
		mounts[count].path = reader_text(&r);
		mounts[count].relay = NULL;
	}
	if (mount_all(err) == 0)
		return 0;
	unmount_all();
	return -1;
}
