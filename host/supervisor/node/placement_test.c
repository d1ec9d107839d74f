#include "lib/test.h"

#include <math.h>
#include <stdio.h>

#include "node/census.h"
#include "node/placement.h"

#define FEW 4

static struct candidate few[FEW], *all_few[FEW];
static uint64_t seed = 1;

static struct wish wish_of(const char *labels)
{
	return (struct wish){
		1, 512, labels, .source = "t", .origin = "", .affinity = "", .placer = "0"
	};
}

static void set_up_node(struct candidate *node, size_t number, uint32_t memory_mib)
{
	*node = (struct candidate){ .load = { 8, 0, memory_mib, memory_mib }, .is_open = true };
	snprintf(node->id, sizeof(node->id), "%u", (uint16_t)number);
}

static int set_up(UNUSED void **state)
{
	for (size_t i = 0; i < FEW; i++)
		set_up_node(all_few[i] = &few[i], i, 8192);
	return 0;
}

/* A bit for each node that is ever chosen. */
static unsigned chosen_for(const struct wish *wish)
{
	unsigned chosen = 0;

	for (int i = 0; i < 200; i++) {
		const struct candidate *node = placement_choose(all_few, FEW, wish, &seed, &err);

		chosen |= node ? 1U << (node - few) : 0;
	}
	return chosen;
}

static void it_stays_near_until_another_is_emptier_or_has_the_template(UNUSED void **state)
{
	const struct wish wish = wish_of("");

	assert_int_equal(chosen_for(&wish), 1);
	few[0].load.memory_available_mib = 6000;
	assert_int_equal(chosen_for(&wish), 2 | 4 | 8);
	placement_note_cached(&few[2].load, "t");
	assert_int_equal(chosen_for(&wish), 4);
	few[2].load.memory_available_mib = 100;
	assert_int_equal(chosen_for(&wish), 2 | 8);
}

static void labels_drains_and_refusals_rule_nodes_out(UNUSED void **state)
{
	struct wish wish = wish_of("gpu=yes,zone=a");

	TEXT_COPY(few[1].labels, "zone=a,gpu=yes");
	TEXT_COPY(few[2].labels, "zone=ab,gpu=yes");
	TEXT_COPY(few[3].labels, "gpu=yes,more=1,zone=a");
	assert_int_equal(chosen_for(&wish), 2 | 8);
	few[1].is_open = false;
	assert_int_equal(chosen_for(&wish), 8);
	TEXT_COPY(wish.refused[0], "3");
	assert_int_equal(chosen_for(&wish), 0);
	assert_int_equal(err.kind, ERR_UNAVAILABLE);
	wish.labels = "node=2";
	assert_int_equal(chosen_for(&wish), 4);
	wish.labels = "node=22";
	assert_int_equal(chosen_for(&wish), 0);
	assert_int_equal(err.kind, ERR_INVALID);
	assert_fails(placement_check_labels("a=b,c", &err), ERR_INVALID, "NAME=VALUE");
}

static void saved_memory_goes_to_a_processor_that_has_its_features(UNUSED void **state)
{
	struct wish wish = wish_of("");

	wish.processor = (struct processor){ 1, 46, { 6 } };
	few[0].processor = (struct processor){ 1, 46, { 3 } };
	few[1].processor = (struct processor){ 2, 46, { 7 } };
	few[2].processor = (struct processor){ 1, 39, { 7 } };
	few[3].processor = (struct processor){ 1, 52, { 7 } };
	assert_int_equal(chosen_for(&wish), 8);
}

static void an_affinity_has_one_node_whoever_asks_and_whatever_the_load(UNUSED void **state)
{
	struct wish wish = wish_of("");
	unsigned first;

	wish.affinity = "a key";
	first = chosen_for(&wish);
	assert_int_equal(__builtin_popcount(first), 1);
	wish.placer = "3";
	few[__builtin_ctz(first)].load.memory_available_mib = 0;
	assert_int_equal(chosen_for(&wish), first);
}

/*
 * Requests reach all nodes evenly, and each places by reports as old as the census leaves them. The
 * nodes are small, which makes old figures more wrong, and none remembers its own choices.
 */
