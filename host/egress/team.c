/*
 * team.c - the team's state, and the work that must be looked at again when it changes.
 */
#include "team.h"

#include <string.h>

static const struct policy empty_policy;

static struct {
	struct policy *ceiling;
	struct resolvers appliance;
	struct link guests, secrets;
	uint32_t counts[ACTIVITY_KIND_COUNT];
} team = { .guests = { &team.guests, &team.guests }, .secrets = { &team.secrets, &team.secrets } };

static void review(const struct guest *guest)
{
	LIST_EACH(activity, &guest->activities, struct activity, link)
		if (activity->ops->review)
			activity->ops->review(activity);
}

static void review_all(void)
{
	LIST_EACH(guest, &team.guests, struct guest, link)
		review(guest);
}

void team_set_ceiling(struct policy *ceiling, const struct resolvers *appliance)
{
	policy_free(team.ceiling);
	team.ceiling = ceiling;
	team.appliance = *appliance;
	review_all();
}

static void secret_free(struct secret *secret)
{
	list_remove(&secret->link);
	if (secret->encoded.len)
		explicit_bzero(secret->encoded.data, secret->encoded.len);
	buf_free(&secret->encoded);
	free(secret);
}

int team_set_secret(struct reader encoded, struct error *err)
{
	struct secret *secret = xcalloc(1, sizeof(*secret));
	struct reader fields;

	list_init(&secret->link);
	buf_add(&secret->encoded, encoded.at, encoded.left);
	fields = buf_reader(&secret->encoded);
	secret->about.name = reader_text(&fields);
	secret->about.placeholder = reader_text(&fields);
	secret->about.header = reader_text(&fields);
	secret->about.hosts = reader_list(&fields);
	secret->value = reader_text(&fields);
	if (!reader_done(&fields)) {
		secret_free(secret);
		return fail(err, ERR_INVALID, "a secret is malformed");
	}
	team_remove_secret(secret->about.name);
	list_append(&team.secrets, &secret->link);
	review_all();
	return 0;
}

void team_remove_secret(const char *name)
{
	LIST_EACH(secret, &team.secrets, struct secret, link)
		if (strcmp(secret->about.name, name) == 0)
			secret_free(secret);
}

void team_set_guest(uint32_t peer, struct policy *request)
{
	struct guest *guest = team_guest(peer);

	if (!guest) {
		guest = xcalloc(1, sizeof(*guest));
		guest->peer = peer;
		list_init(&guest->activities);
		list_append(&team.guests, &guest->link);
	}
	policy_free(guest->request);
	guest->request = request;
	review(guest);
}

void team_remove_guest(uint32_t peer)
{
	struct guest *guest = team_guest(peer);

	if (!guest)
		return;
	LIST_EACH(activity, &guest->activities, struct activity, link)
		activity->ops->end(activity);
	list_remove(&guest->link);
	policy_free(guest->request);
	free(guest);
}

void team_close(void)
{
	LIST_EACH(guest, &team.guests, struct guest, link)
		team_remove_guest(guest->peer);
	LIST_EACH(secret, &team.secrets, struct secret, link)
		secret_free(secret);
	team_set_ceiling(NULL, &(struct resolvers){ 0 });
}

const struct policy *team_ceiling(void)
{
	return team.ceiling ? team.ceiling : &empty_policy;
}

struct link *team_guests(void)
{
	return &team.guests;
}

struct guest *team_guest(uint32_t peer)
{
	LIST_EACH(guest, &team.guests, struct guest, link)
		if (guest->peer == peer)
			return guest;
	return NULL;
}

const struct secret *team_secret(const char *placeholder, size_t len)
{
	LIST_EACH(secret, &team.secrets, struct secret, link)
		if (strlen(secret->about.placeholder) == len &&
		    memcmp(secret->about.placeholder, placeholder, len) == 0)
			return secret;
	return NULL;
}

const struct policy_proxy *team_proxy(const struct guest *guest)
{
	if (team_ceiling()->proxy.kind != POLICY_PROXY_NONE)
		return &team_ceiling()->proxy;
	return guest->request->proxy.kind != POLICY_PROXY_NONE ? &guest->request->proxy : NULL;
}

/* The ceiling may have shrunk since the request was checked. */
static bool may_choose(uint32_t resolver)
{
	const struct policy_question question = { .address = resolver,
						  .protocol = POLICY_UDP,
						  .port = 53 };

	for (uint32_t i = 0; i < team_ceiling()->resolver_count; i++)
		if (team_ceiling()->resolvers[i] == resolver)
			return true;
	return team_decide(NULL, question).allowed;
}

struct resolvers team_resolvers(const struct guest *guest)
{
	const struct policy *layer =
		guest && guest->request->resolver_count ? guest->request : team_ceiling();
	struct resolvers chosen = { 0 };

	for (uint32_t i = 0; i < layer->resolver_count; i++)
		if (may_choose(layer->resolvers[i]))
			chosen.addresses[chosen.count++] = layer->resolvers[i];
	return layer->resolver_count ? chosen : team.appliance;
}

struct policy_answer team_decide(const struct guest *guest, struct policy_question question)
{
	return policy_decide(team_ceiling(), guest ? guest->request : &empty_policy, &question);
}

int activity_start(struct activity *activity, struct guest *guest, const struct activity_ops *ops,
		   struct error *err)
{
	bool is_query = ops->kind == ACTIVITY_QUERY;
	const char *things = is_query ? "lookups" : "connections";
	uint32_t guest_max =
		is_query ? GUEST_QUERIES_MAX : policy_flows(team_ceiling(), guest->request);
	uint32_t team_max = is_query ? TEAM_QUERIES_MAX : TEAM_CONNECTIONS_MAX;

	if (guest->counts[ops->kind] >= guest_max)
		return fail(err, ERR_EXHAUSTED, "the sandbox is at its limit of %u %s", guest_max,
			    things);
	if (team.counts[ops->kind] >= team_max)
		return fail(err, ERR_EXHAUSTED, "the team is at its limit of %u %s", team_max,
			    things);
	guest->counts[ops->kind]++;
	team.counts[ops->kind]++;
	activity->guest = guest;
	activity->ops = ops;
	list_append(&guest->activities, &activity->link);
	return 0;
}

void activity_stop(struct activity *activity)
{
	activity->guest->counts[activity->ops->kind]--;
	team.counts[activity->ops->kind]--;
	list_remove(&activity->link);
}
