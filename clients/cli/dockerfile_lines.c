/*
 * dockerfile_lines.c - the Dockerfile's syntax, below the meaning of any instruction.
 * Runs in: redoubt.
 */
#include "dockerfile_lines.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "client.h"
#include "dockerfile_words.h"
#include "lib/conf.h"
#include "text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct lines {
	char *rest; /* NULL after the last */
	const char *endings;
	unsigned number; /* of the one that was taken last */
};

static char *next_line(struct lines *lines)
{
	char *line = strsep(&lines->rest, lines->endings);

	if (!line)
		return NULL;
	lines->number++;
	for (size_t len = strlen(line); len && line[len - 1] == '\r';)
		line[--len] = '\0';
	return line;
}

static bool is_docker_syntax(const char *image)
{
	static const char *const names[] = { "docker/dockerfile", "docker.io/docker/dockerfile" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcspn(image, ":@") == strlen(names[i]) &&
		    strncmp(image, names[i], strlen(names[i])) == 0)
			return true;
	return false;
}

/* Gives 1 for a directive. Any other line ends them, and later ones are comments. */
static int take_directive(char *line, char *escape, struct error *err)
{
	char *value = conf_trim(line), *name;

	if (*value++ != '#')
		return 0;
	name = conf_trim(strsep(&value, "="));
	if (!value)
		return 0;
	value = conf_trim(value);
	if (strcasecmp(name, "escape") == 0) {
		if (strcmp(value, "\\") != 0 && strcmp(value, "`") != 0)
			return fail(err, ERR_INVALID, "the escape character must be \\ or `");
		*escape = *value;
		return 1;
	}
	if (strcasecmp(name, "syntax") == 0 && !is_docker_syntax(value))
		return fail(err, ERR_UNSUPPORTED,
			    "the syntax %.80s is not supported: only docker/dockerfile is", value);
	return strcasecmp(name, "syntax") == 0 || strcasecmp(name, "check") == 0;
}

static bool is_skipped(const char *line)
{
	line += strspn(line, BLANKS);
	return !*line || *line == '#';
}

/* Adds a line without its mark of continuation, and tells whether it had one. */
static bool add_part(struct buf *joined, const char *line, char escape)
{
	size_t len = strlen(line);
	bool goes_on;

	while (len && isblank((unsigned char)line[len - 1]))
		len--;
	goes_on = len && line[len - 1] == escape && (len == 1 || line[len - 2] != escape);
	buf_add(joined, line, goes_on ? len - 1 : strlen(line));
	return goes_on;
}

static char *join(struct lines *lines, const char *line, char escape)
{
	AUTO_BUF struct buf joined = { 0 };

	while (line && (is_skipped(line) || add_part(&joined, line, escape)))
		line = next_line(lines);
	return text_of(&joined);
}

static int take_options(const char **at, char escape, json_t *options, struct error *err)
{
	for (*at += strspn(*at, BLANKS); strncmp(*at, "--", 2) == 0; *at += strspn(*at, BLANKS)) {
		AUTO_FREE char *word = xmemdup(*at, words_span(*at, escape));
		char *value = word + 2;
		const char *name = strsep(&value, "=");

		*at += words_span(*at, escape);
		if (!*name) {
			*at += strspn(*at, BLANKS);
			break;
		}
		if (json_object_get(options, name))
			return fail(err, ERR_INVALID, "--%.40s is given twice", name);
		json_object_set_new(options, name, json_string(value ? value : ""));
	}
	return 0;
}

/* What only looks like JSON, such as `[ -f x ] && y`, is for the shell. */
static int take_list(struct instruction *out, struct error *err)
{
	if (*out->text == '[')
		out->list = json_loads(out->text, 0, NULL);
	for (size_t i = 0; i < json_array_size(out->list); i++)
		if (!json_is_string(json_array_get(out->list, i)))
			return fail(err, ERR_INVALID, "a JSON list may hold only strings");
	return 0;
}

int instruction_parse(const char *text, char escape, struct instruction *out, struct error *err)
{
	AUTO_JSON json_t *checked = json_string(text);
	AUTO_FREE char *rest = NULL;
	size_t len;

	out->options = json_object();
	out->documents = json_array();
	if (!checked)
		return fail(err, ERR_INVALID, "the text is not UTF-8: save the file as that");
	text += strspn(text, BLANKS);
	len = strcspn(text, BLANKS);
	if (len >= sizeof(out->keyword))
		return fail(err, ERR_INVALID, "%.*s is not an instruction", (int)MIN(len, 40),
			    text);
	for (size_t i = 0; i < len; i++)
		out->keyword[i] = (char)toupper((unsigned char)text[i]);
	text += len;
	if (take_options(&text, escape, out->options, err) < 0)
		return -1;
	rest = xstrdup(text);
	out->text = xstrdup(conf_trim(rest));
	return take_list(out, err);
}

