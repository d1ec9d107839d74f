/*
 * main.c - runs one build of a template, as builder_protocol.h describes.
 * Runs in: builder, jailed. Trusts: the supervisor, and no request, upload or guest.
 */
#include <sys/random.h>

#include "build.h"
#include "lib/builder_protocol.h"
#include "lib/file.h"
#include "lib/log.h"
#include "words.h"

int main(void)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_JSON json_t *request = NULL;
	struct error err;
	uint32_t seed;

	if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
		log_fatal("there is no randomness");
	json_object_seed(seed | 1); /* 0 would make it open /dev/urandom */
	if (fd_read_all(BUILDER_FD_REQUEST, CONTROL_TAIL_MAX, &text, &err) < 0)
		log_fatal("%s", err.text);
	request = json_loadb((const char *)text.data, text.len, 0, NULL);
	if (!json_is_object(request))
		log_fatal("the request is not a JSON object");
	build_run(request);
	return EXIT_SUCCESS;
}
