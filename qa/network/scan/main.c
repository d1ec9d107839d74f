/*
 * main.c - guest-scan memory|file PATH TEXT...: prints each TEXT that is there.
 * Runs in: the appliance, for the tests. PATH is a vmm's /proc/PID, or a sparse file.
 *
 * Pages that were never touched, and holes, are skipped: they are as the template left them.
 */
#include <stdio.h>
#include <string.h>

#include "lib/file.h"

#define PAGE 4096UL
#define BATCH 4096 /* pages */
#define PRESENT_OR_SWAPPED (3ULL << 62)

static char **texts;
static bool *found;
static char window[2 * PAGE]; /* the page before, so that a text may span two */

static void search_page(int fd, uint64_t offset)
{
	ssize_t len;

	memcpy(window, window + PAGE, PAGE);
	len = pread(fd, window + PAGE, PAGE, (off_t)offset);
	for (size_t i = 0; len > 0 && texts[i]; i++)
		if (memmem(window, PAGE + (size_t)len, texts[i], strlen(texts[i])))
			found[i] = true;
}

static int search_mapping(int memory, int pagemap, uint64_t start, uint64_t end, struct error *err)
{
	static uint64_t entries[BATCH];

	for (uint64_t page = start / PAGE; page < end / PAGE; page += BATCH) {
		size_t count = MIN(BATCH, end / PAGE - page);

		if (fd_read_at(pagemap, entries, count * sizeof(*entries),
			       page * sizeof(*entries)) < 0)
			return fail_errno(err, "read the page map");
		for (size_t i = 0; i < count; i++)
			if (entries[i] & PRESENT_OR_SWAPPED)
				search_page(memory, (page + i) * PAGE);
	}
	return 0;
}

static int search_memory(int process, struct error *err)
{
	AUTO_FD int memory = openat(process, "mem", O_RDONLY);
	AUTO_FD int pagemap = openat(process, "pagemap", O_RDONLY);
	AUTO_BUF struct buf maps = { 0 };

	if (memory < 0 || pagemap < 0)
		return fail_errno(err, "open the process's memory");
	if (file_read(process, "maps", MIB, &maps, err) < 0)
		return -1;
	for (char *rest = (char *)maps.data, *line; *(line = strsep(&rest, "\n"));) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);

		if (line[2] == 'w' && search_mapping(memory, pagemap, start, end, err) < 0)
			return -1;
	}
	return 0;
}

static int search_file(int fd)
{
	for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += (off_t)PAGE)
		search_page(fd, (uint64_t)at);
	return 0;
}

static int search(const char *kind, const char *path, struct error *err)
{
	AUTO_FD int fd = open(path, O_RDONLY);

	if (fd < 0)
		return fail_errno(err, "open %s", path);
	return strcmp(kind, "memory") == 0 ? search_memory(fd, err) : search_file(fd);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc < 4) {
		fputs("usage: guest-scan memory|file PATH TEXT...\n", stderr);
		return EXIT_FAILURE;
	}
	texts = argv + 3;
	found = xcalloc((size_t)argc, sizeof(*found));
	if (search(argv[1], argv[2], &err) < 0) {
		fprintf(stderr, "guest-scan: %s\n", err.text);
		return EXIT_FAILURE;
	}
	for (size_t i = 0; texts[i]; i++)
		if (found[i])
			puts(texts[i]);
	return EXIT_SUCCESS;
}
