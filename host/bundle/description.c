/*
 * description.c - a snapshot's description, encoded as in reader.h.
 * Runs in: bundle. Trusts: no byte that it decodes.
 */
#include "description.h"

void description_encode(const struct bundle_snapshot *snapshot, struct buf *out)
{
	const struct builtin_template *machine = &snapshot->machine;

	buf_text(out, snapshot->name);
	buf_text(out, machine->image);
	buf_text(out, machine->system);
	buf_text(out, machine->user);
	buf_u32(out, machine->vcpus);
	buf_u32(out, machine->memory_mib);
	buf_u32(out, machine->disk_mib);
	buf_u8(out, snapshot->disk_synced);
	buf_u32(out, snapshot->layers);
	for (uint32_t i = 0; i < BUNDLE_LAYERS + snapshot->layers; i++)
		buf_u64(out, snapshot->lens[i]);
	buf_u32(out, snapshot->env_len);
	buf_add(out, snapshot->env, snapshot->env_len);
	buf_u32(out, snapshot->network_len);
	buf_add(out, snapshot->network, snapshot->network_len);
}

static void take_text(struct reader *r, char *to, size_t size)
{
	if (!text_copy(to, size, reader_text(r)))
		r->bad = true;
}

static uint32_t take_count(struct reader *r, size_t max)
{
	const uint32_t count = reader_u32(r);

	r->bad |= count > max;
	return r->bad ? 0 : count;
}

int description_decode(struct reader r, struct bundle_snapshot *snapshot, struct error *err)
{
	struct builtin_template *machine = &snapshot->machine;

	take_text(&r, snapshot->name, sizeof(snapshot->name));
	take_text(&r, machine->image, sizeof(machine->image));
	take_text(&r, machine->system, sizeof(machine->system));
	take_text(&r, machine->user, sizeof(machine->user));
	machine->vcpus = reader_u32(&r);
	machine->memory_mib = reader_u32(&r);
	machine->disk_mib = reader_u32(&r);
	snapshot->disk_synced = reader_u8(&r);
	snapshot->layers = take_count(&r, VMM_LAYERS_MAX);
	for (uint32_t i = 0; i < BUNDLE_LAYERS + snapshot->layers; i++)
		snapshot->lens[i] = reader_u64(&r);
	snapshot->env_len = take_count(&r, sizeof(snapshot->env));
	reader_copy(&r, snapshot->env, snapshot->env_len);
	snapshot->network_len = take_count(&r, sizeof(snapshot->network));
	reader_copy(&r, snapshot->network, snapshot->network_len);
	if (!reader_done(&r))
		return fail(err, ERR_INVALID, "the file is damaged: its description is malformed");
	return 0;
}
