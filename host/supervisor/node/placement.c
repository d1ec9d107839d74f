/*
 * placement.c - the best of a few random choices.
 * Runs in: supervisor.
 */
#include "node/placement.h"

#include <string.h>

#define DRAWS 2 /* among the nodes that have the source, and again among all that have room */
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define OWN_LABEL "node="

/* Costs are in thousandths of a node. */
#define VCPUS_PER_CPU 8 /* so many weigh as much as all of its memory */
#define COST_OF_HOP 50
#define COST_OF_FETCH 300
#define COST_OF_NO_ROOM 1000000
#define SHARE_DIVISOR 16 /* a new sandbox shares most of its pages */

struct draw {
	size_t seen;
	struct candidate *drawn[DRAWS];
};

/* SplitMix64. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Nodes must agree on it, so it never changes. */
static uint64_t hash(uint64_t seed, const char *text)
{
	for (; *text; text++)
		seed = mix(seed + (uint8_t)*text + 1);
	return seed;
}

static void offer(struct draw *draw, struct candidate *node, uint64_t *random)
{
	const size_t place = mix(*random += 0x9e3779b97f4a7c15) % (draw->seen + 1);

	if (draw->seen < DRAWS) /* their order is random too, as it breaks ties */
		draw->drawn[draw->seen] = draw->drawn[place];
	draw->seen++;
	if (place < DRAWS)
		draw->drawn[place] = node;
}

static size_t word_of(uint64_t digest)
{
	return digest % CACHE_WORDS;
}

static uint64_t bits_of(uint64_t digest)
{
	return 1ULL << (digest >> 8 & 63) | 1ULL << (digest >> 16 & 63) |
	       1ULL << (digest >> 24 & 63);
}

void placement_note_cached(struct load *load, const char *source)
{
	const uint64_t digest = hash(0, source);

	load->cached[word_of(digest)] |= bits_of(digest);
}

static bool has_source(const struct candidate *node, const struct wish *wish, uint64_t digest)
{
	return (node->load.cached[word_of(digest)] & bits_of(digest)) == bits_of(digest) ||
	       strcmp(node->id, wish->origin) == 0;
}

static const char *next_label(const char *label)
{
	label += strcspn(label, ",");
	return label + (*label == ',');
}

static bool has_label(const struct candidate *node, const char *wanted, size_t len)
{
	const size_t name_len = strlen(OWN_LABEL);

	if (strncmp(wanted, OWN_LABEL, name_len) == 0)
		return len == name_len + strlen(node->id) &&
		       memcmp(wanted + name_len, node->id, len - name_len) == 0;
	for (const char *own = node->labels; *own; own = next_label(own))
		if (strcspn(own, ",") == len && memcmp(own, wanted, len) == 0)
			return true;
	return false;
}

bool placement_has_labels(const struct candidate *node, const char *labels)
{
	for (; *labels; labels = next_label(labels))
		if (!has_label(node, labels, strcspn(labels, ",")))
			return false;
	return true;
}

int placement_check_labels(const char *labels, struct error *err)
{
	for (const char *at = labels; *at; at = next_label(at)) {
		const size_t name = strspn(at, LABEL_CHARACTERS);
		const size_t value = at[name] == '=' ? strspn(at + name + 1, LABEL_CHARACTERS) : 0;

		if (!name || !value || name + 1 + value != strcspn(at, ",") ||
		    strlen(labels) >= LABELS_SIZE)
			return fail(err, ERR_INVALID,
				    "labels are NAME=VALUE, of letters, digits, ., _ and -, with "
				    "commas between, and under %d bytes in all",
				    LABELS_SIZE);
	}
	return 0;
}

int placement_check_own_labels(const char *labels, struct error *err)
{
	for (const char *at = labels; *at; at = next_label(at))
		if (strncmp(at, OWN_LABEL, strlen(OWN_LABEL)) == 0)
			return fail(err, ERR_INVALID, "the label node is always the node's id");
	return placement_check_labels(labels, err);
}

const char *placement_labels_of(struct text_list metadata)
{
	static const char prefix[] = "14:" LABELS_KEY; /* as api encodes a name */

	_Static_assert(sizeof(LABELS_KEY) == 14 + 1, "the prefix has its length");
	for (uint32_t i = 0; i < metadata.count; i++) {
		const char *entry = reader_text(&metadata.items);

		if (strncmp(entry, prefix, strlen(prefix)) == 0)
			return entry + strlen(prefix);
	}
	return "";
}

