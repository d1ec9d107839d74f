/*
 * gateway.c - all threads keep to one member of etcd until it fails them.
 * Runs in: cluster. Trusts: no reply to be well formed.
 */
#include "gateway.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/cluster_protocol.h"

/* A member with no leader then refuses at once, and ends its watches, where it would wait. */
#define REQUIRE_LEADER "Grpc-Metadata-Hasleader: true"
#define TIMEOUT_S 6
#define PATIENCE_MS 7000 /* it covers an election */
#define PAUSE_MS 200
#define IDLE_MAX 8

static struct {
	pthread_mutex_t lock;
	char *urls, *cas;
	_Atomic unsigned turn;
	unsigned place; /* of the member that is in favour, counted round and round */
	CURL *idle[IDLE_MAX];
	size_t idle_count;
} members = { .lock = PTHREAD_MUTEX_INITIALIZER };

void gateway_aim(const char *urls)
{
	pthread_mutex_lock(&members.lock);
	if (!members.urls || strcmp(members.urls, urls) != 0) {
		free(members.urls);
		members.urls = xstrdup(urls);
		members.place = 0;
		members.turn++;
	}
	pthread_mutex_unlock(&members.lock);
}

void gateway_trust(const char *cas)
{
	pthread_mutex_lock(&members.lock);
	free(members.cas);
	members.cas = xstrdup(cas);
	pthread_mutex_unlock(&members.lock);
}

unsigned gateway_turn(void)
{
	return members.turn;
}

static char *favoured_url(const char *path)
{
	const char *const first = members.urls ? members.urls : "", *url = first;
	unsigned count = 1;

	for (const char *at = first; *at; at++)
		count += *at == ',';
	for (unsigned left = members.place % count; left; left--)
		url = strchrnul(url, ',') + 1;
	return xasprintf("%.*s/v3/%s", (int)strcspn(url, ","), url, path);
}

/* Gives the turn in which it was tried. */
static int post(const char *path, const char *body, struct exchange *exchange, unsigned *turn,
		struct error *err)
{
	AUTO_FREE char *url = NULL, *cas = NULL;
	CURL *curl;
	int result;

	pthread_mutex_lock(&members.lock);
	url = favoured_url(path);
	cas = xstrdup(members.cas ? members.cas : setup.etcd.ca);
	*turn = members.turn;
	curl = members.idle_count ? members.idle[--members.idle_count] : curl_easy_init();
	pthread_mutex_unlock(&members.lock);
	exchange->method = "POST";
	exchange->url = url;
	exchange->header = REQUIRE_LEADER;
	exchange->body = reader_of(body, strlen(body));
	exchange->tls = (struct identity){ cas, setup.etcd.certificate, setup.etcd.key };
	exchange->reply_max = CLUSTER_FRAME_MAX;
	result = web_perform(curl, exchange, err);
	exchange->url = exchange->tls.ca = NULL;
	pthread_mutex_lock(&members.lock);
	if (members.idle_count < IDLE_MAX)
		members.idle[members.idle_count++] = curl;
	else
		curl_easy_cleanup(curl);
	pthread_mutex_unlock(&members.lock);
	return result;
}

static void pass_over(unsigned turn)
{
	pthread_mutex_lock(&members.lock);
	if (members.turn == turn) {
		members.turn++;
		members.place++;
	}
	pthread_mutex_unlock(&members.lock);
}

/* A stream's error is an object; any other is flat. NULL if there is none. */
static const char *complaint_of(const json_t *reply, long status)
{
	const json_t *error = json_object_get(reply, "error");
	const char *text = json_string_value(
		json_object_get(json_is_object(error) ? error : reply, "message"));

	if (status == 200 && json_is_object(reply) && !error)
		return NULL;
	return text ? text : "its reply is not that of etcd's JSON gateway";
}

enum verdict { ANSWERED, REFUSED, NOT_CARRIED_OUT, UNKNOWN };

static enum verdict try_member(const char *path, const char *body, json_t **reply,
			       struct error *err)
{
	struct exchange exchange = { .timeout_s = TIMEOUT_S };
	unsigned turn;
	const int result = post(path, body, &exchange, &turn, err);
	AUTO_JSON json_t *parsed =
		json_loadb((const char *)exchange.reply.data, exchange.reply.len, 0, NULL);
	const char *complaint = result < 0 ? NULL : complaint_of(parsed, exchange.status);
	bool was_sent = exchange.was_sent;

