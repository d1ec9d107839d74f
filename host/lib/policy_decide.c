/*
 * policy_decide.c - the one evaluator: `egress` enforces its answers, the flow log and `explain`
 * quote them, and a test holds the kernel's tables to them.
 * Trusts: decoded policies. A question's name, method and path are a guest's.
 */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/policy_ranges.h"

PRINTF(1) static struct policy_answer refusal(const char *fmt, ...)
{
	struct policy_answer answer = { .allowed = false };
	va_list args;

	va_start(args, fmt);
	vsnprintf(answer.rule, sizeof(answer.rule), fmt, args);
	va_end(args);
	return answer;
}

static struct policy_answer citing(const char *list, const struct policy_rule *rules,
				   const struct policy_rule *rule)
{
	char text[POLICY_RULE_TEXT_SIZE];

	policy_format_rule(rule, text);
	return refusal("%s %td: %s", list, rule - rules + 1, text);
}

static bool has_name(const struct policy_question *question)
{
	return question->name && *question->name;
}

/* An address that is not known yet is held only by the network of all addresses. */
static bool holds_address(const struct policy_rule *rule, uint32_t address)
{
	return address ? (address & policy_mask(rule->prefix_len)) == rule->network
		       : rule->prefix_len == 0;
}

static bool holds_service(const struct policy_rule *rule, const struct policy_question *question)
{
	const uint16_t port = question->protocol == POLICY_ICMP ? 0 : question->port;

	if (rule->protocols && !(rule->protocols & question->protocol))
		return false;
	if (policy_rule_has_name(rule) && question->protocol != POLICY_TCP)
		return false;
	if (rule->port_first)
		return port >= rule->port_first && port <= rule->port_last;
	return !policy_rule_has_name(rule) || port == HTTP_PORT || port == HTTPS_PORT;
}

static bool holds_method(const char *list, const char *method)
{
	for (const char *at = list; *at;) {
		const size_t len = strcspn(at, ",");

		if (len == strlen(method) && memcmp(at, method, len) == 0)
			return true;
		at += len + (at[len] == ',');
	}
	return false;
}

