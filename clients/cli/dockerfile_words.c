/*
 * dockerfile_words.c - the part of a shell's language that a Dockerfile's arguments have.
 * Runs in: redoubt.
 */
#include "dockerfile_words.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define DEPTH_MAX 16
#define GROWTH_MAX (128 * KIB) /* what Linux allows one variable */

/* The whole word, or the WORD of a ${NAME:-WORD} that is still open. */
struct level {
	struct buf out;
	char quote; /* the one that is open, or 0 */
	char *name;
	char sign; /* one of - + ? # % */
	bool has_colon, is_greedy;
};

struct lexer {
	const char *at;
	struct scope *scope;
	bool has_quotes;
	struct level levels[DEPTH_MAX], *level;
};

size_t words_span(const char *text, char escape)
{
	const char *at = text;

	for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
		if (*at == escape && quote != '\'' && at[1])
			at++;
		else if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
	}
	return (size_t)(at - text);
}

json_t *words_split(const char *text, char escape)
{
	json_t *words = json_array();

	for (size_t len; text += strspn(text, BLANKS), (len = words_span(text, escape));
	     text += len)
		json_array_append_new(words, json_stringn(text, len));
	return words;
}

static void add_text(struct level *level, const char *text)
{
	if (text)
		buf_add(&level->out, text, strlen(text));
}

static int add_variable(struct lexer *lexer, const char *name, struct error *err)
{
	const char *value = NULL;

	if (lexer->scope->look_up(lexer->scope, name, &value, err) < 0)
		return -1;
	add_text(lexer->level, value);
	return 0;
}

/* Adds `value` less the prefix (#) or the suffix (%) that `pattern` matches. */
static void add_trimmed(struct level *to, const struct level *how, const char *value,
			const char *pattern)
{
	const size_t len = strlen(value);

	for (size_t i = 0; i <= len; i++) {
		const size_t cut = how->is_greedy ? len - i : i;
		const bool is_prefix = how->sign == '#';
		AUTO_FREE char *part = xmemdup(is_prefix ? value : value + len - cut, cut);

		if (fnmatch(pattern, part, 0) == 0) {
			buf_add(&to->out, is_prefix ? value + cut : value, len - cut);
			return;
		}
	}
	add_text(to, value);
}

static int close_brace(struct lexer *lexer, struct error *err)
{
	struct level *inner = lexer->level--;
	AUTO_FREE char *word = text_of(&inner->out);
	AUTO_FREE char *name = inner->name;
	const char *value = NULL;
	bool is_set;

	buf_free(&inner->out);
	inner->name = NULL;
	if (lexer->scope->look_up(lexer->scope, name, &value, err) < 0)
		return -1;
	is_set = value && (*value || !inner->has_colon);
	if (inner->sign == '?' && !is_set)
		return fail(err, ERR_INVALID, "%.60s: %.120s", name,
			    *word ? word : "it must be set");
	if (inner->sign == '#' || inner->sign == '%')
		add_trimmed(lexer->level, inner, value ? value : "", word);
	else if (inner->sign == '+')
		add_text(lexer->level, is_set ? word : NULL);
	else
		add_text(lexer->level, is_set ? value : word);
	return 0;
}

static int open_brace(struct lexer *lexer, const char *name, struct error *err)
{
	const bool has_colon = *lexer->at == ':';
	const char sign = lexer->at[has_colon];
	bool is_greedy;

	if (!sign)
		return fail(err, ERR_INVALID, "a ${ has no }");
	if (!strchr(has_colon ? "-+?" : "-+?#%", sign))
		return fail(err, ERR_UNSUPPORTED, "${%.60s%.*s...} is not supported", name,
			    1 + has_colon, lexer->at);
	if (lexer->level == &lexer->levels[DEPTH_MAX - 1])
		return fail(err, ERR_INVALID, "variables are nested too deeply");
	lexer->at += 1 + has_colon;
	is_greedy = strchr("#%", sign) && *lexer->at == sign;
	lexer->at += is_greedy;
	*++lexer->level = (struct level){
		.name = xstrdup(name), .sign = sign, .has_colon = has_colon, .is_greedy = is_greedy
	};
	return 0;
}

