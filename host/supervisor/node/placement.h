/*
 * placement.h - which node a sandbox starts on. It is pure: it reads no clock, file or state.
 *
 * Every node places the requests that reach it, by figures that are seconds old. If all took the
 * emptiest node they would swamp it, so each compares only itself and a few drawn at random. The
 * chosen node admits the sandbox or refuses it, by its own true figures.
 */
#pragma once

#include "lib/control_protocol.h"
#include "lib/reader.h"
#include "node/processor.h"

#define PLACEMENT_TRIES 4 /* as CALL_REFUSALS_MAX */
#define CACHE_WORDS 16

/* What a node reports of itself. */
struct load {
	uint32_t cpus, vcpus; /* its own, and those of its running sandboxes */
	uint32_t memory_total_mib, memory_available_mib;
	uint64_t cached[CACHE_WORDS]; /* a Bloom filter of templates and snapshots */
};

struct candidate {
	char id[NODE_ID_SIZE], labels[LABELS_SIZE];
	struct processor processor;
	struct load load;
	bool is_open; /* it is up and ready, and is not being drained */
};

struct wish {
	uint32_t vcpus, memory_mib;
	const char *labels; /* that the node must have; node=ID is one of every node's */
	struct processor processor; /* that its memory was saved on */
	const char *source, *origin; /* what it starts from, and the node that made that; or "" */
	const char *affinity; /* if not "", equal ones go to one node, whatever the load */
	const char *placer; /* the node that asks, which is nearer than the others */
	char refused[PLACEMENT_TRIES][NODE_ID_SIZE];
};

/* Gives NULL, with the reason, if no node may take it. `random` is the state of a generator. */
struct candidate *placement_choose(struct candidate *const *nodes, size_t count,
				   const struct wish *wish, uint64_t *random, struct error *err);
/* If the chosen one has none, no node had, by their last figures. */
bool placement_has_room(const struct candidate *node, const struct wish *wish);
/* Counts the sandbox against the node until that next reports, so that a burst spreads. */
void placement_charge(struct candidate *node, const struct wish *wish);

void placement_note_cached(struct load *load, const char *source);
/* Refuses all but name=value pairs with commas between. */
int placement_check_labels(const char *labels, struct error *err);
/* The same, for those that a node is to have. */
int placement_check_own_labels(const char *labels, struct error *err);
bool placement_has_labels(const struct candidate *node, const char *labels);
/* Gives the labels that a sandbox's metadata asks for, or "". */
const char *placement_labels_of(struct text_list metadata);
