/*
 * errands_fuzz.c - what a subverted `builder` asks of the supervisor, in any order, with the pulls
 * and imports that follow. It gets nothing of another team's, has one microVM at a time and leaves
 * none, and makes a template only of a final one. The work of jobs on a microVM is left out.
 *
 *   B  u8 op, u8 level, u8 flags, strings hash, user, step; payload
 *                  a request, with `force` (1) and `is_local` (2)
 *   V              the next job on its microVM fails
 *   C              the build is cancelled
 *
 * It has the steps of puppets.h too. Each team has a template, named as the team is, and an upload,
 * a step and a tree in the cache, under that name as their hash.
 */
#include "lib/test.h"

#include "appliance.h"
#include "cache.h"
#include "catalogue.h"
#include "common/args.h"
#include "common/target.h"
#include "image_catalogue.h"
#include "jobs.h"
#include "network.h"
#include "puppets.h"
#include "shelves.h"
#include "workshop.h"

#define OUR_ROOT "0000000000000000000000000000000000000000000000000000000000000000"

static const struct error broken = { ERR_UNAVAILABLE, "the microVM has ended" };

static struct build *build;
static struct job cataloguing;
static void (*catalogued)(void *, struct template *, const struct error *);
static size_t unanswered;
static bool has_slot, is_final_running, is_final_saved, breaks_next;

WRAP(struct template *, builtin_base, UNUSED struct error *failure)
{
	static struct template base;

	return &base;
}

WRAP(int, slot_take, uint32_t *slot, UNUSED struct error *failure)
{
	assert_false(has_slot);
	has_slot = true;
	*slot = 1;
	return 0;
}

WRAP(void, sandbox_retire, struct vm *vm)
{
	assert_true(has_slot && vm_exists(vm));
	has_slot = is_final_running = false;
	drop_fd(&vm->gate);
	*vm = VM_NONE;
}

WRAP(int, vm_receive, UNUSED struct vm *vm, struct error *failure)
{
	*failure = broken;
	return breaks_next ? -1 : 0;
}

WRAP(void, disk_rate_impose, UNUSED const char *team, UNUSED struct vm *vm)
{
}

WRAP(char *, network_trust, const char *team, UNUSED struct error *failure)
{
	assert_string_equal(team, OUR_NAME);
	return xstrdup("");
}

WRAP(int, network_bind, const struct network_user *user, UNUSED struct error *failure)
{
	assert_string_equal(user->team, OUR_NAME);
	return 0;
}

static int do_nothing(UNUSED struct job *job, UNUSED struct error *failure)
{
	return 0;
}

static void on_catalogued(UNUSED struct job *job, UNUSED const struct error *failure)
{
	catalogued(build, build->draft, NULL);
}

WRAP(void, catalogue_change, enum catalogue_edit edit, struct template *draft,
     UNUSED const struct buf *tags, void (*done)(void *, struct template *, const struct error *),
     void *context)
{
	assert_true(edit == CATALOGUE_ADD && context == build && is_final_saved);
	assert_in_range(draft->description.len, 0, DESCRIPTION_MAX);
	catalogued = done;
	job_start(&cataloguing, do_nothing, on_catalogued);
}

/* The user goes into a manifest, whose lines are NAME=VALUE. */
static void boot(struct workshop *workshop)
{
	const struct builtin_template *machine = &workshop->manifest.machine;

	appliance_check_text(machine->user, sizeof(machine->user));
	assert_true(*machine->user && !strpbrk(machine->user, " =/"));
	assert_int_equal(strlen(machine->image), strlen(OUR_ROOT));
	assert_string_not_equal(machine->image, THEIR_ROOT);
	assert_true(!workshop->step || strcmp(workshop->step->team, OUR_NAME) == 0);
	workshop->vm.gate = test_file(0);
	is_final_running = workshop->request.op == BUILDER_BOOT_FINAL;
}

static void finish_job(void)
{
	struct workshop *workshop = build->workshop;
	const bool fails = breaks_next;

	if (!workshop || jobs_oldest() != &workshop->job || workshop->is_closing) {
		jobs_finish();
		return;
	}
	assert_true(has_slot);
	breaks_next = false;
	if (workshop->request.op == BUILDER_BOOT || workshop->request.op == BUILDER_BOOT_FINAL)
		boot(workshop);
	is_final_saved = workshop->request.op == BUILDER_FINISH && is_final_running && !fails;
	jobs_skip(fails ? &broken : NULL);
}