enum { NODES = 1000, SLOTS = 16, TEMPLATES = 200, PERIODS = 64, CREATES_EACH_PERIOD = 300 };

static struct world {
	struct candidate now[NODES], reported[PERIODS][NODES];
	uint8_t ages[2 * NODES];
	bool has_template[NODES][TEMPLATES];
	uint16_t homes[NODES * SLOTS];
	size_t running, creates, refusals, failures, fetches;
} *world;

static bool admit(size_t number, size_t template, const struct wish *wish)
{
	struct load *load = &world->now[number].load;

	if (load->vcpus == SLOTS)
		return false;
	load->vcpus++;
	load->memory_available_mib -= wish->memory_mib;
	placement_note_cached(load, wish->source);
	world->fetches += !world->has_template[number][template];
	world->has_template[number][template] = true;
	world->homes[world->running++] = (uint16_t)number;
	return true;
}

static void create(size_t period)
{
	const size_t placer = (size_t)random() % NODES;
	const size_t template =
		(size_t)pow(TEMPLATES, (double)random() / (RAND_MAX + 1.0)) - 1; /* Zipf */
	struct wish wish = wish_of("");
	struct candidate *view[NODES];
	char source[16];

	snprintf(source, sizeof(source), "%u", (uint16_t)template);
	wish.source = source;
	wish.placer = world->now[placer].id;
	for (size_t i = 0; i < NODES; i++)
		view[i] = &world->reported[period - MIN(period, world->ages[placer + i])][i];
	view[placer] = &world->now[placer];
	world->creates++;
	for (size_t try = 0; try < PLACEMENT_TRIES; try++) {
		const struct candidate *node = placement_choose(view, NODES, &wish, &seed, &err);

		if (admit(strtoul(node->id, NULL, 10), template, &wish))
			return;
		TEXT_COPY(wish.refused[try], node->id);
		world->refusals++;
	}
	world->failures++;
}

static void end_one(void)
{
	const size_t index = (size_t)random() % world->running;
	struct load *load = &world->now[world->homes[index]].load;

	world->homes[index] = world->homes[--world->running];
	load->vcpus--;
	load->memory_available_mib += 512;
}

static void a_thousand_nodes_fill_evenly_by_old_figures(UNUSED void **state)
{
	const size_t wanted = NODES * SLOTS * 3 / 4;
	double squares = 0;

	world = xcalloc(1, sizeof(*world));
	srandom(1);
	for (size_t i = 0; i < NODES; i++)
		set_up_node(&world->now[i], i, SLOTS * 512 + 1);
	for (size_t i = 0; i < ARRAY_LEN(world->ages); i++)
		while (random() % NODES >= CENSUS_SAMPLE && world->ages[i] < PERIODS)
			world->ages[i]++;
	for (size_t period = 0; period < PERIODS; period++) {
		memcpy(world->reported[period], world->now, sizeof(world->now));
		for (size_t i = 0; i < CREATES_EACH_PERIOD; i++) {
			if (world->running == wanted)
				end_one();
			create(period);
		}
	}
	for (size_t i = 0; i < NODES; i++)
		squares += pow(world->now[i].load.vcpus - (double)wanted / NODES, 2);
	print_message(
		"%zu creates in %lu s: %zu refusals, %zu failures, %zu fetches; deviation %.2f\n",
		world->creates, PERIODS * census_period_ms(NODES) / 1000, world->refusals,
		world->failures, world->fetches, sqrt(squares / NODES));
	assert_in_range(world->refusals, 0, world->creates / 5);
	assert_in_range(world->failures, 0, world->creates / 1000);
	assert_in_range(world->fetches, 0, world->creates / 2);
	assert_true(sqrt(squares / NODES) < SLOTS / 4.0);
	free(world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(it_stays_near_until_another_is_emptier_or_has_the_template,
				       set_up),
		cmocka_unit_test_setup(labels_drains_and_refusals_rule_nodes_out, set_up),
		cmocka_unit_test_setup(saved_memory_goes_to_a_processor_that_has_its_features,
				       set_up),
		cmocka_unit_test_setup(an_affinity_has_one_node_whoever_asks_and_whatever_the_load,
				       set_up),
		cmocka_unit_test(a_thousand_nodes_fill_evenly_by_old_figures),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
