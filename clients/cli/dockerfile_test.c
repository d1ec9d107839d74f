/*
 * dockerfile_test.c - Dockerfiles, as people write and save them, against the plans that they give.
 */
#include "dockerfile.h"

#include "client.h"
#include "lib/test.h"

#define PLAIN                                                              \
	"# a comment\nFROM debian:13\n\nENV A=1 \\\n    B=\"two words\"\n" \
	"RUN apt-get update && \\\n# why\n    apt-get install -y git\n"    \
	"COPY <<END /etc/motd\nhello $A\nEND\nWORKDIR /srv\nEXPOSE 80\nCMD [\"serve\", \"a b\"]\n"

static int described;

static json_t *describe(UNUSED struct dockerfile *dockerfile, UNUSED const char *from,
			UNUSED struct error *failure)
{
	described++;
	return json_pack("{s{ss} s[s]}", "env", "PATH", "/opt/bin", "entrypoint", "tini");
}

static json_t *plan_with(const char *text, size_t len, const char *build_args)
{
	AUTO_JSON json_t *args = json_loads(build_args, 0, NULL);

	described = 0;
	return dockerfile_plan(&(struct dockerfile){ text, len, args, describe }, &err);
}

static json_t *plan_of(const char *text, const char *build_args)
{
	json_t *plan = plan_with(text, strlen(text), build_args);

	if (!plan)
		fail_with_error(text, err.text);
	return plan;
}

/* `expected` has a line for each step: its type and its args, between bars. */
static void assert_steps_with(const char *text, const char *build_args, const char *expected)
{
	AUTO_JSON json_t *plan = plan_of(text, build_args);
	const json_t *steps = json_object_get(plan, "steps");
	AUTO_BUF struct buf out = { 0 };

	for (size_t i = 0; i < json_array_size(steps); i++) {
		const json_t *step = json_array_get(steps, i),
			     *args = json_object_get(step, "args");

		buf_printf(&out, "%s%s", i ? "\n" : "", member_text(step, "type"));
		for (size_t j = 0; j < json_array_size(args); j++)
			buf_printf(&out, "|%s", json_string_value(json_array_get(args, j)));
	}
	buf_u8(&out, '\0');
	assert_string_equal((char *)out.data, expected);
}

static void assert_steps(const char *instructions, const char *expected)
{
	AUTO_FREE char *text = xasprintf("FROM debian\n%s", instructions);

	assert_steps_with(text, "{}", expected);
}

static void assert_member(const char *text, const char *name, const char *expected)
{
	AUTO_JSON json_t *plan = plan_of(text, "{}");
	const json_t *value = json_object_get(plan, name);
	AUTO_FREE char *shown = json_is_array(value) ? json_dumps(value, JSON_COMPACT)
						     : xstrdup(member_text(plan, name));

	assert_string_equal(shown, expected);
}

static void assert_refused(const char *text, const char *words)
{
	assert_null(plan_with(text, strlen(text), "{}"));
	if (!strstr(err.text, words))
		fail_with_error(words, err.text);
}

static char *with_endings(const char *start, const char *text, const char *ending)
{
	AUTO_BUF struct buf out = { 0 };

	buf_printf(&out, "%s", start);
	for (; *text; text++)
		buf_add(&out, *text == '\n' ? ending : text, *text == '\n' ? strlen(ending) : 1);
	return xmemdup(out.data, out.len);
}

static void a_plain_file_gives_its_steps(UNUSED void **state)
{
	assert_steps_with(PLAIN, "{}",
			  "ENV|A|1|B|two words\nRUN|apt-get update &&     apt-get install -y git\n"
			  "COPY|.|/etc/motd|0:0|\nWORKDIR|/srv");
	assert_member(PLAIN, "from", "debian:13");
	assert_member(PLAIN, "ports", "[80]");
}

static void any_editor_gives_the_same_plan(UNUSED void **state)
{
	static const char *const starts[] = { "", "\xef\xbb\xbf" };
	static const char *const endings[] = { "\n", "\r\n", "\r", "\r\r\n" };
	AUTO_JSON json_t *clean = plan_of(PLAIN, "{}");

	for (size_t i = 0; i < ARRAY_LEN(starts) * ARRAY_LEN(endings); i++) {
		AUTO_FREE char *text = with_endings(starts[i % 2], PLAIN, endings[i / 2]);
		AUTO_JSON json_t *plan = plan_of(text, "{}");

		assert_true(json_equal(plan, clean));
	}
}

