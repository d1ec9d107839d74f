/*
 * entry.c - libFuzzer's entry points: runs each input's steps, from the same time and randomness.
 */
#include "lib/test.h"

#include <poll.h>
#include <signal.h>

#include "common/replay.h"
#include "common/target.h"

#define SEPARATOR "\n%%\n"
#define STEPS_MAX 256
#define FDS_WATCHED 128

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int count_closed_fds(void)
{
	struct pollfd fds[FDS_WATCHED];
	int count = 0;

	for (int i = 0; i < FDS_WATCHED; i++)
		fds[i] = (struct pollfd){ .fd = i };
	poll(fds, FDS_WATCHED, 0);
	for (int i = 0; i < FDS_WATCHED; i++)
		count += (fds[i].revents & POLLNVAL) != 0;
	return count;
}

static struct reader next_step(struct reader *input)
{
	const uint8_t *end = memmem(input->at, input->left, SEPARATOR, strlen(SEPARATOR));
	const size_t len = end ? (size_t)(end - input->at) : input->left;
	const struct reader step = reader_part(input, len);

	reader_take(input, end ? strlen(SEPARATOR) : 0);
	return step;
}

/* Gives the copy of its arguments, to be freed. */
static void *run_step(struct reader step)
{
	const uint8_t op = reader_u8(&step);
	void *copy = xcalloc(step.left, 1);
	struct reader args = reader_of(memcpy(copy, step.at, step.left), step.left);

	if (op == STEP_TIME)
		replay_advance(reader_u16(&args) * 100UL);
	target.step(op, args);
	return copy;
}

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
	setenv("CMOCKA_TEST_ABORT", "1",
	       1); /* so libFuzzer keeps the input that fails an assertion */
	signal(SIGPIPE, SIG_IGN);
	replay_reset();
	if (target.setup)
		target.setup();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int closed_fds = count_closed_fds();
	struct reader input = reader_of(data, size);
	void *copies[STEPS_MAX];
	size_t count = 0;

	replay_reset();
	if (target.begin)
		target.begin();
	while (input.left && count < STEPS_MAX)
		copies[count++] = run_step(next_step(&input));
	if (target.end)
		target.end();
	while (count)
		free(copies[--count]);
	assert_int_equal(count_closed_fds(), closed_fds);
	return 0;
}
