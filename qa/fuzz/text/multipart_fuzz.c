/*
 * multipart_fuzz.c - a form gives the same parts however it is cut up, and little of it is held.
 *
 *   C  text    the Content-Type
 *   b  bytes   a piece of the body
 *   n  bulk    a long one
 */
#include "lib/test.h"

#include "bounds.h"
#include "common/args.h"
#include "common/target.h"
#include "envd/multipart.h"

struct reading {
	struct multipart form;
	struct buf in;
	struct buf seen; /* all that it has reported */
	int last; /* event, or -1 */
};

static struct reading in_pieces, at_once;
static struct buf body;
static bool is_open;

static void feed(struct reading *r, const struct buf *piece)
{
	buf_add(&r->in, piece->data, piece->len);
	while (r->last >= 0 && (r->last = multipart_next(&r->form, &r->in, &err)) > 0 &&
	       r->last != MULTIPART_END) {
		if (r->last == MULTIPART_DATA) {
			assert_in_range(r->form.data_len, 1, r->in.len);
			buf_add(&r->seen, r->in.data, r->form.data_len);
			buf_consume(&r->in, r->form.data_len);
		} else {
			buf_printf(&r->seen, "[%d %s %s]", r->last, r->form.name ?: "-",
				   r->form.filename ?: "-");
		}
	}
	if (r->last == MULTIPART_NONE)
		assert_in_range(r->in.len, 0, PART_HEADERS_MAX);
}

static void open_form(struct reader args)
{
	AUTO_FREE char *type = args_string(&args);

	is_open = multipart_open(&in_pieces.form, type, &err) == 0 &&
		  multipart_open(&at_once.form, type, &err) == 0;
}

static void step(uint8_t op, struct reader args)
{
	AUTO_BUF struct buf piece = { 0 };

	if (op == 'C' && !is_open)
		open_form(args);
	else if (op == 'b')
		buf_add(&piece, args.at, args.left);
	else if (op == 'n')
		args_add_bulk(args, 2 * PART_HEADERS_MAX, &piece);
	if (!is_open || !piece.len)
		return;
	buf_add(&body, piece.data, piece.len);
	feed(&in_pieces, &piece);
}

static void forget(struct reading *r)
{
	multipart_close(&r->form);
	buf_free(&r->in);
	buf_free(&r->seen);
	r->last = 0;
}

static void end(void)
{
	if (body.len)
		feed(&at_once, &body);
	assert_int_equal(in_pieces.last, at_once.last);
	assert_int_equal(in_pieces.seen.len, at_once.seen.len);
	assert_memory_equal(in_pieces.seen.data, at_once.seen.data, at_once.seen.len);
	forget(&in_pieces);
	forget(&at_once);
	buf_free(&body);
	is_open = false;
}

const struct target target = { .step = step, .end = end };