static void stray_blanks_and_case_do_not_matter(UNUSED void **state)
{
	assert_steps("\t run  a \\ \t\n\n b  \n  Workdir\t/srv \t\nuser app",
		     "RUN|a  b\nWORKDIR|/srv\nUSER|app");
	assert_steps("RUN a \\", "RUN|a");
	assert_steps("RUN [\"a\", \"b\"]  \n", "RUN|a b");
	assert_member("\xef\xbb\xbf"
		      "FROM debian  \r\n",
		      "from", "debian");
}

static void other_encodings_are_named(UNUSED void **state)
{
	static const char wide[] = "\xff\xfe"
				   "F\0R\0O\0M\0";

	assert_null(plan_with(wide, sizeof(wide) - 1, "{}"));
	assert_non_null(strstr(err.text, "not as UTF-16"));
	assert_refused("FROM a\nRUN echo caf\xe9\n", "line 2: the text is not UTF-8");
	assert_steps("# caf\xe9\nRUN echo caf\xc3\xa9\n", "RUN|echo caf\xc3\xa9");
}

static void a_pasted_no_break_space_is_named(UNUSED void **state)
{
	assert_refused("FROM a\nRUN\xc2\xa0"
		       "make all\n",
		       "line 2: it has a no-break space");
	assert_refused("FROM a\n\xc2\xa0 RUN make\n", "line 2: it has a no-break space");
	assert_refused("FROM a\nRUN a \\\xc2\xa0\n b\n", "line 2: it has a no-break space");
	assert_steps("RUN echo 'a\xc2\xa0"
		     "b'\n",
		     "RUN|echo 'a\xc2\xa0"
		     "b'");
}

static void directives_count_only_at_the_top(UNUSED void **state)
{
	assert_steps_with(
		"\xef\xbb\xbf# syntax=docker/dockerfile:1\r\n# Escape = `\r\nFROM a\r\nRUN a\\b `\r\nc\r\n",
		"{}", "RUN|a\\b c");
	assert_steps("# escape=`\nRUN a \\\nb\n", "RUN|a b");
	assert_refused("# syntax=example/other\nFROM a\n", "only docker/dockerfile");
}

static void variables_expand_as_under_docker(UNUSED void **state)
{
	assert_steps("ENV A=x\nENV A=y B=$A C='$A' D=\\$A E=\"${A}s\"",
		     "ENV|A|x\nENV|A|y|B|x|C|$A|D|$A|E|xs");
	assert_steps("ENV OLD  a  b", "ENV|OLD|a  b");
	assert_steps("ENV F=a.tar.gz N=\nWORKDIR /${F%%.*}/${F#*.}/${N:-d}/${N-d}/${F:+p}",
		     "ENV|F|a.tar.gz|N|\nWORKDIR|/a/tar.gz/d//p");
	assert_int_equal(described, 0);
	assert_steps("ENV PATH=/app:$PATH X=$NONE", "ENV|PATH|/app:/opt/bin|X|");
	assert_int_equal(described, 1);
	assert_refused("FROM a\nWORKDIR ${D:?say where}\n", "line 2: D: say where");
}

static void an_arg_reaches_run_and_is_not_kept(UNUSED void **state)
{
	static const char text[] = "ARG V=1\nFROM a:$V\nRUN one\nARG V\nRUN two\n";

	assert_steps_with(text, "{\"V\": \"it's\"}", "RUN|one\nRUN|export V='it'\\''s'; two");
	assert_member(text, "from", "a:1");
	assert_null(plan_with(text, strlen(text), "{\"W\": \"1\"}"));
	assert_non_null(strstr(err.text, "no ARG W"));
}

