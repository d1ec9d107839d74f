/*
 * button.c - KEY_POWER from evdev, which is how ACPI reports the button.
 */
#include "button.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/input.h>
#include <sys/syscall.h>

#include "lib/log.h"
#include "lib/loop.h"

static struct watch buttons[16];
static void (*on_press)(void);

static void on_input(struct watch *watch, UNUSED uint32_t events)
{
	struct input_event event;
	ssize_t len;

	while ((len = read(watch->fd, &event, sizeof(event))) == sizeof(event))
		if (event.type == EV_KEY && event.code == KEY_POWER && event.value == 1)
			on_press();
	if (len >= 0 || errno != EAGAIN)
		watch_close(watch);
}

static bool listen_to(const char *path, struct watch *watch)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	uint8_t keys[KEY_POWER / 8 + 1] = { 0 };
	struct error err;

	if (fd < 0 || syscall(SYS_ioctl, fd, EVIOCGBIT(EV_KEY, sizeof(keys)), keys) < 0 ||
	    !(keys[KEY_POWER / 8] & (1 << KEY_POWER % 8)))
		return false;
	if (watch_start(watch, fd, EPOLLIN, on_input, &err) < 0) {
		log_line("%s: %s", path, err.text);
		return false;
	}
	take_fd(&fd);
	return true;
}

void button_scan(void (*pressed)(void))
{
	glob_t found = { 0 };
	size_t count = 0;

	on_press = pressed;
	for (size_t i = 0; i < ARRAY_LEN(buttons); i++) {
		if (watch_active(&buttons[i]))
			on_input(&buttons[i], EPOLLIN);
		watch_close(&buttons[i]);
	}
	glob("/dev/input/event*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && count < ARRAY_LEN(buttons); i++)
		count += listen_to(found.gl_pathv[i], &buttons[count]);
	globfree(&found);
}
