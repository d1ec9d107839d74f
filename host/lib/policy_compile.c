/*
 * policy_compile.c - tables for the kernel. ROUTE_DIRECT is given only where the evaluator allows
 * the bare address, and ROUTE_PROXY wherever it might allow a name: `egress` then asks it.
 */
#include "lib/policy_ranges.h"

static const struct policy_rule everywhere = { .has_network = true };

static void add(struct policy_table *table, const struct policy_rule *rule, enum policy_route route)
{
	/* The size allows for the worst policy. Past its end a table denies, in any case. */
	if (table->count == POLICY_ENTRIES_MAX)
		return;
	table->entries[table->count++] = (struct policy_entry){
		.network = rule->network,
		.mask = policy_mask(rule->prefix_len),
		.port_first = rule->port_first,
		.port_last = rule->port_first ? rule->port_last : UINT16_MAX,
		.protocols = rule->protocols ? rule->protocols : POLICY_ANY_PROTOCOL,
		.route = (uint8_t)route,
	};
}

/* The rule, for one protocol; and for one port, unless that is 0. */
static void add_part(struct policy_table *table, const struct policy_rule *rule, uint8_t protocol,
		     uint16_t port, enum policy_route route)
{
	struct policy_rule part = *rule;

	part.protocols = protocol;
	if (port) {
		part.port_first = port;
		part.port_last = port;
	}
	if (!rule->protocols || (rule->protocols & protocol))
		add(table, &part, route);
}

static void add_name(struct policy_table *table, const struct policy_rule *rule,
		     enum policy_route route)
{
	if (rule->port_first) {
		add_part(table, rule, POLICY_TCP, 0, route);
		return;
	}
	add_part(table, rule, POLICY_TCP, HTTP_PORT, route);
	add_part(table, rule, POLICY_TCP, HTTPS_PORT, route);
}

static void close_ranges(struct policy_table *table, bool never)
{
	for (size_t i = 0; i < ARRAY_LEN(policy_special_ranges); i++) {
		const struct policy_range *range = &policy_special_ranges[i];
		const struct policy_rule rule = { .network = range->network,
						  .prefix_len = range->prefix_len };

		if (range->never == never)
			add(table, &rule, ROUTE_DENY);
	}
}

static void add_allowed(struct policy_table *table, const struct policy *ceiling, bool special,
			enum policy_route by_name)
{
	const struct policy_rule *const end = ceiling->allow + ceiling->allow_count;

	for (const struct policy_rule *rule = ceiling->allow; rule < end; rule++) {
		if (policy_rule_is_special(rule) != special || policy_rule_has_name(rule))
			continue;
		if (!special && ceiling->proxy.kind != POLICY_PROXY_NONE)
			add_part(table, rule, POLICY_TCP, 0, by_name);
		add(table, rule, ROUTE_DIRECT);
	}
	for (const struct policy_rule *rule = ceiling->allow; rule < end; rule++)
		if (policy_rule_is_special(rule) == special && policy_rule_has_name(rule))
			add_name(table, rule, by_name);
}

static void compile_ceiling(const struct policy *ceiling, const struct policy_rule *own,
			    size_t own_count, enum policy_route by_name, struct policy_table *table)
{
	table->count = 0;
	close_ranges(table, true);
	for (size_t i = 0; i < own_count; i++)
		if (own[i].has_network)
			add(table, &own[i], ROUTE_DIRECT);
	for (uint32_t i = 0; i < ceiling->deny_count; i++)
		add(table, &ceiling->deny[i], ROUTE_DENY);
	add_allowed(table, ceiling, true, by_name);
	close_ranges(table, false);
	add_allowed(table, ceiling, false, by_name);
	for (size_t i = 0; i < own_count; i++)
		if (!own[i].has_network)
			add(table, &own[i], ROUTE_DIRECT);
}

void policy_compile_ceiling(const struct policy *ceiling, struct policy_table *table)
{
	compile_ceiling(ceiling, NULL, 0, ROUTE_PROXY, table);
}

void policy_compile_host(const struct policy *ceiling, const struct policy_rule *own,
			 size_t own_count, struct policy_table *table)
{
	compile_ceiling(ceiling, own, own_count, ROUTE_DIRECT, table);
}

static void add_address(struct policy_table *table, const struct policy *request,
			const struct policy_rule *rule)
{
	if (request->proxy.kind != POLICY_PROXY_NONE)
		add_part(table, rule, POLICY_TCP, 0, ROUTE_PROXY);
	else if (policy_injects(request))
		add_part(table, rule, POLICY_TCP, HTTPS_PORT, ROUTE_PROXY);
	add(table, rule, ROUTE_DIRECT);
}

/* A request's names are good on the web's ports, and on those that the ceiling's names have. */
static void add_name_ports(struct policy_table *table, const struct policy *ceiling)
{
	add_name(table, &everywhere, ROUTE_PROXY);
	for (uint32_t i = 0; i < ceiling->allow_count; i++)
		if (policy_rule_has_name(&ceiling->allow[i]) && ceiling->allow[i].port_first)
			add_name(table, &ceiling->allow[i], ROUTE_PROXY);
}

void policy_compile_request(const struct policy *ceiling, const struct policy *request,
			    struct policy_table *table)
{
	bool has_names = false;

	table->count = 0;
	if (policy_injects(request))
		add_part(table, &everywhere, POLICY_UDP, HTTPS_PORT, ROUTE_DENY);
	for (uint32_t i = 0; i < request->allow_count; i++) {
		if (policy_rule_has_name(&request->allow[i]))
			has_names = true;
		else
			add_address(table, request, &request->allow[i]);
	}
	if (has_names && (request->offline || request->deny_count))
		add_name_ports(table, ceiling);
	if (request->offline)
		return;
	for (uint32_t i = 0; i < request->deny_count; i++)
		add(table, &request->deny[i], ROUTE_DENY);
	add_address(table, request, &everywhere);
}
