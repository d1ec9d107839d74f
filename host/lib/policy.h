/*
 * policy.h - what a sandbox may reach. One type holds both layers: the *ceiling* that the
 * administrator gives a team, and the *request* that a sandbox is made with. Traffic passes only if
 * both allow it, so a request can only narrow. Addresses are IPv4, in the host's byte order.
 *
 * A ceiling allows what an `allow` rule matches and no `deny` rule does; a zeroed one, nothing.
 * A request, as in E2B, allows what an `allow` rule matches or no `deny` rule does; a zeroed one,
 * all that its ceiling allows.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"
#include "lib/policy_table.h"

#define POLICY_HEADERS_MAX 200
#define POLICY_BINDINGS_MAX 64
#define POLICY_GRANTS_MAX 64
#define POLICY_RESOLVERS_MAX 4
#define POLICY_MAPPINGS_MAX 16
#define POLICY_CEILING_LEN_MAX (64 * KIB) /* encoded */
#define POLICY_REQUEST_LEN_MAX (32 * KIB)
#define POLICY_SITE_CA_LEN_MAX (24 * KIB) /* it goes to guests, beside their variables */

#define POLICY_FLOWS_DEFAULT 1024
#define POLICY_FLOWS_MAX 16384
/* Host ports that a ceiling may open to mappings. Those above are for outgoing flows. */
#define POLICY_MAPPABLE_FIRST 1024
#define POLICY_MAPPABLE_LAST 32767

/* What stands for a secret: this, its name or "v2.<random>", then '}'. */
#define PLACEHOLDER_PREFIX "${e2b.secrets."
#define PLACEHOLDER_SIZE 144

enum policy_layer { POLICY_CEILING, POLICY_REQUEST };

/*
 * A rule has a name, a network or both, and all that it has must match. A special range (10/8 and
 * the like) is opened only by a ceiling's rule whose network lies inside it; with a name as well,
 * it is opened for that name alone. `deny` rules have no name. A request's rules have only a name
 * or a network.
 */
struct policy_rule {
	const char *name; /* "", "host.example", "*.example" (any depth, not the apex) or "*" */
	bool has_network;
	uint32_t network;
	uint8_t prefix_len;
	uint8_t protocols; /* POLICY_TCP and so on; 0: all. Names are for TCP only */
	uint16_t port_first, port_last; /* 0: all; for a ceiling's name, 80 and 443 */
	/* These three need a name. */
	const char *methods; /* such as "GET,HEAD"; "": all */
	const char *path; /* "/simple" matches itself and all below it; "": all */
	bool opaque; /* TLS is relayed unread, by its server name; not with methods or a path */
};

/* E2B's header rule. `value` may hold placeholders. It grants no access. */
struct policy_header {
	const char *host, *name, *value;
};

/* Lets a secret be sent in one header to the hosts that match a pattern. */
struct policy_binding {
	const char *secret; /* its name, or "*" for each of the team's */
	const char *host, *header;
};

struct policy_mapping {
	uint8_t protocol; /* POLICY_TCP or POLICY_UDP */
	uint16_t host_port, guest_port;
};

enum policy_proxy_kind { POLICY_PROXY_NONE, POLICY_PROXY_HTTP /* CONNECT */, POLICY_PROXY_SOCKS5 };

/*
 * A ceiling's proxy carries all TCP but that to special ranges. A request's carries all TCP, and
 * is refused if the ceiling has one.
 */
struct policy_proxy {
	uint8_t kind;
	const char *host; /* a name or a dotted address */
	uint16_t port;
	const char *user, *password;
	bool tls;
	const char *tls_name, *tls_ca; /* "": `host`, and the usual roots */
};

/* To encode one, a NULL text will do for "". A decoded one has no NULL. */
struct policy {
	uint32_t allow_count, deny_count, header_count, binding_count, grant_count, resolver_count,
		mapping_count;
	struct policy_rule allow[POLICY_RULES_MAX], deny[POLICY_RULES_MAX];
	uint32_t resolvers[POLICY_RESOLVERS_MAX]; /* none: the layer above's */
	struct policy_proxy proxy;
	/* For one sandbox; the lower layer wins. 0: no limit, and POLICY_FLOWS_DEFAULT. */
	uint64_t bytes_per_s; /* each way */
	uint32_t flows;

	/* Of a ceiling only. */
	struct policy_binding bindings[POLICY_BINDINGS_MAX];
	const char *site_ca; /* PEM: more roots to verify servers against */
	uint16_t mappable_first, mappable_last; /* 0: no port may be mapped */

