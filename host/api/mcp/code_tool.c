/*
 * code_tool.c - run_code, as a client of the interpreter in a guest.
 * Trusts: nothing in its reply, which any code in the sandbox can write.
 */
#include "bounds.h"
#include "bytes.h"
#include "text.h"
#include "tool.h"

#define LINE_BYTES_MAX (8 * MIB)
#define IMAGES_MAX 8

static const char *text_in(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

/*
 * Copies a line's object with 0 in place of each object or array in it. A chart's points or a
 * DataFrame's cells are of no use here, and would put the line over the limits of field_parse().
 * That also refuses a NUL, which becomes U+FFFD.
 */
static void flatten(const uint8_t *line, size_t len, struct buf *out)
{
	uint8_t *to = buf_reserve(out, len), *start = to;
	bool in_string = false;
	size_t depth = 0;

	for (size_t i = 0; i < len; i++) {
		const bool is_escape = in_string && line[i] == '\\' && i + 1 < len;
		const bool is_nul =
			is_escape && len - i >= 6 && memcmp(line + i, "\\u0000", 6) == 0;
		const size_t width = is_nul ? 6 : is_escape ? 2 : 1;
		const uint8_t byte = line[i];

		if (byte == '"')
			in_string = !in_string;
		if (!in_string && (byte == '{' || byte == '[') && ++depth == 2)
			*to++ = '0';
		if (depth < 2)
			to = mempcpy(to, is_nul ? (const uint8_t *)"\\ufffd" : line + i, width);
		if (!in_string && (byte == '}' || byte == ']') && depth)
			depth--;
		i += width - 1;
	}
	out->len += (size_t)(to - start);
}

static bool decode_image(const char *encoded, struct buf *image)
{
	AUTO_BUF struct buf joined = { 0 };

	for (size_t len; *encoded; encoded += len + strspn(encoded + len, "\r\n")) {
		len = strcspn(encoded, "\r\n");
		buf_add(&joined, encoded, len);
	}
	return text_from_base64(image, bytes_as_text(&joined)) && image->len;
}

/* `count` is the bytes of the images so far, which are all the content until the end. */
static void take_image(struct tool_call *call, const char *type, const char *encoded)
{
	AUTO_BUF struct buf image = { 0 };

	if (!decode_image(encoded, &image)) {
		clip_add_text(&call->out, "[An image is left out: it is not valid base64.]\n");
	} else if (json_array_size(call->content) == IMAGES_MAX ||
		   call->count + image.len > TOOL_IMAGE_MAX) {
		clip_add_text(&call->out, "[Output cut: an image is left out, since one call "
					  "returns at most 8, of 3 MiB in all.]\n");
	} else {
		call->count += image.len;
		tool_show_image(call, type, image.data, image.len);
	}
}

static void add_line(struct clip *clip, const char *text)
{
	clip_add_text(clip, text);
	if (*text && text[strlen(text) - 1] != '\n')
		clip_add_text(clip, "\n");
}

static void take_result(struct tool_call *call, const json_t *result)
{
	static const char *const forms[] = { "markdown", "text", "latex", "html", "svg", NULL };
	const char *const *form = forms;

	while (form[1] && !*text_in(result, *form))
		form++;
	add_line(&call->out, text_in(result, *form));
	if (*text_in(result, "png"))
		take_image(call, "image/png", text_in(result, "png"));
	else if (*text_in(result, "jpeg"))
		take_image(call, "image/jpeg", text_in(result, "jpeg"));
}

/* Without the colours that IPython gives a traceback. */
static void add_plain(struct clip *clip, const char *text)
{
	for (const char *escape; (escape = strstr(text, "\033[")); text += *text != '\0') {
		clip_add(clip, text, (size_t)(escape - text));
		text = escape + 2 + strspn(escape + 2, "0123456789;");
	}
	add_line(clip, text);
}

static void take_error(struct tool_call *call, const json_t *error)
{
	const char *traceback = text_in(error, "traceback");

	call->failed = true;
	add_plain(&call->errors, traceback);
	if (*text_in(error, "name") && strstr(traceback, text_in(error, "name")))
		return;
	clip_add_text(&call->errors, text_in(error, "name"));
	clip_add_text(&call->errors, ": ");
	add_line(&call->errors, text_in(error, "value"));
}

static int take_line(struct tool_call *call, const uint8_t *line, size_t len, struct error *err)
{
	AUTO_BUF struct buf flat = { 0 };
	AUTO_JSON json_t *item = NULL;
	const char *type;

	flatten(line, len, &flat);
	item = field_parse(flat.data, flat.len, err);
	if (!item)
		return fail_wrap(err, "the interpreter's reply");
	type = text_in(item, "type");
	if (strcmp(type, "stdout") == 0)
		clip_add_text(&call->out, text_in(item, "text"));
	else if (strcmp(type, "stderr") == 0)
		clip_add_text(&call->errors, text_in(item, "text"));
	else if (strcmp(type, "result") == 0)
		take_result(call, item);
	else if (strcmp(type, "error") == 0)
		take_error(call, item);
	return 0;
}

/* A line that is too long is dropped as it comes. A NUL, which no JSON has, stands for its start.
 */
static int take_lines(struct tool_call *call, struct error *err)
{
	struct buf *held = &call->held;
	size_t searched = held->len;
	const uint8_t *end;

	if (tool_hold(call, err) < 0)
		return -1;
	while (held->len && (end = memchr(held->data + searched, '\n', held->len - searched))) {
		const size_t len = (size_t)(end - held->data);

		if (!held->data[0])
			clip_add_text(&call->out,
				      "[Output cut: an item of over 8 MiB is left out.]\n");
		else if (len && take_line(call, held->data, len, err) < 0)
			return -1;
		buf_consume(held, len + 1);
		searched = 0;
	}
	if (held->len > LINE_BYTES_MAX || (held->len && !held->data[0])) {
		buf_free(held);
		buf_u8(held, 0);
	}
	return tool_has_ended(call, err);
}

static int run_without_interpreter(struct tool_call *call, struct error *err)
{
	static const char *const scripts[][2] = {
		{ "python", "exec python3 -u -c \"$0\"" },
		{ "javascript", "exec node --eval=\"$0\"" },
		{ "bash", "exec bash -c -- \"$0\"" },
	};

	for (size_t i = 0; i < ARRAY_LEN(scripts); i++) {
		if (strcmp(scripts[i][0], tool_text(call, "language")) != 0)
			continue;
		tool_say(call, "[This sandbox has no notebook kernel, so the code is run as a "
			       "script: only what it prints is shown, and no variable is kept.]");
		return tool_run_script(call, scripts[i][1], tool_text(call, "code"));
	}
	return fail(err, ERR_INVALID,
		    "this sandbox has no notebook kernel, so it runs only python, javascript and "
		    "bash. Create one with the template code-interpreter-v1, or use run_command");
}

static int recover(struct tool_call *call, struct error *err)
{
	if (err->kind == ERR_DEADLINE)
		return fail(err, ERR_DEADLINE,
			    "the code was interrupted after %lu seconds. Its variables are kept. "
			    "Raise timeout_seconds if it needs longer",
			    tool_number(call, "timeout_seconds"));
	if (call->inner->req.reply.status == 502 && strstr(err->text, "port is not open"))
		return run_without_interpreter(call, err);
	return -1;
}

/* The end of the inner request, as of any client's, is what interrupts the code. */
static int follow(struct tool_call *call, struct error *err)
{
	int result = tool_await(call, err);

	if (result > 0)
		result = take_lines(call, err);
	if (result == 0)
		return 0;
	tool_say_clip(call, "output", &call->out);
	tool_say_clip(call, "errors", &call->errors);
	if (result < 0)
		return recover(call, err);
	if (!json_array_size(call->content))
		tool_say(call, "The code ran, with no output.");
	return tool_end(call);
}

static int execute(struct tool_call *call, UNUSED struct error *err)
{
	tool_open_port(call, INTERPRETER_PORT, "POST", "/execute",
		       tool_number(call, "timeout_seconds"));
	tool_send_json(call, json_pack("{sO sO}", "code", tool_value(call, "code"), "language",
				       tool_value(call, "language")));
	call->step = follow;
	return 0;
}

static int begin(struct tool_call *call, UNUSED struct error *err)
{
	return tool_enter(call, tool_number(call, "timeout_seconds"), execute);
}

const struct tool tool_run_code = {
	"run_code",
	"Run code in a notebook kernel",
	"Run code as a notebook cell. Variables, imports and functions last from call to call, for "
	"each language. Returns what it printed, the value of its last expression, any error, and "
	"its plots as images. Of long output, the first and last 10 KiB are returned. That takes a "
	"sandbox from the template code-interpreter-v1. Any other runs the code as a script, which "
	"keeps no variables.",
	ROLE_MEMBER,
	TOOL_DESTROYS | TOOL_OPEN_WORLD,
	(const struct parameter[]){
		SANDBOX_PARAMETER,
		{ "code", PARAMETER_TEXT, "The cell's source.", .required = true },
		{ "language", PARAMETER_TEXT,
		  "python, javascript, typescript, bash, or another that the template installs.",
		  .usual = "\"python\"" },
		{ "timeout_seconds", PARAMETER_NUMBER, "Interrupt it after this long.", .min = 1,
		  .max = TOOL_TIMEOUT_MAX_S, .usual = "120" },
		{ 0 },
	},
	begin,
};