static size_t measure_name(const char *at)
{
	if (*at && strchr("@*#?-$!", *at))
		return 1;
	return strspn(at, isdigit((unsigned char)*at) ? DIGITS : NAME_CHARACTERS);
}

static int take_dollar(struct lexer *lexer, struct error *err)
{
	const bool has_brace = *lexer->at == '{';
	const size_t len = measure_name(lexer->at + has_brace);
	AUTO_FREE char *name = xmemdup(lexer->at + has_brace, len);

	lexer->at += has_brace + len;
	if (!len && has_brace)
		return fail(err, ERR_INVALID, "a ${ needs a variable's name");
	if (!len) {
		add_text(lexer->level, "$");
		return 0;
	}
	if (has_brace && *lexer->at != '}')
		return open_brace(lexer, name, err);
	lexer->at += has_brace;
	return add_variable(lexer, name, err);
}

/* Between double quotes, it escapes only what would be special there. */
static void take_escape(struct lexer *lexer)
{
	const char escape = lexer->scope->escape, next = *lexer->at;

	if (lexer->level->quote && next != '"' && next != '$' && next != escape)
		buf_add(&lexer->level->out, &escape, 1);
	else if (next)
		buf_add(&lexer->level->out, lexer->at++, 1);
}

static int take_character(struct lexer *lexer, struct error *err)
{
	struct level *level = lexer->level;
	const char c = *lexer->at++;
	const bool is_literal = level->quote == '\'';

	if (c == level->quote)
		level->quote = 0;
	else if (!level->quote && lexer->has_quotes && (c == '"' || c == '\''))
		level->quote = c;
	else if (!is_literal && c == lexer->scope->escape)
		take_escape(lexer);
	else if (!is_literal && c == '$' && lexer->scope->look_up)
		return take_dollar(lexer, err);
	else if (!level->quote && c == '}' && level != lexer->levels)
		return close_brace(lexer, err);
	else
		buf_add(&level->out, &c, 1);
	return 0;
}

static int take_all(struct lexer *lexer, struct error *err)
{
	const size_t max = strlen(lexer->at) + GROWTH_MAX;

	while (*lexer->at) {
		if (take_character(lexer, err) < 0)
			return -1;
		if (lexer->level->out.len > max)
			return fail(err, ERR_INVALID, "its variables come to more than %lu KiB",
				    GROWTH_MAX / KIB);
	}
	if (lexer->level->quote)
		return fail(err, ERR_INVALID, "a %c is never closed", lexer->level->quote);
	return lexer->level == lexer->levels ? 0 : fail(err, ERR_INVALID, "a ${ has no }");
}

static char *expand(const char *text, struct scope *scope, bool has_quotes, struct error *err)
{
	struct lexer lexer = { .at = text, .scope = scope, .has_quotes = has_quotes };
	char *result;

	lexer.level = lexer.levels;
	result = take_all(&lexer, err) < 0 ? NULL : text_of(&lexer.levels[0].out);
	for (size_t i = 0; i < DEPTH_MAX; i++) {
		buf_free(&lexer.levels[i].out);
		free(lexer.levels[i].name);
	}
	return result;
}

char *words_expand(const char *word, struct scope *scope, struct error *err)
{
	return expand(word, scope, true, err);
}

char *words_expand_document(const char *text, struct scope *scope, struct error *err)
{
	return expand(text, scope, false, err);
}

char *words_unquote(const char *word, struct error *err)
{
	return expand(word, &(struct scope){ .escape = '\\' }, true, err);
}

void words_quote(struct buf *out, const char *text)
{
	if (*text && !text[strspn(text, NAME_CHARACTERS "-./:,+@")]) {
		buf_add(out, text, strlen(text));
		return;
	}
	buf_add(out, "'", 1);
	for (; *text; text++)
		buf_add(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	buf_add(out, "'", 1);
}
