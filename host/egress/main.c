/*
 * main.c - egress, one team's resolver and transparent proxy. It holds that team's secrets and no
 * other's, and keeps nothing: a new one is told all again.
 * Runs in: an empty jail, on the descriptors of lib/egress_protocol.h.
 */
#include <errno.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <string.h>

#include "api/bytes.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "link.h"
#include "listener.h"

#define ROOTS_MAX (4 * MIB)
#define ROOTS_STEP (256 * KIB)

/* Other teams' programs share the file's offset. */
static void read_roots(struct buf *roots)
{
	ssize_t len;

	do {
		len = pread(EGRESS_FD_ROOTS, buf_reserve(roots, ROOTS_STEP), ROOTS_STEP,
			    (off_t)roots->len);
		if (len < 0)
			log_fatal("read the public roots: %s", strerror(errno));
		roots->len += (size_t)len;
	} while (len && roots->len < ROOTS_MAX);
	close(EGRESS_FD_ROOTS);
}

static void on_whole(void)
{
	struct error err;

	if (listener_open(EGRESS_FD_STREAMS, EGRESS_FD_DATAGRAMS, &err) < 0)
		log_fatal("%s", err.text);
}

/* The first process of a PID namespace gets only the signals that it handles. */
static void on_terminate(UNUSED int number)
{
	_exit(0);
}

int main(void)
{
	AUTO_BUF struct buf roots = { 0 };
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGTERM, on_terminate);
	if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
		log_fatal("OpenSSL cannot start");
	read_roots(&roots);
	if (loop_open(&err) < 0 ||
	    link_open(EGRESS_FD_LINK, bytes_as_text(&roots), on_whole, &err) < 0)
		log_fatal("%s", err.text);
	loop_run();
	return 0;
}
