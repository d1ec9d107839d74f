/*
 * settings_fuzz.c - what steward reads from a configuration volume or a terminal. Settings that are
 * accepted have texts that end and hold no control character, and ports that exist. A recovery key
 * that is accepted reads back from its printed form.
 *
 *   C  bytes   redoubt.conf
 *   K  text    a recovery key
 */
#include "lib/test.h"

#include "common/args.h"
#include "common/scratch.h"
#include "common/target.h"
#include "lib/recovery.h"
#include "lib/settings.h"

#define CHECK_TEXT(field) check_text(field, sizeof(field))

static char *path;

static void check_text(const char *text, size_t size)
{
	assert_non_null(memchr(text, '\0', size));
	for (; *text; text++)
		assert_true((uint8_t)*text >= ' ' || *text == '\t');
}

static void read_settings(struct reader content)
{
	AUTO_FD int fd = creat(path, 0600);
	struct settings settings;

	assert_ok(fd_write(fd, content.at, content.left));
	if (settings_read(path, &settings, &err) < 0)
		return;
	CHECK_TEXT(settings.install_disk);
	CHECK_TEXT(settings.data_disk);
	CHECK_TEXT(settings.dns);
	CHECK_TEXT(settings.ntp);
	CHECK_TEXT(settings.names);
	CHECK_TEXT(settings.domain);
	CHECK_TEXT(settings.rescue_shell);
	for (const struct leg_settings *leg = settings.legs; leg < settings.legs + LEG_COUNT;
	     leg++) {
		CHECK_TEXT(leg->interface);
		CHECK_TEXT(leg->address);
		CHECK_TEXT(leg->gateway);
		assert_in_range(leg->vlan, 0, 4094);
	}
	assert_null(strchr(settings.rescue_shell, '/'));
	assert_in_range(settings.https_port, 1, UINT16_MAX);
	assert_in_range(settings.http_port, 0, UINT16_MAX);
}

static void read_key(struct reader args)
{
	AUTO_FREE char *text = args_string(&args);
	struct recovery_key key, again;

	if (recovery_parse(text, &key, &err) < 0)
		return;
	assert_int_equal(strspn(key.digits, "0123456789"), RECOVERY_DIGITS);
	assert_ok(recovery_parse(recovery_format(&key).text, &again, &err));
	assert_string_equal(again.digits, key.digits);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'C')
		read_settings(args);
	else if (op == 'K')
		read_key(args);
}

static void setup(void)
{
	path = xasprintf("%s/" SETTINGS_NAME, scratch_open());
}

const struct target target = { setup, .step = step };