static int read_body(struct lines *lines, json_t *document, bool drops_tabs, struct error *err)
{
	const char *name = member_text(document, "name");
	AUTO_BUF struct buf body = { 0 };

	for (const char *line; (line = next_line(lines));) {
		line += drops_tabs ? strspn(line, "\t") : 0;
		if (strcmp(line, name) == 0) {
			AUTO_FREE char *text = text_of(&body);

			return member_set_text(document, "body", text, err);
		}
		buf_printf(&body, "%s\n", line);
	}
	return fail(err, ERR_INVALID,
		    "the here-document never ends: no line is %.40s alone, with no blank around it",
		    name);
}

/* Gives the length of the [N]<<[-]NAME that starts at `word`, or 0. */
static size_t measure_opening(const char *word, const char **name, bool *drops_tabs)
{
	const char *at = word + strspn(word, "0123456789");
	size_t len;

	if (strncmp(at, "<<", 2) != 0)
		return 0;
	*drops_tabs = at[2] == '-';
	at += 2 + *drops_tabs;
	*name = at + strspn(at, BLANKS);
	len = words_span(*name, '\\');
	return len && !memchr(*name, '<', len) ? (size_t)(*name - word) + len : 0;
}

static int read_documents(struct lines *lines, struct instruction *out, struct error *err)
{
	for (const char *at = out->text; *at; at += strspn(at, BLANKS)) {
		const char *start = NULL;
		bool drops_tabs = false;
		const size_t len = measure_opening(at, &start, &drops_tabs);
		AUTO_FREE char *quoted = len ? xmemdup(start, (size_t)(at + len - start)) : NULL;
		AUTO_FREE char *name = len ? words_unquote(quoted, err) : NULL;
		json_t *document;

		if (!len) {
			at += words_span(at, '\\');
			continue;
		}
		if (!name)
			return -1;
		document = json_pack("{ss% ss sb}", "word", at, len, "name", name, "expands",
				     !strpbrk(quoted, "'\""));
		json_array_append_new(out->documents, document);
		if (read_body(lines, document, drops_tabs, err) < 0)
			return -1;
		at += len;
	}
	return 0;
}

/* A web page leaves these where blanks were. Elsewhere in a line, one may be meant. */
static bool has_false_blank(const char *text, char escape)
{
	const char after_escape[] = { escape, NO_BREAK_SPACE[0], NO_BREAK_SPACE[1], '\0' };
	const char *keyword = text + strspn(text, BLANKS), *found = strstr(keyword, NO_BREAK_SPACE);
	const size_t len = strlen(text), end_len = strlen(after_escape);

	return (found && found < keyword + strcspn(keyword, BLANKS)) ||
	       (len >= end_len && strcmp(text + len - end_len, after_escape) == 0);
}

static int add_instruction(struct lines *lines, const char *line, struct instructions *out,
			   struct error *err)
{
	struct instruction *added;
	AUTO_FREE char *joined = NULL;

	out->items = xreallocarray(out->items, out->count + 1, sizeof(*out->items));
	added = &out->items[out->count++];
	*added = (struct instruction){ .line = lines->number };
	joined = join(lines, line, out->escape);
	if (has_false_blank(joined, out->escape))
		return fail(err, ERR_INVALID,
			    "it has a no-break space (U+00A0) where a plain one must be");
	if (instruction_parse(joined, out->escape, added, err) < 0)
		return -1;
	if (added->list ||
	    (strcmp(added->keyword, "RUN") != 0 && strcmp(added->keyword, "COPY") != 0 &&
	     strcmp(added->keyword, "ADD") != 0))
		return 0;
	return read_documents(lines, added, err);
}

int instructions_read(const char *text, size_t len, struct instructions *out, struct error *err)
{
	AUTO_FREE char *copy = xmemdup(text, len);
	struct lines lines = { copy, strchr(copy, '\n') ? "\n" : "\r", 0 };
	int is_directive = 1;

	*out = (struct instructions){ .escape = '\\' };
	if (strlen(copy) != len)
		return fail(err, ERR_INVALID,
			    "it is not UTF-8 text: save it as that, not as UTF-16");
	if (strncmp(copy, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		lines.rest += strlen(BYTE_ORDER_MARK);
	for (const char *line; (line = next_line(&lines));) {
		const unsigned number = lines.number;
		AUTO_FREE char *scratch = is_directive ? xstrdup(line) : NULL;

		if (is_directive)
			is_directive = take_directive(scratch, &out->escape, err);
		if (is_directive < 0 ||
		    (!is_skipped(line) && add_instruction(&lines, line, out, err) < 0))
			return fail_wrap(err, "line %u", number);
	}
	return 0;
}

void instruction_free(struct instruction *instruction)
{
	json_decref(instruction->options);
	json_decref(instruction->list);
	json_decref(instruction->documents);
	free(instruction->text);
}

void instructions_free(struct instructions *instructions)
{
	for (size_t i = 0; i < instructions->count; i++)
		instruction_free(&instructions->items[i]);
	free(instructions->items);
}
