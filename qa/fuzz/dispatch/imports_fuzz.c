/*
 * imports_fuzz.c - what the supervisor hears from a subverted `importer`, and from the `fetcher`
 * of a pull and of its lookups. Each import or pull ends once, with an error that is fit to show or
 * with a sound image in its own team's catalogue, under the name that was asked for.
 *
 *   A  u8 flags, string name   begin an import: of a tree (1); else under that name, if it has one
 *   P  string reference        begin a pull
 *   C                          cancel the oldest that has not ended
 *
 * It has the steps of puppets.h too.
 */
#include "lib/test.h"

#include "appliance.h"
#include "common/args.h"
#include "common/target.h"
#include "lib/fetcher_protocol.h"
#include "pull.h"
#include "puppets.h"
#include "shelves.h"

#define ORDERS_MAX 6

static struct order {
	struct image_import *import; /* these two are NULL once it has ended */
	struct pull *pull;
	struct reference_text name; /* empty if the archive is to say */
	bool is_tree;
} orders[ORDERS_MAX];
static size_t order_count;

static void on_done(void *context, struct image *image, const struct error *failure)
{
	struct order *order = context;

	assert_true(order->import || order->pull);
	order->import = NULL;
	order->pull = NULL;
	assert_int_equal(!image, failure != NULL);
	if (!image) {
		appliance_check_error(failure);
		return;
	}
	shelves_check(image);
	if (order->is_tree || *order->name.text)
		assert_string_equal(image->info.name, order->name.text);
}

static void on_line(void *context, const char *line)
{
	assert_in_range((struct order *)context - orders, 0, order_count - 1);
	appliance_check_text(line, sizeof(((struct fetcher_request *)0)->text));
}

static struct order *add_order(const char *name)
{
	struct order *order = &orders[order_count++];
	struct reference reference;

	*order = (struct order){ 0 };
	if (*name && reference_parse(name, &reference, &err) == 0)
		order->name = reference_format(&reference);
	return order;
}

static void start_import(struct reader args)
{
	const bool is_tree = reader_u8(&args) & 1;
	AUTO_FREE char *name = is_tree ? xstrdup("") : args_string(&args);
	AUTO_FD int archive = test_file(0);
	struct order *order = add_order(name);

	order->is_tree = is_tree;
	order->import = image_import_start(
		&(struct image_order){ OUR_NAME, "", archive, is_tree, *name ? name : NULL,
				       .done = on_done, .context = order },
		&err);
}

static void start_pull(struct reader args)
{
	AUTO_FREE char *name = args_string(&args);
	struct order *order = add_order(name);

	order->pull = pull_start(&(struct pull_request){ OUR_NAME, "", name, .owner = order,
							 .log = on_line, .done = on_done },
				 &err);
}

static struct order *find_open(void)
{
	for (struct order *order = orders; order < orders + order_count; order++)
		if (order->import || order->pull)
			return order;
	return NULL;
}

static void cancel(struct order *order)
{
	if (order->import)
		image_import_cancel(order->import);
	else
		pull_cancel(order->pull);
	order->pull = NULL;
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'A' && order_count < ORDERS_MAX)
		start_import(args);
	else if (op == 'P' && order_count < ORDERS_MAX)
		start_pull(args);
	else if (op == 'C' && find_open())
		cancel(find_open());
	puppets_step(op, args);
}

/* A fetcher gets a descriptor or a reason, and never both. */
static void hear(enum puppet_kind kind, struct reader message, int fd)
{
	struct fetcher_reply reply;

	assert_int_equal(kind, PUPPET_FETCHER);
	reader_copy(&message, &reply, sizeof(reply));
	assert_true(reader_done(&message));
	appliance_check_error(&reply.error);
	assert_int_equal(fd >= 0, !*reply.error.text);
}

static void setup(void)
{
	static const struct puppet_hooks hooks = { .hear = hear };

	appliance_setup();
	appliance_enter();
	puppets_setup(&hooks);
	shelves_setup();
	appliance_leave();
}

static void begin(void)
{
	appliance_enter();
	shelves_begin();
	order_count = 0;
}

static void end(void)
{
	puppets_wait_out();
	assert_null(find_open());
	shelves_end();
	puppets_wait_out();
	puppets_end();
	appliance_leave();
}

const struct target target = { setup, begin, step, end };