static void hear(enum puppet_kind kind, struct reader message, int fd)
{
	char content[sizeof(THEIR_TOKEN)] = "";
	struct builder_reply reply;

	if (kind != PUPPET_BUILDER)
		return;
	assert_true(unanswered--);
	reader_copy(&message, &reply, sizeof(reply));
	assert_false(message.bad);
	assert_non_null(memchr(reply.error.text, '\0', sizeof(reply.error.text)));
	assert_string_not_equal(reply.hash, THEIR_ROOT);
	assert_true(!reply.failed || (fd < 0 && !message.left));
	assert_false(pread(fd, content, sizeof(content) - 1, 0) > 0 &&
		     strcmp(content, THEIR_TOKEN) == 0);
}

static void ask(struct reader args)
{
	struct builder_request request = { .op = reader_u8(&args) };
	AUTO_BUF struct buf tail = { 0 };
	uint8_t flags;

	request.level = reader_u8(&args);
	flags = reader_u8(&args);
	request.force = flags & 1;
	request.is_local = flags & 2;
	ARGS_FILL(&args, request.hash);
	ARGS_FILL(&args, request.user);
	ARGS_FILL(&args, request.step);
	args_add_payload(args, &tail);
	unanswered += request.op != BUILDER_LOG;
	puppets_say(PUPPET_BUILDER, &request, sizeof(request), &tail);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'B')
		ask(args);
	else if (op == 'C')
		build_cancel(build, "it was cancelled");
	breaks_next |= op == 'V';
	unanswered += op == 'r';
	puppets_step(op, args);
}

static void add_template(const char *team, const char *root)
{
	struct template *template = template_new(team, team);

	TEXT_COPY(template->info.name, team);
	TEXT_COPY(template->manifest.machine.image, root);
	buf_u32(&template->tags, 1);
	buf_text(&template->tags, NAME_DEFAULT_TAG);
	list_append(catalogue_list(), &template->link);
}

static void fill_cache(const char *team, const char *root, const char *token)
{
	struct control_image info = { 0 };

	TEXT_COPY(info.root, root);
	for (enum cache_kind kind = CACHE_UPLOAD; kind <= CACHE_TREE; kind++) {
		struct cache_entry *entry = cache_draft(team, kind, team);
		AUTO_FD int upload = kind == CACHE_UPLOAD ? creat(entry->path.text, 0600) : -1;

		if (kind == CACHE_UPLOAD)
			assert_ok(fd_write(upload, token, strlen(token)));
		if (kind == CACHE_TREE)
			entry->image = image_new(team, &info, reader_of(NULL, 0));
		cache_publish(entry, 1);
		cache_release(entry);
	}
}

static void setup(void)
{
	static const struct puppet_hooks hooks = { .hear = hear, .finish_job = finish_job };

	appliance_setup();
	appliance_enter();
	puppets_setup(&hooks);
	shelves_setup();
	assert_ok(workshop_setup(&err));
	add_template(OUR_NAME, OUR_ROOT);
	add_template(THEIR_NAME, THEIR_ROOT);
	appliance_leave();
}

static void begin(void)
{
	const struct control_template size = { .vcpus = 1, .memory_mib = 512, .disk_mib = 512 };

	appliance_enter();
	shelves_begin();
	fill_cache(OUR_NAME, OUR_ROOT, OUR_TOKEN);
	fill_cache(THEIR_NAME, THEIR_ROOT, THEIR_TOKEN);
	unanswered = 0;
	is_final_saved = breaks_next = false;
	build = build_create(&(struct control_key){ .team_id = OUR_NAME }, "new",
			     &(struct buf){ 0 }, &size, &err);
	assert_ok(build_start(build, reader_of("{}", 2), &err));
}

static void check_log(void)
{
	for (uint32_t i = 0; i < build_log_count(&build->log); i++) {
		struct control_build_line line;

		assert_in_range(strlen(build_log_line(&build->log, i, &line)), 0,
				BUILD_LOG_LINE_MAX);
		assert_in_range(line.level, 0, BUILD_FAULT);
	}
}

static void end(void)
{
	puppets_wait_out();
	assert_false(has_slot);
	assert_int_equal(build->info.status, build->failure ? BUILD_ERROR : BUILD_READY);
	assert_true(build->failure || is_final_saved);
	assert_non_null(memchr(build->info.failed_step, '\0', sizeof(build->info.failed_step)));
	check_log();
	CATALOGUE_EACH(template)
		assert_int_equal(template->holders, 1);
	shelves_end();
	puppets_wait_out();
	puppets_end();
	appliance_leave();
}

const struct target target = { setup, begin, step, end };
