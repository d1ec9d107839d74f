/*
 * chain.c - a slot's layers. A chain is built aside and then renamed, so a supervisor that dies
 * leaves the old one or the new.
 * Runs in: supervisor.
 */
#include "chain.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "lib/file.h"
#include "slot.h"

static int link_layers(int from_dir, uint32_t from, int to_dir, uint32_t to, uint32_t count,
		       struct error *err)
{
	for (uint32_t i = 0; i < count; i++)
		if (saved_link_layer(from_dir, from + i, to_dir, to + i, err) < 0)
			return -1;
	return 0;
}

int chain_start(uint32_t slot, int from_dir, uint32_t layers, struct error *err)
{
	const struct slot_path draft = slot_path(slot, SLOT_CHAIN_DRAFT);
	AUTO_FD int dir = saved_make_dir(draft.text, err);

	if (dir < 0 || link_layers(from_dir, 0, dir, 0, layers, err) < 0 ||
	    saved_link_image(from_dir, dir, err) < 0)
		return -1;
	if (rename(draft.text, slot_path(slot, SLOT_CHAIN).text) < 0)
		return saved_fail(err, "keep a guest's layers");
	return 0;
}

int chain_open(uint32_t slot, uint32_t *layers, struct error *err)
{
	int dir = saved_open(AT_FDCWD, slot_path(slot, SLOT_CHAIN).text, err);

	if (dir < 0 && errno == ENOENT)
		err->kind = ERR_NOT_FOUND;
	*layers = 0;
	while (dir >= 0 && faccessat(dir, saved_layer_name(*layers).text, F_OK, 0) == 0)
		++*layers;
	return dir;
}

int chain_replace(uint32_t slot, uint32_t first, uint32_t count, const char *merged,
		  struct error *err)
{
	const struct slot_path draft = slot_path(slot, SLOT_CHAIN_DRAFT);
	const uint32_t end = first + count;
	uint32_t layers;
	AUTO_FD int old = chain_open(slot, &layers, err);
	AUTO_FD int dir = old < 0 ? -1 : saved_make_dir(draft.text, err);

	if (dir < 0 || link_layers(old, 0, dir, 0, first, err) < 0 ||
	    link_layers(old, end, dir, first + 1, layers - end, err) < 0 ||
	    saved_link_image(old, dir, err) < 0)
		return -1;
	if (renameat(AT_FDCWD, merged, dir, saved_layer_name(first).text) < 0 ||
	    syscall(SYS_renameat2, AT_FDCWD, draft.text, AT_FDCWD, slot_path(slot, SLOT_CHAIN).text,
		    RENAME_EXCHANGE) < 0)
		return saved_fail(err, "replace a guest's layers");
	dir_delete(draft.text);
	return 0;
}
