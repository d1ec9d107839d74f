#include "lib/test.h"

#pragma GCC diagnostic ignored "-Wshadow" /* of test.h's err */
#include "route.c" /* NOLINT(bugprone-suspicious-include) */

static const struct route *route_of(const char *method, const char *target)
{
	struct url_params params;

	return find(method, target, &params);
}

static bool takes_token(const struct route *route)
{
	return strstr(route->pattern, "/volumecontent/:volume/") == route->pattern;
}

static bool is_page(const struct route *route)
{
	return strcmp(route->pattern, "/") == 0 || text_after(route->pattern, "/console");
}

static bool is_own(const struct route *route)
{
	return strncmp(route->pattern, OWN, strlen(OWN)) == 0 || route->handle == prometheus_get ||
	       (route->handle && route->needs == ROLE_NONE && !takes_token(route) &&
		!is_page(route));
}

/* Gives the pattern with each ":name" as "{name}", and no '*'. */
static char *templated(const char *pattern)
{
	AUTO_BUF struct buf path = { 0 };

	while (*pattern && *pattern != '*') {
		size_t len = *pattern == ':' ? strcspn(pattern, "/") : 1;

		if (*pattern == ':')
			buf_printf(&path, "{%.*s}", (int)len - 1, pattern + 1);
		else
			buf_add(&path, pattern, 1);
		pattern += len;
	}
	return xstrdup(bytes_as_text(&path));
}

static void no_route_hides_another(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
		AUTO_FREE char *target = templated(routes[i].pattern);
		/* An unbuilt route takes the methods that the served ones leave. */
		const char *method = routes[i].missing ? "OPTIONS" : routes[i].method;

		assert_ptr_equal(route_of(method, target), &routes[i]);
	}
}

static void only_what_is_public_or_leads_to_a_sign_in_is_served_without_a_key(UNUSED void **state)
{
	for (const struct route *route = routes; route < routes + ARRAY_LEN(routes); route++) {
		bool is_public = route->handle == status_health || route->handle == status_ca ||
				 route->handle == provider_flow_methods || is_page(route);

		if (route->handle == sign_in_by_key || route->handle == provider_flow_begin ||
		    route->handle == provider_flow_finish) {
			assert_true(route->flags & SIGNS_IN);
			continue;
		}
		if (takes_token(route) || route->handle == builds_upload ||
		    route->handle == cluster_redeem)
			continue;
		if (route->handle)
			assert_int_equal(route->needs == ROLE_NONE, is_public);
		if (route->handle && strcmp(route->method, "GET") != 0 &&
		    route->handle != mcp_serve && strcmp(route->pattern, OWN "/sign-in") != 0)
			assert_true(route->needs >= ROLE_MEMBER);
	}
}

static void a_path_matches_whole_segments_only(UNUSED void **state)
{
	static const char *const unknown[] = { "/sandboxes/",
					       "/sandboxesx",
					       "/sandboxes//logs",
					       "/volumesx",
					       "//sandboxes",
					       "/sandboxes/a/b",
					       "/v2/sandboxes/a",
					       "",
					       "*" };

	for (size_t i = 0; i < ARRAY_LEN(unknown); i++)
		assert_null(route_of("GET", unknown[i]));
	assert_ptr_equal(route_of("GET", "/sandboxes/a%2Flogs?x=/logs")->handle, sandboxes_get);
	assert_ptr_equal(route_of("HEAD", "/health")->handle, status_health);
	assert_string_equal(route_of("PATCH", "/v3/templates/a/b?c")->missing,
			    "such call on templates");
}

static json_t *operation_of(json_t *paths, const struct route *route)
{
	AUTO_FREE char *path = templated(route->pattern);
	const char *method;
	json_t *operation;

	json_object_foreach(json_object_get(paths, path), method, operation)
		if (strcasecmp(method, route->method) == 0)
			return operation;
	fail_with_error(route->pattern, "no such operation in the OpenAPI file");
	return NULL;
}

static void the_openapi_file_agrees_with_the_table(UNUSED void **state)
{
	AUTO_JSON json_t *document = json_load_file("docs/openapi.json", 0, NULL);
	json_t *paths = json_object_get(document, "paths"), *item;
	size_t served = 0, described = 0;
	const char *path;

	assert_non_null(paths);
	for (const struct route *route = routes; route < routes + ARRAY_LEN(routes); route++) {
		json_t *operation = is_own(route) ? operation_of(paths, route) : NULL;

		if (!operation)
			continue;
		assert_string_equal(json_string_value(json_object_get(operation, "x-role")),
				    role_name(route->needs));
		assert_int_equal(json_unpack(operation, "{s{s{s{}}}}", "requestBody", "content",
					     "application/json") == 0,
				 (route->flags & TAKES_JSON) != 0);
		assert_int_equal(json_object_get(operation, "security") &&
					 route->needs != ROLE_NONE,
				 (route->flags & LINKED) != 0);
		served++;
	}
	json_object_foreach(paths, path, item)
		described += json_object_size(item) - (json_object_get(item, "parameters") != NULL);
	assert_int_equal(described, served);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_route_hides_another),
		cmocka_unit_test(only_what_is_public_or_leads_to_a_sign_in_is_served_without_a_key),
		cmocka_unit_test(a_path_matches_whole_segments_only),
		cmocka_unit_test(the_openapi_file_agrees_with_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