	/* Of a request only. */
	bool offline; /* allow_internet_access is false: as if `deny` held 0.0.0.0/0 */
	struct policy_header headers[POLICY_HEADERS_MAX];
	struct policy_mapping mappings[POLICY_MAPPINGS_MAX];
	/* The placeholders in the sandbox's variables. The supervisor fills these in. */
	const char *grants[POLICY_GRANTS_MAX];

	struct buf encoded; /* of a decoded one: its texts point in here */
};

/* policy.c: the encoding. No bytes at all are a zeroed policy. */

void policy_encode(const struct policy *policy, struct buf *out);
/* For showing: without the proxy's password or any header's value. */
void policy_encode_public(const struct policy *policy, struct buf *out);
/* Copies and checks all that is left in `bytes`. Gives NULL and ERR_INVALID, naming the fault. */
struct policy *policy_decode(struct reader bytes, enum policy_layer layer, struct error *err);
void policy_free(struct policy *policy); /* of a decoded one, or NULL */

static inline void policy_drop(struct policy **policy)
{
	policy_free(*policy);
}

#define AUTO_POLICY __attribute__((cleanup(policy_drop)))

/* policy_text.c */

#define POLICY_ADDRESS_SIZE 16
#define POLICY_RULE_TEXT_SIZE 160

bool policy_parse_address(const char *text, uint32_t *address);
/* "10.1.2.3" or "10.1.0.0/16" fills in the rule's network. Anything else gives false. */
bool policy_parse_network(const char *text, struct policy_rule *rule);
void policy_format_address(uint32_t address, char text[POLICY_ADDRESS_SIZE]);
const char *policy_protocol_name(uint8_t protocol);
/* Such as "pypi.org at 10.1.0.0/16 port 443 GET,HEAD /simple". It is cut to fit. */
void policy_format_rule(const struct policy_rule *rule, char text[POLICY_RULE_TEXT_SIZE]);
/* Letters, digits, '-' and '_' in labels, with no final dot; and not an address. */
bool policy_is_name(const char *name);
/* Ignores case. */
bool policy_name_matches(const char *pattern, const char *name);
/* The first placeholder in `text` and its length, or NULL. */
const char *policy_find_placeholder(const char *text, size_t *len);

/* policy_decide.c: the one evaluator. */

struct policy_question {
	const char *name; /* NULL or "": the guest gave none */
	/*
	 * Where the connection would really go: with a name, what the name resolved to. 0: not
	 * known, so ask again once it is, unless an upstream proxy does the resolving.
	 */
	uint32_t address;
	uint8_t protocol; /* one of POLICY_TCP and so on; 0 asks if `name` may be looked up */
	uint16_t port;
	const char *method, *path; /* NULL: not known yet. `path` is as sent, with any query */
};

struct policy_answer {
	bool allowed;
	/* It is allowed only as HTTP: end any TLS, and ask again for each request. */
	bool inspect;
	char rule[POLICY_RULE_TEXT_SIZE]; /* such as "team allow 2: pypi.org GET,HEAD" */
};

struct policy_answer policy_decide(const struct policy *ceiling, const struct policy *request,
				   const struct policy_question *question);

/* Whether the address is in a range that "allow all" leaves closed. */
bool policy_is_special(uint32_t address);
/* The limits in force. */
uint32_t policy_flows(const struct policy *ceiling, const struct policy *request);
uint64_t policy_bytes_per_s(const struct policy *ceiling, const struct policy *request);

/* A secret, without its value. `hosts` and `header` are its own binding, and may be empty. */
struct policy_secret {
	const char *name, *placeholder, *header;
	struct text_list hosts; /* patterns */
};

/*
 * Whether the secret may be sent to `host` in `header`, by its own binding or the ceiling's. With
 * `header` NULL: in any header. `host` may be a pattern, all of which must then be bound.
 */
bool policy_binds(const struct policy *ceiling, const struct policy_secret *secret,
		  const char *host, const char *header);
/* The pattern whose header rules apply to `host`: itself, else the longest wildcard; or NULL. */
const char *policy_header_host(const struct policy *request, const char *host);
bool policy_may_map(const struct policy *ceiling, uint16_t host_port);
/* Refuses a request whose resolvers or proxy lie outside the ceiling. */
int policy_check_request(const struct policy *ceiling, const struct policy *request,
			 struct error *err);

/* policy_compile.c: the same decisions as tables for the kernel, which sees no names. */

void policy_compile_ceiling(const struct policy *ceiling, struct policy_table *table);
void policy_compile_request(const struct policy *ceiling, const struct policy *request,
			    struct policy_table *table);
/* Where the team's `egress` may connect. `own` are the addresses that the ceiling sends it to. */
void policy_compile_host(const struct policy *ceiling, const struct policy_rule *own,
			 size_t own_count, struct policy_table *table);
