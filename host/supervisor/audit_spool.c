/*
 * audit_spool.c - a line counts only once it is whole, so a kill at any moment leaves a sound ring.
 * Runs in: supervisor.
 */
#include "audit_spool.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/audit_line.h"

struct audit_spool *audit_spool_open(const char *path, struct error *err)
{
	const size_t len = sizeof(struct audit_spool);
	AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	void *spool = fd < 0 || ftruncate(fd, (off_t)len) < 0
			      ? MAP_FAILED
			      : mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (spool != MAP_FAILED)
		return spool;
	error_set_errno(err, "map %s", path);
	return NULL;
}

size_t audit_spool_len(const struct audit_spool *spool)
{
	return spool->added - spool->taken;
}

static size_t place_of(const struct audit_spool *spool, uint64_t byte)
{
	return (byte - spool->origin) % AUDIT_SPOOL_LEN;
}

bool audit_spool_add(struct audit_spool *spool, const struct buf *line)
{
	const size_t held = audit_spool_len(spool);
	size_t at, first;

	if (line->len > AUDIT_SPOOL_LEN - held)
		return false;
	/* No job reads an empty ring. Beginning again spares the pages that no backlog needs. */
	if (!held)
		spool->origin = spool->added;
	at = place_of(spool, spool->added);
	first = MIN(line->len, AUDIT_SPOOL_LEN - at);
	memcpy(spool->ring + at, line->data, first);
	memcpy(spool->ring, line->data + first, line->len - first);
	spool->added += line->len;
	return true;
}

struct buf audit_spool_peek(const struct audit_spool *spool, size_t max)
{
	const size_t held = audit_spool_len(spool), len = MIN(held, max);
	const size_t at = place_of(spool, spool->taken), first = MIN(len, AUDIT_SPOOL_LEN - at);
	struct buf lines = { 0 };

	buf_add(&lines, spool->ring + at, first);
	buf_add(&lines, spool->ring, len - first);
	while (lines.len && lines.data[lines.len - 1] != '\n')
		lines.len--;
	return lines;
}

uint64_t audit_spool_resume(struct audit_spool *spool, uint64_t stored)
{
	AUTO_BUF struct buf all = audit_spool_peek(spool, AUDIT_SPOOL_LEN);
	struct reader lines = buf_reader(&all), line;
	uint64_t newest = stored;

	while (audit_line_next(&lines, &line)) {
		if (audit_line_number(line) <= stored)
			spool->taken += line.left + 1;
		else
			newest = audit_line_number(line);
	}
	return newest;
}
