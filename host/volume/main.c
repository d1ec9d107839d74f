/*
 * main.c - volume: serves one volume to api and to guests.
 * Runs in: a jail, on the descriptors of volume_protocol.h. Trusts: the supervisor alone.
 */
#include <signal.h>

#include "lib/log.h"
#include "lib/volume_protocol.h"
#include "server.h"

int main(int argc, char **argv)
{
	struct error err;

	if (argc != 2)
		log_fatal("usage: volume SIZE_MIB");
	signal(SIGXFSZ, SIG_IGN);
	if (server_run(VOLUME_FD_GATE, VOLUME_FD_STORE, VOLUME_FD_LOG,
		       (uint32_t)strtoul(argv[1], NULL, 10), &err) < 0)
		log_fatal("%s", err.text);
	return 0;
}
