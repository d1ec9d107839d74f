#include "lib/test.h"

#include "audit_check.h"

#define TEST(name) static void name(UNUSED void **state)
#define LINES 10 /* a head, then three times two records and their head */

static struct audit_check check;

struct log {
	char *lines[LINES];
	struct audit_head heads[4];
};

static void drop_log(struct log *log)
{
	for (size_t i = 0; i < LINES; i++)
		free(log->lines[i]);
}

#define AUTO_LOG __attribute__((cleanup(drop_log)))

static struct log write_log(uint8_t seed, const char *detail)
{
	EVP_PKEY *key = audit_chain_key((uint8_t[AUDIT_SEED_LEN]){ seed });
	struct audit_head head = audit_chain_begin(AUDIT_ACTIONS, key, 0);
	struct log log;

	for (size_t i = 0; i < LINES; i++) {
		AUTO_BUF struct buf line = { 0 };

		if (i % 3 == 0) {
			log.heads[i / 3] = head;
			audit_chain_sign(&head, key, &line);
		} else {
			buf_printf(&line, "%lu %s key.created - - - ", head.number + 1, head.time);
			audit_line_add_detail(&line, detail);
			audit_chain_extend(&head, buf_reader(&line));
			buf_printf(&line, "%s\n", head.hash);
		}
		log.lines[i] = xmemdup(line.data, line.len - 1);
	}
	EVP_PKEY_free(key);
	check = (struct audit_check){ 0 };
	return log;
}

static struct buf join(const struct log *log, const char *order, const char *line_end)
{
	struct buf text = { 0 };

	for (; *order; order++)
		buf_printf(&text, "%s%s", log->lines[*order - '0'], line_end);
	return text;
}

static int verify_text(const struct buf *text)
{
	FILE *in = fmemopen(text->data, text->len, "r");
	const int result = audit_check_log(in, &check, &err);

	fclose(in);
	return result;
}

/* `order` has a digit for each line. */
static int verify(const struct log *log, const char *order)
{
	AUTO_BUF struct buf text = join(log, order, "\n");

	return verify_text(&text);
}

TEST(a_whole_log_passes_however_it_was_saved)
{
	AUTO_LOG struct log log = write_log(1, " a\nb \xff ");
	AUTO_BUF struct buf windows = join(&log, "0123456789", " \r\n\r\n"), marked = { 0 };

	assert_ok(verify(&log, "0123456789"));
	assert_int_equal(check.last.number, 6);
	buf_printf(&marked, "\xef\xbb\xbf%.*s", (int)windows.len - 5, (char *)windows.data);
	assert_ok(verify_text(&marked));
	assert_ok(verify(&log, "34566789"));
	assert_int_equal(check.first.number, 2);
}

TEST(a_record_that_is_removed_moved_or_repeated_is_found)
{
	AUTO_LOG struct log log = write_log(1, "text");

	assert_fails(verify(&log, "012356789"), ERR_INVALID, "line 5: record 3 is missing");
	assert_fails(verify(&log, "012346789"), ERR_INVALID, "line 6: record 4 is missing");
	assert_fails(verify(&log, "0123789"), ERR_INVALID, "record 3 is missing");
	assert_fails(verify(&log, "0213"), ERR_INVALID, "record 1 is missing");
	assert_fails(verify(&log, "01123"), ERR_INVALID, "number 1 is out of order");
	assert_fails(verify(&log, "123"), ERR_INVALID, "not a signed head");
	assert_fails(verify(&log, "01234"), ERR_INVALID, "the records after 2 are unsigned");
}

TEST(a_change_of_any_byte_is_found)
{
	AUTO_LOG struct log log = write_log(1, "text");
	AUTO_BUF struct buf text = join(&log, "0123", "\n");

	for (size_t i = 0; i < text.len - 1; i++) {
		text.data[i] ^= 1;
		assert_int_equal(verify_text(&text), -1);
		text.data[i] ^= 1;
	}
	assert_ok(verify_text(&text));
}

TEST(records_with_hashes_made_again_are_found)
{
	AUTO_LOG struct log log = write_log(1, "text"), forged = write_log(1, "other");
	struct log mixed = log;

	mixed.lines[1] = forged.lines[1];
	mixed.lines[2] = forged.lines[2];
	assert_fails(verify(&mixed, "0123"), ERR_INVALID, "not the ones that were signed");
}

TEST(an_earlier_head_shows_a_cut_a_rewrite_or_another_key)
{
	AUTO_LOG struct log log = write_log(1, "text"), rewritten = write_log(1, "other"),
			    foreign = write_log(2, "text");

	check.earlier = &log.heads[2];
	assert_ok(verify(&log, "0123456"));
	assert_ok(verify(&log, "6789"));
	assert_fails(verify(&log, "0123"), ERR_INVALID, "it ends at record 2, and the earlier");
	assert_fails(verify(&log, "9"), ERR_INVALID, "records 5 to 6, which follow the earlier");
	assert_fails(verify(&rewritten, "0123456789"), ERR_INVALID, "not those of the earlier");
	assert_fails(verify(&foreign, "0123456789"), ERR_INVALID, "another key");
	check = (struct audit_check){ .key = log.heads[0].key };
	assert_ok(verify(&log, "0123"));
	assert_fails(verify(&foreign, "0123"), ERR_INVALID, "another key");
}

TEST(a_kept_head_may_be_wrapped_but_not_altered)
{
	AUTO_LOG struct log log = write_log(1, "text");
	AUTO_FREE char *kept = xasprintf("\xef\xbb\xbf  %s \r\n", log.lines[3]);
	struct audit_head head;

	*strchr(kept + 20, ' ') = '\n';
	assert_ok(audit_check_kept_head(kept, &head, &err));
	assert_int_equal(head.number, 2);
	kept[5] = '1';
	assert_fails(audit_check_kept_head(kept, &head, &err), ERR_INVALID, "signature");
}

TEST(any_text_comes_back_from_a_record_as_it_went_in)
{
	static const char *const texts[] = { "", "-", " a  b ", "\\x0a\\",
					     "\n7 x\r\x1b[2J\xff\xc3\xa9" };
	static struct audit_line line;

	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		AUTO_LOG struct log log = write_log(1, texts[i]);

		assert_ok(audit_line_parse(reader_of(log.lines[1], strlen(log.lines[1])), &line,
					   &err));
		assert_string_equal(line.detail, texts[i]);
		assert_string_equal(line.actor, "");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_log_passes_however_it_was_saved),
		cmocka_unit_test(a_record_that_is_removed_moved_or_repeated_is_found),
		cmocka_unit_test(a_change_of_any_byte_is_found),
		cmocka_unit_test(records_with_hashes_made_again_are_found),
		cmocka_unit_test(an_earlier_head_shows_a_cut_a_rewrite_or_another_key),
		cmocka_unit_test(a_kept_head_may_be_wrapped_but_not_altered),
		cmocka_unit_test(any_text_comes_back_from_a_record_as_it_went_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