static void commands_keep_their_words(UNUSED void **state)
{
	assert_steps("RUN [\"echo\", \"$HOME\", \"\"]", "RUN|echo '$HOME' ''");
	assert_steps("RUN [ -f x ] && y", "RUN|[ -f x ] && y");
	assert_steps("SHELL [\"bash\", \"-ec\"]\nRUN a | b", "RUN|bash -ec 'a | b'");
	assert_steps("RUN echo '<<no' $((1<<2))", "RUN|echo '<<no' $((1<<2))");
	assert_member("FROM a\nCMD [\"serve\"]", "startCmd", "tini serve");
	assert_member("FROM a\nENTRYPOINT [\"x\"]\nCMD a b", "startCmd", "x /bin/sh -c 'a b'");
	assert_member("FROM a\nHEALTHCHECK --retries=3 CMD [\"probe\"]", "readyCmd", "probe");
}

static void here_documents_are_read_whole(UNUSED void **state)
{
	assert_steps("RUN <<EOF\na\n# b\n\nEOF\nUSER x", "RUN|a\n# b\n\n\nUSER|x");
	assert_steps("RUN cat <<-'E' >f\n\t$a\n\tE\n", "RUN|cat <<-'E' >f\n$a\nE");
	assert_refused("FROM a\nRUN <<EOF\na\nEOF \n", "line 2: the here-document never ends");
}

static void copy_takes_an_owner_and_a_mode(UNUSED void **state)
{
	assert_steps("ARG U=app\nCOPY --chown=$U:$U --chmod=755 a b /x/", "COPY|.|/x/|app:app|755");
	assert_steps("COPY [\"a b\", \"c d\"]", "COPY|.|c d|0:0|");
	assert_refused("FROM a\nCOPY a", "sources and a destination");
	assert_refused("FROM a\nCOPY --chmod=u+x a b", "an octal mode");
}

static void what_has_no_effect_is_noted(UNUSED void **state)
{
	static const char text[] = "FROM a\nVOLUME /data\nEXPOSE 53/udp 80-81/tcp\n";

	assert_member(text, "ports", "[80,81]");
	assert_member(
		text, "notes",
		"[\"line 2: VOLUME has no effect on a template\",\"line 3: a UDP port has no effect on a template\"]");
}

static void what_cannot_be_done_is_refused_before_a_pull(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "it has no FROM" },
		{ "RUN a\nFROM b", "line 1: RUN comes before FROM" },
		{ "FROM a\nENV P=$PATH\nFROM b", "line 3: a second FROM" },
		{ "FROM a\nENV P=$PATH\nCOPY --from=b c d",
		  "line 3: COPY --from is not supported" },
		{ "FROM a\nRUN --mount=type=cache b", "RUN --mount is not supported" },
		{ "FROM a\nADD https://example.test/a b", "ADD of a URL" },
		{ "FROM a\n\nRNU b", "line 3: \"RNU\" is not an instruction" },
		{ "FROM --platform=linux/arm64 a", "not linux/arm64" },
		{ "FROM a\nENV A=\"b", "is never closed" },
		{ "FROM a\nEXPOSE 70000", "line 2: EXPOSE" },
		{ "FROM a\nRUN", "RUN needs an argument" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_refused(cases[i][0], cases[i][1]);
		assert_int_equal(described, 0);
	}
}

static void a_file_cut_anywhere_gives_a_plan_or_a_message(UNUSED void **state)
{
	for (size_t len = 0; len < strlen(PLAIN); len++) {
		AUTO_JSON json_t *plan = NULL;

		*err.text = '\0';
		plan = plan_with(PLAIN, len, "{}");
		assert_true(plan || *err.text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_plain_file_gives_its_steps),
		cmocka_unit_test(any_editor_gives_the_same_plan),
		cmocka_unit_test(stray_blanks_and_case_do_not_matter),
		cmocka_unit_test(other_encodings_are_named),
		cmocka_unit_test(a_pasted_no_break_space_is_named),
		cmocka_unit_test(directives_count_only_at_the_top),
		cmocka_unit_test(variables_expand_as_under_docker),
		cmocka_unit_test(an_arg_reaches_run_and_is_not_kept),
		cmocka_unit_test(commands_keep_their_words),
		cmocka_unit_test(here_documents_are_read_whole),
		cmocka_unit_test(copy_takes_an_owner_and_a_mode),
		cmocka_unit_test(what_has_no_effect_is_noted),
		cmocka_unit_test(what_cannot_be_done_is_refused_before_a_pull),
		cmocka_unit_test(a_file_cut_anywhere_gives_a_plan_or_a_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
