/*
 * guest.c - calls that have one short answer.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "guest.h"

#include <string.h>

#include "errand.h"
#include "lib/clock.h"
#include "stream.h"

#define SWEEP_PATIENCE_MS 60000
#define SWEEP_PAUSE_US 20000

static int ask_for_entry(int gate, enum frame_type type, const char *user, const char *path,
			 struct error *err)
{
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	const size_t begun = frame_begin(&stream.out, type);
	struct frame entry;

	buf_text(&stream.out, user);
	buf_text(&stream.out, path);
	frame_end(&stream.out, begun);
	if (stream_open(&stream, gate, err) < 0 ||
	    stream_expect(&stream, FRAME_ENTRY, &entry, err) < 0)
		return -1;
	reader_text(&entry.payload);
	return (int)(reader_u32(&entry.payload) & (S_IFMT | 07777));
}

int guest_find(int gate, const char *path, struct error *err)
{
	const int mode = ask_for_entry(gate, FRAME_STAT, "root", path, err);

	return mode < 0 && err->kind == ERR_NOT_FOUND ? 0 : mode;
}

int guest_provide_directory(int gate, const char *user, const char *path, struct error *err)
{
	const int mode = ask_for_entry(gate, FRAME_MAKE_DIR, user, path, err);

	return mode >= 0 || err->kind == ERR_CONFLICT ? 0 : -1;
}

int guest_check_user(int gate, const char *user, struct error *err)
{
	return ask_for_entry(gate, FRAME_STAT, user, "/", err) < 0 ? -1 : 0;
}

int guest_provide_user(int gate, const char *user, struct error *err)
{
	AUTO_FREE char *name = xmemdup(user, strcspn(user, ":"));
	AUTO_FREE char *home = xasprintf("/home/%s", name);
	AUTO_BUF struct buf request = { 0 };

	if (guest_check_user(gate, name, err) < 0) {
		if (err->kind != ERR_UNAUTHENTICATED)
			return -1;
		buf_text(&request, "root");
		buf_text(&request, home);
		buf_text(&request, name);
		if (stream_call(gate, FRAME_ADD_USER, &request, err) < 0)
			return -1;
		errand_log(BUILD_WARN, "The image had no user \"%s\", so one has been added.",
			   name);
	}
	return strchr(user, ':') ? guest_check_user(gate, user, err) : 0;
}

int guest_sweep(int gate, struct error *err)
{
	const uint64_t due_ms = clock_mono_ms() + SWEEP_PATIENCE_MS;

	while (stream_call(gate, FRAME_SWEEP, &(struct buf){ 0 }, err) < 0) {
		if (err->kind != ERR_UNAVAILABLE || clock_mono_ms() > due_ms)
			return -1;
		usleep(SWEEP_PAUSE_US);
	}
	return 0;
}
