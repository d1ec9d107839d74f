/*
 * build_request.c - the body that starts a build. What is wrong with it is told at once, by name,
 * and not minutes into the build. An unknown option is refused, as in create.c.
 * Trusts: nothing in a request.
 */
#include <string.h>

#include "templates.h"

#define HASH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define PORTS_MAX 64

static const char *arg_of(const json_t *args, size_t index)
{
	return index < json_array_size(args) ? json_string_value(json_array_get(args, index)) : "";
}

bool build_request_is_hash(const char *text)
{
	const size_t len = strspn(text, HASH_CHARACTERS);

	return len && len < UPLOAD_HASH_SIZE && !text[len];
}

static bool fits_copy(const json_t *args)
{
	const char *mode = arg_of(args, 3);

	return *arg_of(args, 0) && *arg_of(args, 1) && json_array_size(args) <= 4 &&
	       !mode[strspn(mode, "01234567")] && strlen(mode + strspn(mode, "0")) <= 4;
}

static bool fits_run(const json_t *args)
{
	return *arg_of(args, 0) && json_array_size(args) <= 2;
}

static bool fits_env(const json_t *args)
{
	for (size_t i = 0; i < json_array_size(args); i += 2)
		if (!*arg_of(args, i) || strchr(arg_of(args, i), '='))
			return false;
	return json_array_size(args) % 2 == 0;
}

static bool fits_one(const json_t *args)
{
	return *arg_of(args, 0) && json_array_size(args) == 1;
}

static void check_args(struct fields *f, const char *type, const json_t *args)
{
	static const struct {
		const char *type, *args;
		bool (*fits)(const json_t *args);
	} kinds[] = {
		{ "COPY", "a source, a destination, and optionally an owner and an octal mode",
		  fits_copy },
		{ "RUN", "a command, and optionally a user", fits_run },
		{ "ENV", "names and values in turn; a name is not empty and has no '='", fits_env },
		{ "WORKDIR", "one path", fits_one },
		{ "USER", "one name", fits_one },
	};

	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		if (strcmp(type, kinds[i].type) != 0)
			continue;
		if (!kinds[i].fits(args))
			field_fault(f, "the args of %s must be %s", type, kinds[i].args);
		return;
	}
	field_fault(f, "type must be COPY, RUN, ENV, WORKDIR or USER, not \"%.32s\"", type);
}

static json_t *read_step(struct fields *f, json_t *step)
{
	/* The last three say how the client made its upload. */
	static const char *const names[] = {
		"type", "args", "force", "filesHash", "verbatim", "forceUpload", "resolveSymlinks",
		"gzip", NULL,
	};
	const char *type = field_text(f, step, "type"), *hash = field_text(f, step, "filesHash");
	json_t *args = field_texts(f, step, "args", SIZE_MAX);
	const bool is_copy = strcmp(type, "COPY") == 0;

	if (!json_is_object(step))
		field_fault(f, "it must be an object");
	field_only(f, step, names);
	check_args(f, type, args);
	if (is_copy && !build_request_is_hash(hash))
		field_fault(f, "filesHash must be 1 to %d letters, digits, - or _",
			    UPLOAD_HASH_SIZE - 1);
	return json_pack(
		"{ss so sb sb ss*}", "type", type, "args", args ? json_incref(args) : json_array(),
		"force", field_flag(f, step, "force", false), "verbatim",
		field_flag(f, step, "verbatim", false), "filesHash", is_copy ? hash : NULL);
}

static json_t *read_steps(struct fields *f, json_t *body)
{
	json_t *steps = field_get(body, "steps"), *out = json_array();

	if (steps && !json_is_array(steps))
		field_fault(f, "steps must be a list");
	for (size_t i = 0; i < json_array_size(steps) && !f->bad; i++) {
		json_array_append_new(out, read_step(f, json_array_get(steps, i)));
		if (f->bad)
			error_wrap(f->err, "step %zu", i + 1);
	}
	return out;
}

static void read_registry(struct fields *f, json_t *body, json_t *out)
{
	json_t *registry = field_object(f, body, "fromImageRegistry");

	if (!registry || f->bad)
		return;
	if (!json_object_get(out, "fromImage"))
		field_fault(f, "it needs fromImage");
	if (strcmp(field_text(f, registry, "type"), "registry") != 0)
		field_fault(f,
			    "only the type \"registry\" is supported, with a username and a "
			    "password; a cloud's registry takes its access token as the password");
	field_only(f, registry, (const char *const[]){ "type", "username", "password", NULL });
	field_require(f, registry, "username");
	field_require(f, registry, "password");
	json_object_set_new(out, "fromImageRegistry",
			    json_pack("{ss ss ss}", "type", "registry", "username",
				      field_text(f, registry, "username"), "password",
				      field_text(f, registry, "password")));
	if (f->bad)
		error_wrap(f->err, "fromImageRegistry");
}

static void read_ports(struct fields *f, json_t *body, json_t *out)
{
	json_t *ports = field_get(body, "exposePorts");
	bool fits = json_is_array(ports) && json_array_size(ports) <= PORTS_MAX;

	for (size_t i = 0; i < json_array_size(ports); i++) {
		const json_int_t port = json_integer_value(json_array_get(ports, i));

		fits = fits && port >= 1 && port <= UINT16_MAX && port != ENVD_PORT;
	}
	if (fits)
		json_object_set(out, "exposePorts", ports);
	else if (ports)
		field_fault(f,
			    "exposePorts must be a list of at most %d ports from 1 to %d, "
			    "other than %d",
			    PORTS_MAX, UINT16_MAX, ENVD_PORT);
}

int build_request_read(json_t *body, struct buf *encoded, struct error *err)
{
	static const char *const names[] = {
		"fromImage", "fromTemplate", "fromImageRegistry", "steps",	    "force",
		"startCmd",  "readyCmd",     "exposePorts",	  "startFromImage", NULL,
	};
	static const char *const texts[] = { "fromImage", "fromTemplate", "startCmd", "readyCmd" };
	struct fields f = { err, false };
	const bool starts_image = field_flag(&f, body, "startFromImage", false);
	json_t *out = json_pack("{sb sb}", "force", field_flag(&f, body, "force", false),
				"startFromImage", starts_image);

	field_only(&f, body, names);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		json_set_text(out, texts[i], field_text(&f, body, texts[i]));
	if (!json_object_get(out, "fromImage") == !json_object_get(out, "fromTemplate"))
		field_fault(&f, "a build needs either fromImage or fromTemplate");
	if (starts_image && json_object_get(out, "startCmd"))
		field_fault(&f, "startFromImage cannot go with startCmd");
	read_registry(&f, body, out);
	read_ports(&f, body, out);
	json_object_set_new(out, "steps", read_steps(&f, body));
	json_write(encoded, out);
	if (encoded->len > CONTROL_TAIL_MAX)
		field_fault(&f, "the steps and commands are over the limit of %lu bytes",
			    CONTROL_TAIL_MAX);
	return f.bad ? -1 : 0;
}
