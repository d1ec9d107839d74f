/*
 * schema.c - a tool's parameters as JSON Schema, and the check of a call's arguments against them.
 * Trusts: nothing in the arguments.
 */
#include "bounds.h"
#include "bytes.h"
#include "tool.h"

static json_t *usual_of(const struct parameter *parameter)
{
	return parameter->usual ? json_loads(parameter->usual, JSON_DECODE_ANY, NULL) : NULL;
}

static json_t *describe_parameter(const struct parameter *parameter)
{
	static const char *const types[] = { "string", "integer", "boolean", "object" };
	json_t *out = json_pack("{ss ss so*}", "type", types[parameter->type], "description",
				parameter->description, "default", usual_of(parameter));

	if (parameter->type == PARAMETER_NUMBER)
		json_object_set_new(out, "minimum", json_of_number(parameter->min));
	if (parameter->max)
		json_object_set_new(out, "maximum", json_of_number(parameter->max));
	if (parameter->type == PARAMETER_MAP)
		json_object_set_new(out, "additionalProperties",
				    json_pack("{ss}", "type", "string"));
	if (parameter->choices)
		json_object_set_new(out, "enum", json_array());
	for (const char *const *choice = parameter->choices; choice && *choice; choice++)
		json_array_append_new(json_object_get(out, "enum"), json_string(*choice));
	return out;
}

json_t *schema_describe(const struct tool *tool)
{
	json_t *properties = json_object(), *required = json_array();

	for (const struct parameter *at = tool->parameters; at->name; at++) {
		json_object_set_new(properties, at->name, describe_parameter(at));
		if (at->required)
			json_array_append_new(required, json_string(at->name));
	}
	return json_pack("{ss ss ss s{ss so so sb} s{sb sb sb sb}}", "name", tool->name, "title",
			 tool->title, "description", tool->description, "inputSchema", "type",
			 "object", "properties", properties, "required", required,
			 "additionalProperties", false, "annotations", "readOnlyHint",
			 tool->hints & TOOL_READS, "destructiveHint", tool->hints & TOOL_DESTROYS,
			 "idempotentHint", tool->hints & TOOL_IDEMPOTENT, "openWorldHint",
			 tool->hints & TOOL_OPEN_WORLD);
}

static void check_choice(struct fields *f, const struct parameter *parameter, const char *text)
{
	AUTO_BUF struct buf all = { 0 };

	for (const char *const *choice = parameter->choices; *choice; choice++) {
		if (strcmp(*choice, text) == 0)
			return;
		buf_printf(&all, "%s%s", all.len ? " or " : "", *choice);
	}
	field_fault(f, "%s must be %s", parameter->name, bytes_as_text(&all));
}

/* Gives the value, with a number as an integer. */
static json_t *check_value(struct fields *f, const struct parameter *parameter, json_t *given)
{
	const char *name = parameter->name;
	AUTO_BUF struct buf unused = { 0 };
	uint64_t number;

	switch (parameter->type) {
	case PARAMETER_TEXT:
		if (!*field_text(f, given, name) && parameter->required && !parameter->may_be_empty)
			field_fault(f, "%s must not be empty", name);
		if (parameter->choices)
			check_choice(f, parameter, field_text(f, given, name));
		break;
	case PARAMETER_NUMBER:
		number = field_number(f, given, name, parameter->max ? parameter->max : UINT64_MAX,
				      0);
		if (number < parameter->min)
			field_fault(f, "%s must be at least %u", name, parameter->min);
		return json_of_number(number);
	case PARAMETER_FLAG:
		field_flag(f, given, name, false);
		break;
	case PARAMETER_MAP:
		field_map(f, given, name, CONTROL_ENV_MAX, &unused);
		break;
	}
	return json_incref(field_get(given, name));
}

static void refuse_unknown(struct fields *f, const struct tool *tool, json_t *given)
{
	const char *name;
	json_t *value;

	json_object_foreach(given, name, value) {
		const struct parameter *at = tool->parameters;

		while (at->name && strcmp(at->name, name) != 0)
			at++;
		if (!at->name)
			field_fault(f, "%s has no argument %.64s", tool->name, name);
	}
}

json_t *schema_check(const struct tool *tool, json_t *given, struct error *err)
{
	AUTO_JSON json_t *checked = json_object();
	struct fields f = { err, false };

	refuse_unknown(&f, tool, given);
	for (const struct parameter *at = tool->parameters; at->name; at++)
		if (field_get(given, at->name))
			json_object_set_new(checked, at->name, check_value(&f, at, given));
		else if (at->required)
			field_fault(&f, "%s is required", at->name);
		else if (at->usual)
			json_object_set_new(checked, at->name, usual_of(at));
	return f.bad ? NULL : json_incref(checked);
}
