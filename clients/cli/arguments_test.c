/*
 * arguments_test.c - where our options end and a guest command's begin.
 */
#include "lib/test.h"

#include "arguments.h"

#include <limits.h>
#include <string.h>

#include "client.h"
#include "text.h"

static const struct flag opt_tty = { 't', "tty", NULL, "" };
static const struct syntax exec = { 2, INT_MAX, FLAGS(&opt_user, &opt_env, &opt_tty), true };
static const struct syntax one_word = { 1, 1, NULL, false };

/* Splits `line` at spaces. Gives "user|env X|words..." or the error. */
static char *parse(const struct syntax *syntax, const char *line)
{
	AUTO_FREE char *copy = xasprintf("name %s", line);
	AUTO_BUF struct buf out = { 0 };
	char *argv[16] = { 0 }, *rest = copy;
	struct arguments args;
	int argc = 0;

	while (rest)
		argv[argc++] = strsep(&rest, " ");
	if (arguments_parse(syntax, argc, argv, &args, &err) < 0) {
		buf_printf(&out, "%s", err.text);
	} else {
		buf_printf(&out, "%s|%s",
			   arguments_get(&args, &opt_user) ? arguments_get(&args, &opt_user) : "",
			   member_text(args.env, "X"));
		for (const char **word = args.words; *word; word++)
			buf_printf(&out, "|%s", *word);
	}
	arguments_free(&args);
	return text_of(&out);
}

static void expect(const struct syntax *syntax, const char *line, const char *expected)
{
	AUTO_FREE char *parsed = parse(syntax, line);

	assert_string_equal(parsed, expected);
}

static void options_may_come_before_or_after_the_id(UNUSED void **state)
{
	expect(&exec, "-u root id -- ls", "root||id|ls");
	expect(&exec, "id --user=root -e X=a=b ls", "root|a=b|id|ls");
}

static void all_after_the_command_is_the_commands(UNUSED void **state)
{
	expect(&exec, "id ls -u root --help -- ", "||id|ls|-u|root|--help|--|");
	expect(&exec, "id -- -t --", "||id|-t|--");
}

static void a_lone_dash_is_a_word(UNUSED void **state)
{
	expect(&one_word, "- --json", "||-");
}

static void a_mistake_is_named(UNUSED void **state)
{
	expect(&exec, "--quiet id ls", "unknown option --quiet");
	expect(&exec, "id -u", "-u needs a value");
	expect(&exec, "-e X id ls", "--env takes NAME=VALUE");
	expect(&exec, "-e X=\xff id ls", "X: the text is not UTF-8");
	expect(&exec, "id --", "an argument is missing");
	expect(&one_word, "a b", "unexpected argument \"b\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_may_come_before_or_after_the_id),
		cmocka_unit_test(all_after_the_command_is_the_commands),
		cmocka_unit_test(a_lone_dash_is_a_word),
		cmocka_unit_test(a_mistake_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
