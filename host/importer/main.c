/*
 * main.c - makes one ext4 image, as importer_protocol.h describes.
 * Runs in: importer, jailed. Trusts: the supervisor, and no byte of its input.
 */
#include <jansson.h>
#include <string.h>
#include <sys/random.h>

#include "import.h"
#include "lib/file.h"
#include "lib/log.h"
#include "progress.h"

static int report_end(const struct import *import, const struct error *failure)
{
	struct importer_report report = { .kind = failure ? IMPORTER_FAILED : IMPORTER_DONE };
	AUTO_BUF struct buf message = { 0 };

	if (failure)
		report.error = *failure;
	else
		report.result = import->result;
	buf_add(&message, &report, sizeof(report));
	buf_add(&message, import->config.data, failure ? 0 : import->config.len);
	return fd_write(IMPORTER_FD_REPORTS, message.data, message.len);
}

int main(int argc, char **argv)
{
	static struct import import = { IMPORTER_FD_INPUT, IMPORTER_FD_BLOBS, IMPORTER_FD_CONTENT,
					.image = IMPORTER_FD_IMAGE };
	struct error err;
	uint32_t seed;
	bool is_made;

	import.is_tree = argc == 2 && strcmp(argv[1], "tree") == 0;
	if (!import.is_tree && (argc < 2 || argc > 3 || strcmp(argv[1], "archive") != 0))
		log_fatal("usage: importer archive [NAME], or importer tree");
	import.name = argv[2];
	if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
		log_fatal("there is no randomness");
	json_object_seed(seed | 1); /* 0 would make it open /dev/urandom */
	progress_setup(IMPORTER_FD_REPORTS);
	is_made = import_run(&import, &err) == 0;
	return report_end(&import, is_made ? NULL : &err) == 0 && is_made ? EXIT_SUCCESS
									  : EXIT_FAILURE;
}