	buf_free(&exchange.reply);
	if (result == 0 && !complaint) {
		*reply = json_incref(parsed);
		return ANSWERED;
	}
	if (complaint && (strstr(complaint, "no leader") || strstr(complaint, "for learner"))) {
		error_set(err, ERR_UNAVAILABLE, "the members that answer have no leader");
		was_sent = false;
	} else if (complaint) {
		error_set(err, ERR_UNAVAILABLE, "%.150s", complaint);
		if (exchange.status / 100 == 4 && exchange.status != 408)
			return REFUSED;
	}
	pass_over(turn);
	return was_sent ? UNKNOWN : NOT_CARRIED_OUT;
}

json_t *gateway_call(const char *path, json_t *request, bool may_repeat, struct error *err)
{
	const uint64_t due_ms = clock_mono_ms() + PATIENCE_MS;
	AUTO_FREE char *body = json_dumps(request, JSON_COMPACT);
	json_t *reply = NULL;
	enum verdict verdict;

	json_decref(request);
	while ((verdict = try_member(path, body, &reply, err)) >= NOT_CARRIED_OUT &&
	       (may_repeat || verdict != UNKNOWN) && clock_mono_ms() < due_ms)
		usleep(PAUSE_MS * 1000);
	if (verdict == REFUSED)
		error_wrap(err, "etcd refused");
	else if (verdict == UNKNOWN && !may_repeat)
		error_wrap(err,
			   "etcd has no quorum or is out of reach, and may yet make the change");
	else if (verdict != ANSWERED)
		error_wrap(err, "etcd has no quorum or is out of reach");
	return reply;
}

int gateway_stream(const char *path, json_t *request, struct exchange *exchange, struct error *err)
{
	AUTO_FREE char *body = json_dumps(request, JSON_COMPACT);
	unsigned turn;

	json_decref(request);
	return post(path, body, exchange, &turn, err);
}

json_t *gateway_bytes(struct reader bytes)
{
	AUTO_FREE char *text = xcalloc(bytes.left / 3 + 2, 4);

	EVP_EncodeBlock((uint8_t *)text, bytes.at, (int)bytes.left);
	return json_string_nocheck(text);
}

static json_t *key_with(char joint, const char *key)
{
	AUTO_FREE char *whole = xasprintf("/redoubt/%s%c%s", setup.cluster, joint, key);

	return gateway_bytes(reader_of(whole, strlen(whole)));
}

json_t *gateway_key(const char *key)
{
	return key_with('/', key);
}

json_t *gateway_end(void)
{
	return key_with('/' + 1, "");
}

json_t *gateway_number(uint64_t number)
{
	return json_sprintf("%" PRIu64, number);
}

uint64_t gateway_read_number(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? strtoull(text, NULL, 10) : 0;
}

uint64_t gateway_read_revision(const json_t *reply)
{
	return gateway_read_number(json_object_get(reply, "header"), "revision");
}

void gateway_read_bytes(const json_t *object, const char *name, struct buf *out)
{
	const json_t *value = json_object_get(object, name);
	const char *text = json_string_value(value);
	const size_t len = json_string_length(value);
	const int decoded =
		len < 4 ? -1
			: EVP_DecodeBlock(buf_reserve(out, len), (const uint8_t *)text, (int)len);

	if (decoded >= 3)
		out->len += (size_t)decoded - (text[len - 1] == '=') - (text[len - 2] == '=');
}

const char *gateway_read_key(const json_t *pair, struct buf *scratch)
{
	AUTO_FREE char *prefix = xasprintf("/redoubt/%s/", setup.cluster);
	const char *whole;

	gateway_read_bytes(pair, "key", scratch);
	buf_u8(scratch, 0);
	whole = (const char *)scratch->data;
	if (strlen(whole) != scratch->len - 1 || strncmp(whole, prefix, strlen(prefix)) != 0 ||
	    strlen(whole) - strlen(prefix) >= CLUSTER_KEY_SIZE)
		return NULL;
	return whole + strlen(prefix);
}
