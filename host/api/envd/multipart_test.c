#include "lib/test.h"

#include "bounds.h"
#include "bytes.h"
#include "multipart.h"

#define TYPE "multipart/form-data; charset=\"a;boundary=no\"; Boundary=\"b\""

/* Feeds `piece` bytes at a time, and writes what was found as "<name|filename>data." and "$". */
static int parse(const char *body, size_t piece, struct buf *found)
{
	AUTO_BUF struct buf in = { 0 };
	size_t left = strlen(body);
	struct multipart m;
	int event;

	assert_ok(multipart_open(&m, TYPE, &err));
	do {
		event = multipart_next(&m, &in, &err);
		if (event == MULTIPART_PART)
			buf_printf(found, "<%s|%s>", m.name ? m.name : "-",
				   m.filename ? m.filename : "-");
		if (event == MULTIPART_DATA)
			bytes_move(found, &in, m.data_len);
		if (event == MULTIPART_PART_END || event == MULTIPART_END)
			buf_u8(found, event == MULTIPART_END ? '$' : '.');
		if (event == MULTIPART_NONE && left) {
			size_t len = MIN(piece, left);

			assert_true(in.len <= PART_HEADERS_MAX);
			buf_add(&in, body, len);
			body += len;
			left -= len;
			event = MULTIPART_DATA;
		}
	} while (event > MULTIPART_NONE && event != MULTIPART_END);
	multipart_close(&m);
	return event;
}

static void assert_finds(const char *body, const char *expected)
{
	for (size_t piece = 1; piece <= strlen(body); piece++) {
		AUTO_BUF struct buf found = { 0 };

		assert_ok(parse(body, piece, &found));
		assert_string_equal(bytes_as_text(&found), expected);
	}
}

static void parts_are_the_same_however_the_body_is_split(UNUSED void **state)
{
	assert_finds("--b\r\nContent-Disposition: form-data; name=file; filename=\"a\"\r\n"
		     "Content-Type: text/plain\r\n\r\none\r\n"
		     "--b \r\ncontent-disposition:form-data;name=\"other\"\r\n\r\n\r\n"
		     "--b\r\n\r\nbare\r\n--b--\r\nepilogue",
		     "<file|a>one.<other|->.<-|->bare.$");
	assert_finds("preamble --b\r\n\r\n--b\r\n\r\nx\r\n--b--", "<-|->x.$");
	assert_finds("--b--", "$");
}

static void data_that_only_resembles_a_delimiter_is_kept(UNUSED void **state)
{
	assert_finds("--b\r\n\r\n\r\n--\r\n--bb\r\n--b-x--b\r\n\r\r\n--b--",
		     "<-|->\r\n--\r\n--bb\r\n--b-x--b\r\n\r.$");
}

static void a_filename_is_a_whole_path(UNUSED void **state)
{
	assert_finds("--b\r\nContent-Disposition: form-data; "
		     "filename=\"/a; name=b/%22é%20\\\\\\x%0A%\"; name=\"file\"\r\n\r\n\r\n--b--",
		     "<file|/a; name=b/\"é%20\\\\x\n%>.$");
	assert_finds("--b\r\nContent-Disposition: form-data; name=\"open\r\n\r\n\r\n--b--",
		     "<-|->.$");
}

static void a_body_that_is_cut_never_ends(UNUSED void **state)
{
	char body[] = "--b\r\nA: b\r\n\r\ndata\r\n--b--";

	for (size_t len = strlen(body); len--;) {
		AUTO_BUF struct buf found = { 0 };

		body[len] = '\0';
		assert_int_equal(parse(body, 3, &found), MULTIPART_NONE);
		assert_null(strchr(bytes_as_text(&found), '.'));
	}
}

static void malformed_heads_and_boundaries_are_refused(UNUSED void **state)
{
	AUTO_FREE char *endless = xasprintf("--b\r\nA: %*s", (int)PART_HEADERS_MAX, "");
	AUTO_FREE char *long_type = xasprintf("multipart/form-data; boundary=%071d", 0);
	AUTO_BUF struct buf found = { 0 };
	struct multipart m;

	assert_fails(parse(endless, 1000, &found), ERR_INVALID, "over the limit");
	assert_fails(parse("--b\r\nno colon\r\n\r\n", 99, &found), ERR_INVALID, "malformed");
	assert_fails(parse("--b x\r\n\r\n", 99, &found), ERR_INVALID, "malformed");
	assert_fails(parse("--b\r\nContent-Transfer-Encoding: base64\r\n\r\n", 99, &found),
		     ERR_INVALID, "Content-Transfer-Encoding");
	assert_fails(multipart_open(&m, "multipart/form-data", &err), ERR_INVALID, "boundary");
	assert_fails(multipart_open(&m, "a; boundary=", &err), ERR_INVALID, "boundary");
	assert_fails(multipart_open(&m, long_type, &err), ERR_INVALID, "boundary");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_are_the_same_however_the_body_is_split),
		cmocka_unit_test(data_that_only_resembles_a_delimiter_is_kept),
		cmocka_unit_test(a_filename_is_a_whole_path),
		cmocka_unit_test(a_body_that_is_cut_never_ends),
		cmocka_unit_test(malformed_heads_and_boundaries_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