static bool can_run(const struct processor *own, const struct processor *saved)
{
	for (size_t i = 0; i < PROCESSOR_WORDS; i++)
		if (saved->features[i] & ~own->features[i])
			return false;
	return !saved->vendor ||
	       (saved->vendor == own->vendor && saved->address_bits <= own->address_bits);
}

bool placement_has_room(const struct candidate *node, const struct wish *wish)
{
	return node->load.memory_available_mib > wish->memory_mib && node->load.cpus >= wish->vcpus;
}

static uint64_t cost_of(const struct candidate *node, const struct wish *wish, uint64_t digest)
{
	const struct load *load = &node->load;
	const uint64_t total_mib = MAX(load->memory_total_mib, 1);

	return (total_mib - MIN(load->memory_available_mib, total_mib)) * 1000 / total_mib +
	       load->vcpus * 1000ULL / (MAX(load->cpus, 1) * (uint64_t)VCPUS_PER_CPU) +
	       (strcmp(node->id, wish->placer) == 0 ? 0 : COST_OF_HOP) +
	       (has_source(node, wish, digest) ? 0 : COST_OF_FETCH) +
	       (placement_has_room(node, wish) ? 0 : COST_OF_NO_ROOM);
}

static bool has_refused(const struct candidate *node, const struct wish *wish)
{
	for (size_t i = 0; i < PLACEMENT_TRIES && *wish->refused[i]; i++)
		if (strcmp(wish->refused[i], node->id) == 0)
			return true;
	return false;
}

/* A node's processor may have more than its guest was given. So if none matches, any may try. */
static bool is_any_fit(struct candidate *const *nodes, size_t count, const struct wish *wish)
{
	for (size_t i = 0; i < count; i++)
		if (nodes[i]->is_open && can_run(&nodes[i]->processor, &wish->processor) &&
		    placement_has_labels(nodes[i], wish->labels))
			return true;
	return false;
}

static void explain(struct candidate *const *nodes, size_t count, const struct wish *wish,
		    struct error *err)
{
	size_t labelled = 0;

	for (size_t i = 0; i < count; i++)
		labelled += placement_has_labels(nodes[i], wish->labels);
	if (!labelled && *wish->labels)
		error_set(err, ERR_INVALID, "no node of the cluster has the labels %.160s",
			  wish->labels);
	else
		error_set(err, ERR_UNAVAILABLE,
			  "no node can take it: of the %zu that might, each is down, is being "
			  "drained, is not ready or has refused it",
			  labelled);
}

struct candidate *placement_choose(struct candidate *const *nodes, size_t count,
				   const struct wish *wish, uint64_t *random, struct error *err)
{
	const uint64_t digest = hash(0, wish->source), affinity = hash(0, wish->affinity);
	const bool needs_fit = is_any_fit(nodes, count, wish);
	enum { WARM, ROOMY, FULL, NEAR, DRAW_COUNT };
	struct draw draws[DRAW_COUNT] = { 0 };
	struct candidate *best = NULL;

	for (size_t i = 0; i < count; i++) {
		struct candidate *node = nodes[i];

		if (!node->is_open || has_refused(node, wish) ||
		    (needs_fit && !can_run(&node->processor, &wish->processor)) ||
		    !placement_has_labels(node, wish->labels))
			continue;
		if (*wish->affinity) {
			if (!best || hash(affinity, node->id) > hash(affinity, best->id))
				best = node;
			continue;
		}
		if (strcmp(node->id, wish->placer) == 0)
			offer(&draws[NEAR], node, random);
		else
			offer(&draws[placement_has_room(node, wish) ? ROOMY : FULL], node, random);
		if (placement_has_room(node, wish) && has_source(node, wish, digest))
			offer(&draws[WARM], node, random);
	}
	for (const struct draw *draw = draws; draw < draws + DRAW_COUNT; draw++)
		for (size_t i = 0; i < MIN(draw->seen, DRAWS); i++)
			if (!best ||
			    cost_of(draw->drawn[i], wish, digest) < cost_of(best, wish, digest))
				best = draw->drawn[i];
	if (!best)
		explain(nodes, count, wish, err);
	return best;
}

void placement_charge(struct candidate *node, const struct wish *wish)
{
	struct load *load = &node->load;

	load->vcpus += wish->vcpus;
	load->memory_available_mib -=
		MIN(load->memory_available_mib, wish->memory_mib / SHARE_DIVISOR);
	placement_note_cached(load, wish->source);
}