/* Whether a server might take the path to lead upwards, however it decodes and splits it. */
static bool may_climb(const char *path)
{
	char last[2] = "/";

	for (const char *at = path; *at && *at != '?'; at++) {
		char next = *at;

		if (next == '%') {
			if (!isxdigit((uint8_t)at[1]) || !isxdigit((uint8_t)at[2]))
				return true;
			next = (char)strtoul((const char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		}
		if ((uint8_t)next < ' ' || next == '%' || next == '\\' ||
		    (next == '.' && last[0] == '.' && last[1] == '/'))
			return true;
		last[1] = last[0];
		last[0] = next;
	}
	return false;
}

static bool holds_path(const char *prefix, const char *path)
{
	const size_t len = strlen(prefix);

	return strncmp(path, prefix, len) == 0 && !may_climb(path) &&
	       (prefix[len - 1] == '/' || !path[len] || path[len] == '/' || path[len] == '?');
}

static bool holds_request(const struct policy_rule *rule, const struct policy_question *question)
{
	if (question->method && rule->methods && *rule->methods &&
	    !holds_method(rule->methods, question->method))
		return false;
	return !question->path || !rule->path || !*rule->path ||
	       holds_path(rule->path, question->path);
}

static bool holds_host(const struct policy_rule *rule, const struct policy_question *question)
{
	if (question->address && policy_is_special(question->address) &&
	    !policy_rule_is_special(rule))
		return false;
	if (!policy_rule_has_name(rule))
		return holds_address(rule, question->address);
	return has_name(question) && policy_name_matches(rule->name, question->name) &&
	       (!question->address || holds_address(rule, question->address));
}

/* Of the rules that allow something, the one that asks the least of it decides. */
static int leniency(const struct policy_rule *rule)
{
	return rule->opaque ? 2 : !policy_rule_has_name(rule);
}

static struct policy_answer refuse_by_default(const struct policy_question *question)
{
	const struct policy_range *range = policy_range_of(question->address);
	char dotted[POLICY_ADDRESS_SIZE];

	if (!question->address || !range)
		return refusal("team default: no rule allows it");
	policy_format_address(range->network, dotted);
	return refusal("special range %s/%u: %s", dotted, range->prefix_len,
		       range->never ? "never open" : "no rule of the team opens it");
}

static struct policy_answer ask_ceiling(const struct policy *ceiling,
					const struct policy_question *question, bool *opaque)
{
	const struct policy_range *range = policy_range_of(question->address);
	const struct policy_rule *best = NULL, *near = NULL;
	struct policy_answer answer;

	if (question->address && range && range->never)
		return refuse_by_default(question);
	for (uint32_t i = 0; i < ceiling->deny_count; i++) {
		const struct policy_rule *rule = &ceiling->deny[i];

		if (holds_address(rule, question->address) &&
		    (question->protocol ? holds_service(rule, question)
					: !rule->protocols && !rule->port_first))
			return citing("team deny", ceiling->deny, rule);
	}
	for (uint32_t i = 0; i < ceiling->allow_count; i++) {
		const struct policy_rule *rule = &ceiling->allow[i];

		if (!holds_host(rule, question) ||
		    (question->protocol && !holds_service(rule, question)))
			continue;
		if (!holds_request(rule, question))
			near = rule;
		else if (!best || leniency(rule) > leniency(best))
			best = rule;
	}
	if (!best)
		return near ? citing("the method or path is outside team allow", ceiling->allow,
				     near)
			    : refuse_by_default(question);
	answer = citing("team allow", ceiling->allow, best);
	answer.allowed = true;
	answer.inspect = leniency(best) == 0;
	*opaque = best->opaque;
	return answer;
}

/* A request's names are good on the web's ports, and on those that the ceiling's names have. */
static bool may_go_by_name(const struct policy *ceiling, const struct policy_question *question)
{
	if (!has_name(question) || question->protocol > POLICY_TCP)
		return false;
	if (!question->protocol || question->port == HTTP_PORT || question->port == HTTPS_PORT)
		return true;
	for (uint32_t i = 0; i < ceiling->allow_count; i++)
		if (policy_rule_has_name(&ceiling->allow[i]) &&
		    holds_host(&ceiling->allow[i], question) &&
		    holds_service(&ceiling->allow[i], question))
			return true;
	return false;
}

/* One that allows without a rule of its own leaves `rule` empty. */
static struct policy_answer ask_request(const struct policy *request, bool by_name,
					const struct policy_question *question)
{
	const struct policy_rule *denier = NULL, *best = NULL;
	struct policy_answer answer;

	if (question->protocol == POLICY_UDP && question->port == HTTPS_PORT &&
	    policy_injects(request))
		return refusal("sandbox default: QUIC would go around its header rules");
	for (uint32_t i = 0; i < request->deny_count && !denier; i++)
		if (holds_address(&request->deny[i], question->address))
			denier = &request->deny[i];
	if (!denier && !request->offline)
		return (struct policy_answer){ .allowed = true };
	for (uint32_t i = 0; i < request->allow_count; i++) {
		const struct policy_rule *rule = &request->allow[i];
		const bool holds =
			policy_rule_has_name(rule)
				? by_name && policy_name_matches(rule->name, question->name)
				: holds_address(rule, question->address);

		if (holds && (!best || leniency(rule) > leniency(best)))
			best = rule;
	}
	if (!best)
		return denier ? citing("sandbox deny", request->deny, denier)
			      : refusal("sandbox deny: internet access is off");
	answer = citing("sandbox allow", request->allow, best);
	answer.allowed = true;
	answer.inspect = policy_rule_has_name(best);
	return answer;
}

struct policy_answer policy_decide(const struct policy *ceiling, const struct policy *request,
				   const struct policy_question *question)
{
	struct policy_answer team, sandbox;
	bool opaque = false;
	size_t len;

	if (has_name(question) ? !policy_is_name(question->name) : !question->address)
		return refusal("default: that is no host name or address");
	team = ask_ceiling(ceiling, question, &opaque);
	if (!team.allowed)
		return team;
	sandbox = ask_request(request, may_go_by_name(ceiling, question), question);
	if (!sandbox.allowed)
		return sandbox;
	team.inspect |= sandbox.inspect && !opaque;
	len = strlen(team.rule);
	if (*sandbox.rule &&
	    snprintf(team.rule + len, sizeof(team.rule) - len, "; %s", sandbox.rule) < 0)
		team.rule[len] = '\0';
	return team;
}

bool policy_is_special(uint32_t address)
{
	return policy_range_of(address) != NULL;
}

uint32_t policy_flows(const struct policy *ceiling, const struct policy *request)
{
	const uint32_t most = ceiling->flows ? ceiling->flows : POLICY_FLOWS_DEFAULT;

	return request->flows ? MIN(request->flows, most) : most;
}

uint64_t policy_bytes_per_s(const struct policy *ceiling, const struct policy *request)
{
	if (!ceiling->bytes_per_s || !request->bytes_per_s)
		return ceiling->bytes_per_s | request->bytes_per_s;
	return MIN(ceiling->bytes_per_s, request->bytes_per_s);
}

bool policy_binds(const struct policy *ceiling, const struct policy_secret *secret,
		  const char *host, const char *header)
{
	struct text_list hosts = secret->hosts;

	if (!header || (secret->header && strcasecmp(secret->header, header) == 0))
		for (uint32_t i = 0; i < hosts.count; i++)
			if (policy_name_matches(reader_text(&hosts.items), host))
				return true;
	for (uint32_t i = 0; i < ceiling->binding_count; i++) {
		const struct policy_binding *binding = &ceiling->bindings[i];

		if ((strcmp(binding->secret, "*") == 0 ||
		     strcasecmp(binding->secret, secret->name) == 0) &&
		    (!header || strcasecmp(binding->header, header) == 0) &&
		    policy_name_matches(binding->host, host))
			return true;
	}
	return false;
}

const char *policy_header_host(const struct policy *request, const char *host)
{
	const char *best = NULL;

	for (uint32_t i = 0; i < request->header_count; i++) {
		const char *pattern = request->headers[i].host;

		if (!policy_name_matches(pattern, host))
			continue;
		if (*pattern != '*')
			return pattern;
		if (!best || strlen(pattern) > strlen(best))
			best = pattern;
	}
	return best;
}

bool policy_may_map(const struct policy *ceiling, uint16_t host_port)
{
	return host_port >= ceiling->mappable_first && host_port <= ceiling->mappable_last;
}

static int check_within(const struct policy *ceiling, const struct policy_question *question,
			const char *what, const char *host, struct error *err)
{
	bool opaque;
	const struct policy_answer answer = ask_ceiling(ceiling, question, &opaque);

	if (answer.allowed && !answer.inspect)
		return 0;
	return fail(err, ERR_FORBIDDEN, "the %s %.64s is outside the team's policy (%s%s)", what,
		    host, answer.allowed ? "only HTTP is allowed by " : "", answer.rule);
}

static int check_resolver(const struct policy *ceiling, uint32_t address, struct error *err)
{
	const struct policy_question question = { .address = address,
						  .protocol = POLICY_UDP,
						  .port = DNS_PORT };
	char dotted[POLICY_ADDRESS_SIZE];

	for (uint32_t i = 0; i < ceiling->resolver_count; i++)
		if (ceiling->resolvers[i] == address)
			return 0;
	policy_format_address(address, dotted);
	return check_within(ceiling, &question, "resolver", dotted, err);
}

int policy_check_request(const struct policy *ceiling, const struct policy *request,
			 struct error *err)
{
	const struct policy_proxy *proxy = &request->proxy;
	struct policy_question question = { .protocol = POLICY_TCP, .port = proxy->port };

	for (uint32_t i = 0; i < request->resolver_count; i++)
		if (check_resolver(ceiling, request->resolvers[i], err) < 0)
			return -1;
	if (proxy->kind == POLICY_PROXY_NONE)
		return 0;
	if (ceiling->proxy.kind != POLICY_PROXY_NONE)
		return fail(err, ERR_FORBIDDEN,
			    "a sandbox cannot name a proxy: the team's policy has its own");
	if (!policy_parse_address(proxy->host, &question.address))
		question.name = proxy->host;
	return check_within(ceiling, &question, "proxy", proxy->host, err);
}
