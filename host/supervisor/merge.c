/*
 * merge.c - planning merges, running them, and using their results.
 * Runs in: supervisor.
 */
#include "merge.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "chain.h"
#include "job.h"
#include "lib/log.h"
#include "slot.h"
#include "vm.h"

#define LONG_CHAIN 8

struct merge {
	struct job job;
	atomic_int holders; /* the sandbox, and the job while it runs */
	_Atomic enum { PLANNED, RUNNING, FAILED, FINISHED } phase;
	struct builtin_template machine;
	struct path output;
	uint32_t first, count;
	int fds[VMM_LAYERS_MAX]; /* by place in the chain, until it has run */
	struct stat files[VMM_LAYERS_MAX];
};

/* A layer joins once those above it are half its size, so a page is rewritten O(log n) times. */
uint32_t merge_choose(const off_t *sizes, uint32_t count)
{
	uint32_t first = count - 2;
	off_t above = sizes[count - 1];

	for (uint32_t i = count - 2; i >= 1; above += sizes[i--])
		if (sizes[i] <= 2 * above)
			first = i;
	return first;
}

static void close_layers(struct merge *merge)
{
	for (size_t i = 0; i < VMM_LAYERS_MAX; i++)
		drop_fd(&merge->fds[i]);
}

void merge_drop(struct merge **merge)
{
	if (*merge && atomic_fetch_sub(&(*merge)->holders, 1) == 1) {
		close_layers(*merge);
		free(*merge);
	}
	*merge = NULL;
}

static struct merge *plan(int chain, uint32_t layers, struct error *err)
{
	struct merge *merge = xcalloc(1, sizeof(*merge));
	off_t sizes[VMM_LAYERS_MAX] = { 0 };
	bool opened = true;

	merge->holders = 1;
	for (uint32_t i = 0; i < VMM_LAYERS_MAX; i++) {
		merge->fds[i] = i < layers ? saved_open_layer(chain, i, err) : -1;
		opened &= i >= layers || fstat(merge->fds[i], &merge->files[i]) == 0;
		sizes[i] = merge->files[i].st_size;
	}
	merge->first = merge_choose(sizes, layers);
	merge->count = layers - merge->first;
	if (!opened)
		merge_drop(&merge);
	return merge;
}

static int run(struct job *job, struct error *err)
{
	struct merge *merge = CONTAINER_OF(job, struct merge, job);
	AUTO_FD int output = -1;
	struct vm vm = VM_IN_SLOT(0);
	int result = -1;

	unlink(merge->output.text);
	output = saved_create(AT_FDCWD, merge->output.text, err);
	if (output >= 0 && slot_take(&vm.slot, err) == 0) {
		result = vm_merge(&vm, &merge->machine, merge->fds + merge->first, merge->count,
				  output, err);
		vm_release(&vm);
		slot_give_back(vm.slot);
	}
	close_layers(merge);
	if (result < 0)
		unlink(merge->output.text);
	merge->phase = result < 0 ? FAILED : FINISHED;
	return result;
}

static void on_ran(struct job *job, const struct error *failure)
{
	struct merge *merge = CONTAINER_OF(job, struct merge, job);

	if (failure && merge->holders > 1)
		log_line("merge memory layers: %s", failure->text);
	merge_drop(&merge);
}

void merge_begin(struct merge *merge)
{
	if (!merge || merge->phase != PLANNED)
		return;
	merge->phase = RUNNING;
	merge->holders++;
	job_start(&merge->job, run, on_ran);
}

/* A rollback may have given the sandbox other layers meanwhile. */
static bool fits(const struct merge *merge, int chain)
{
	for (uint32_t i = merge->first; i < merge->first + merge->count; i++) {
		const struct stat *was = &merge->files[i];
		struct stat now;

		if (fstatat(chain, saved_layer_name(i).text, &now, 0) < 0 ||
		    now.st_ino != was->st_ino || now.st_mtim.tv_sec != was->st_mtim.tv_sec ||
		    now.st_mtim.tv_nsec != was->st_mtim.tv_nsec)
			return false;
	}
	return true;
}

static int apply(struct merge **merge, uint32_t slot, struct error *err)
{
	uint32_t layers;
	AUTO_FD int chain = chain_open(slot, &layers, err);
	int result = chain < 0 ? -1 : 0;

	if (chain >= 0 && (*merge)->phase == FINISHED && fits(*merge, chain))
		result = chain_replace(slot, (*merge)->first, (*merge)->count,
				       (*merge)->output.text, err);
	unlink((*merge)->output.text);
	merge_drop(merge);
	return result;
}

int merge_tend(struct merge **merge, uint32_t slot, const struct builtin_template *machine,
	       struct path output, struct error *err)
{
	AUTO_FD int chain = -1;
	struct merge *next;
	uint32_t layers;
	int result;

	if (*merge && (*merge)->phase >= FAILED && apply(merge, slot, err) < 0)
		return -1;
	chain = chain_open(slot, &layers, err);
	if (chain < 0 || layers < (*merge ? VMM_LAYERS_MAX : LONG_CHAIN))
		return MIN(chain, 0);
	next = plan(chain, MIN(layers, VMM_LAYERS_MAX), err);
	if (!next)
		return -1;
	next->machine = *machine;
	next->output = layers < VMM_LAYERS_MAX ? output : path_of("%s.now", output.text);
	if (layers < VMM_LAYERS_MAX) {
		*merge = next;
		return 0;
	}
	/* Captures have outrun the background, so this one waits for a merge of its own. */
	result = run(&next->job, err);
	return apply(&next, slot, err) < 0 ? -1 : result;
}
