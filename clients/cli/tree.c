/*
 * tree.c - a walk over checkpoints, depth first.
 * Runs in: redoubt. Trusts: no parent to exist. A row that no walk reaches starts a tree of its
 * own.
 */
#include "tree.h"

#include "client.h"

struct visit {
	json_t *row;
	char *lead; /* before its own number */
	char *indent; /* before all that follows from it */
};

static bool is_new_child(const json_t *row, const json_t *parent)
{
	return json_equal(json_object_get(row, "parent"), json_object_get(parent, "number")) &&
	       !json_object_get(row, "tree");
}

static struct visit plan(json_t *row, const char *before, const char *lead, const char *indent)
{
	json_object_set_new(row, "tree", json_null());
	return (struct visit){ row, xasprintf("%s%s", before, lead),
			       xasprintf("%s%s", before, indent) };
}

/* Pushes the youngest first, so that the oldest is drawn first. Gives how many. */
static size_t push_children(json_t *checkpoints, const struct visit *parent, struct visit *stack)
{
	size_t count = 0, pushed = 0;

	for (size_t i = 0; i < json_array_size(checkpoints); i++)
		count += is_new_child(json_array_get(checkpoints, i), parent->row);
	for (size_t i = json_array_size(checkpoints); i-- > 0;) {
		json_t *row = json_array_get(checkpoints, i);

		if (!is_new_child(row, parent->row))
			continue;
		stack[pushed] = count == 1 ? plan(row, parent->indent, "", "")
				: pushed   ? plan(row, parent->indent, "|- ", "|  ")
					   : plan(row, parent->indent, "`- ", "   ");
		pushed++;
	}
	return pushed;
}

static void draw(const struct visit *visit)
{
	json_object_set_new(
		visit->row, "tree",
		json_sprintf("%s%" JSON_INTEGER_FORMAT "%s", visit->lead,
			     json_integer_value(json_object_get(visit->row, "number")),
			     json_is_true(json_object_get(visit->row, "head")) ? " *" : ""));
}

json_t *tree_arrange(json_t *checkpoints)
{
	AUTO_FREE struct visit *stack = xcalloc(json_array_size(checkpoints) + 1, sizeof(*stack));
	json_t *rows = json_array();

	for (size_t i = 0, depth = 0; i < json_array_size(checkpoints); i++) {
		if (!json_object_get(json_array_get(checkpoints, i), "tree"))
			stack[depth++] = plan(json_array_get(checkpoints, i), "", "", "");
		while (depth) {
			struct visit visit = stack[--depth];

			draw(&visit);
			json_array_append(rows, visit.row);
			depth += push_children(checkpoints, &visit, stack + depth);
			free(visit.lead);
			free(visit.indent);
		}
	}
	return rows;
}
