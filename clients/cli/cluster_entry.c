/*
 * cluster_entry.c - the commands cluster init, set, token, join and abandon.
 * Runs in: redoubt. No secret is ever an argument, which other users could read.
 *
 * A token holds the cluster's URL, the CA that vouches for it, and a secret that works once. This
 * program exchanges that for the charter and hands that to the new node, so neither dials the
 * other's API.
 */
#include <string.h>

#include "cluster.h"
#include "lib/clock.h"
#include "maintenance.h"
#include "pem.h"
#include "progress.h"
#include "prompt.h"
#include "secret.h"
#include "table.h"
#include "text.h"

#define TOKEN_PREFIX "redoubt-join-1."
#define READY_MINUTES 10
#define QUIET_MS 10000 /* a node restarts as it joins, which needs no telling */

static const struct flag opt_s3 = { 0, "s3", "URL", "the S3 server, as https://HOST[:PORT]" };
static const struct flag opt_bucket = { 0, "bucket", "NAME", "a bucket that exists" };
static const struct flag opt_region = { 0, "region", "NAME", "its region (default: us-east-1)" };
static const struct flag opt_key_id = { 0, "access-key-id", "ID",
					"its secret is read from standard input" };
static const struct flag opt_s3_ca = { 0, "s3-ca", "FILE", "trust these CAs for S3" };
static const struct flag opt_etcd = { 0, "etcd", "URL,...",
				      "the site's etcd, in place of the nodes' own" };
static const struct flag opt_etcd_ca = { 0, "etcd-ca", "FILE", "its CA" };
static const struct flag opt_etcd_cert = { 0, "etcd-cert", "FILE",
					   "a client's certificate for it" };
static const struct flag opt_etcd_key = { 0, "etcd-key", "FILE", "that certificate's key" };
static const struct flag opt_address = { 0, "address", "IPV4",
					 "by which other nodes reach it, if it has several" };
static const struct flag opt_lost = { 0, "lost-after", "DURATION",
				      "give up a node that is silent so long (default: 30s)" };
static const struct flag opt_stale = { 0, "stale-after", "DURATION",
				       "trust keys so long without etcd (default: 5m)" };
static const struct flag opt_sweep = { 0, "sweep-every", "DURATION",
				       "delete unused objects from S3 (default: 1h)" };
static const struct flag opt_skip = { 0, "force", NULL, "go on without what S3 does not give" };

static int add_period(json_t *request, const char *member, const struct arguments *args,
		      const struct flag *option, struct error *err)
{
	uint64_t seconds = 0;

	if (arguments_duration(args, option, &seconds, err) < 0)
		return -1;
	if (seconds)
		json_object_set_new(request, member, json_integer((json_int_t)seconds));
	return 0;
}

static int add_settings(json_t *request, const struct arguments *args, struct error *err)
{
	json_t *s3 = json_object(), *etcd = json_object();

	json_object_set_new(request, "s3", s3);
	json_object_set_new(request, "etcd", etcd);
	if (arguments_get(args, &opt_etcd))
		json_object_set(etcd, "urls", arguments_list(args, &opt_etcd));
	if (member_set_text(s3, "url", arguments_get(args, &opt_s3), err) < 0 ||
	    member_set_text(s3, "bucket", arguments_get(args, &opt_bucket), err) < 0 ||
	    member_set_text(s3, "region", arguments_get(args, &opt_region), err) < 0 ||
	    member_set_text(s3, "accessKeyID", arguments_get(args, &opt_key_id), err) < 0 ||
	    pem_add(s3, "ca", arguments_get(args, &opt_s3_ca), err) < 0 ||
	    pem_add(etcd, "ca", arguments_get(args, &opt_etcd_ca), err) < 0 ||
	    pem_add(etcd, "certificate", arguments_get(args, &opt_etcd_cert), err) < 0 ||
	    pem_add(etcd, "key", arguments_get(args, &opt_etcd_key), err) < 0 ||
	    add_period(request, "lostSeconds", args, &opt_lost, err) < 0 ||
	    add_period(request, "staleSeconds", args, &opt_stale, err) < 0 ||
	    add_period(request, "sweepSeconds", args, &opt_sweep, err) < 0)
		return -1;
	return arguments_get(args, &opt_key_id) ? secret_read(s3, "secretAccessKey", err) : 0;
}

static int add_own(json_t *request, const struct arguments *args, struct error *err)
{
	json_t *labels = cluster_labels(arguments_list(args, &opt_label), err);

	json_object_set_new(request, "labels", labels);
	return labels ? member_set_text(request, "address", arguments_get(args, &opt_address), err)
		      : -1;
}

/* With `route`, which must then tell of a cluster; or else /health alone, with no key. */
static int check_ready(struct client *client, const char *route, struct error *err)
{
	AUTO_JSON json_t *reply = NULL;

	http_close(&client->api);
	if (route && client_call(client, "GET", route, NULL, &reply, err) < 0)
		return -1;
	if (route && !json_array_size(json_object_get(reply, "nodes")))
		return fail(err, ERR_UNAVAILABLE, "%s",
			    member_text(json_object_get(reply, "cluster"), "problem"));
	http_begin(&client->api, "GET", "/health");
	return http_send(&client->api, NULL, 0, err) < 0
		       ? -1
		       : client_read_json(&client->api, NULL, err);
}

static int await_ready(struct client *client, const struct arguments *args, const char *route,
		       struct error *err)
{
	const uint64_t began_ms = clock_mono_ms();
	AUTO_PROGRESS bool shown = progress_offer("joining", 0, PROGRESS_ITEMS);
	struct error told = { 0 };

	while (!arguments_get(args, &opt_no_wait) && check_ready(client, route, err) < 0) {
		if (clock_mono_ms() - began_ms > QUIET_MS && strcmp(err->text, told.text) != 0) {
			text_report("it is in the cluster, and not ready yet: %s", err->text);
			told = *err;
		}
		if (clock_mono_ms() - began_ms > READY_MINUTES * 60000UL)
			return fail_wrap(err, "the node is not ready after %d minutes",
					 READY_MINUTES);
		usleep(CLUSTER_POLL_MS * 1000);
	}
	return 0;
}

static int command_init(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = json_object();

	if (!arguments_get(args, &opt_s3) || !arguments_get(args, &opt_bucket) ||
	    !arguments_get(args, &opt_key_id))
		return fail(err, ERR_INVALID, "a cluster needs --s3, --bucket and --access-key-id");
	if (add_own(request, args, err) < 0 || add_settings(request, args, err) < 0 ||
	    client_call_slow(client, "POST", CLUSTER_ROUTE, request, NULL, err) < 0)
		return -1;
	return await_ready(client, args, CLUSTER_ROUTE, err);
}

static int command_set(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = json_object();

	if (add_settings(request, args, err) < 0)
		return -1;
	if (json_object_size(request) == 2 && !json_object_size(json_object_get(request, "s3")) &&
	    !json_object_size(json_object_get(request, "etcd")))
		return fail(err, ERR_INVALID, "give an option to change");
	return client_call_slow(client, "PATCH", CLUSTER_ROUTE, request, NULL, err);
}

static int add_anchor(struct client *client, struct buf *out, struct error *err)
{
	STACK_OF(X509) *chain =
		client->api.conn.ssl ? SSL_get0_verified_chain(client->api.conn.ssl) : NULL;
	unsigned char *der = NULL;
	const int len = chain ? i2d_X509(sk_X509_value(chain, sk_X509_num(chain) - 1), &der) : 0;

	if (len <= 0)
		return fail(err, ERR_INVALID,
			    "a token needs TLS; use the appliance's https:// URL");
	buf_add(out, der, (size_t)len);
	OPENSSL_free(der);
	return 0;
}

static int command_token(struct client *client, const struct arguments *args, struct error *err)
{
	const struct url *url = &client->server->api;
	AUTO_JSON json_t *nothing = json_object(), *reply = NULL;
	AUTO_BUF struct buf anchor = { 0 }, content = { 0 };
	AUTO_FREE char *whole_url = xasprintf("https://%s%s", url->authority, url->prefix);
	AUTO_FREE char *encoded = NULL, *token = NULL;

	if (http_connect(&client->api, err) < 0 || add_anchor(client, &anchor, err) < 0 ||
	    client_call(client, "POST", CLUSTER_ROUTE "/tokens", nothing, &reply, err) < 0)
		return -1;
	buf_text(&content, whole_url);
	buf_text(&content, member_text(reply, "secret"));
	buf_add(&content, anchor.data, anchor.len);
	encoded = text_to_base64(content.data, content.len);
	token = xasprintf(TOKEN_PREFIX "%s", encoded);
	return table_show_text(args, "token", token);
}

static int open_token(struct server *cluster, json_t *request, struct error *err)
{
	AUTO_JSON json_t *typed = json_object();
	AUTO_BUF struct buf content = { 0 };
	const char *token, *url;
	struct reader r;
	X509 *anchor;

	if (secret_read(typed, "token", err) < 0)
		return -1;
	token = member_text(typed, "token");
	if (strncmp(token, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0)
		text_from_base64(token + strlen(TOKEN_PREFIX), &content, err);
	r = buf_reader(&content);
	url = reader_text(&r);
	json_object_set_new(request, "secret", json_string(reader_text(&r)));
	anchor = r.bad ? NULL : d2i_X509(NULL, &r.at, (long)r.left);
	if (anchor && url_parse(url, &cluster->api, err) == 0 && cluster->api.tls)
		cluster->trust = connection_trust_nobody(err);
	if (cluster->trust)
		X509_STORE_add_cert(SSL_CTX_get_cert_store(cluster->trust), anchor);
	X509_free(anchor);
	cluster->sandboxes = cluster->api;
	return cluster->trust ? 0
			      : fail(err, ERR_INVALID,
				     "that is not a whole token; redoubt cluster token makes one");
}

static int redeem(const struct server *cluster, const json_t *secret, json_t *request,
		  struct error *err)
{
	AUTO_JSON json_t *reply = NULL;
	struct http http;
	int result;

	http_open(&http, &cluster->api, cluster->trust);
	http_begin(&http, "POST", CLUSTER_ROUTE "/redeem");
	result = client_send_json(&http, secret, err) < 0 ? -1
							  : client_read_json(&http, &reply, err);
	http_close(&http);
	json_object_set(request, "charter", json_object_get(reply, "charter"));
	return result < 0 ? fail_wrap(err, "the cluster at %.100s", cluster->api.authority) : 0;
}

static int command_join(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = json_object(), *secret = json_object(), *before = NULL;
	static struct server cluster;

	if (add_own(request, args, err) < 0 || open_token(&cluster, secret, err) < 0 ||
	    client_call(client, "GET", CLUSTER_ROUTE, NULL, &before, err) < 0)
		return -1;
	if (json_is_object(json_object_get(before, "cluster")))
		return fail(
			err, ERR_CONFLICT,
			"this appliance is already in a cluster; choose the new one with --appliance");
	if (redeem(&cluster, secret, request, err) < 0)
		return -1;
	if (client_call_slow(client, "POST", CLUSTER_ROUTE "/join", request, NULL, err) < 0)
		return fail_wrap(err, "the token is used up");
	text_report("node %s now has the cluster's CA and takes its keys; use the cluster's login",
		    member_text(before, "node"));
	http_close(&client->api);
	client->api.trust = cluster.trust;
	return await_ready(client, args, NULL, err);
}

static int command_abandon(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = NULL;
	struct recovery_key key;

	if (prompt_consent(
		    args,
		    "Is the cluster lost for good? This node will carry on alone, with its own "
		    "copy of every paused sandbox.",
		    err) < 0 ||
	    maintenance_read_key(arguments_get(args, &opt_recovery_key), "recovery key", &key,
				 err) < 0)
		return -1;
	request = json_pack("{ss sb}", "recoveryKey", key.digits, "force",
			    arguments_get(args, &opt_skip) != NULL);
	return client_call_slow(client, "POST", CLUSTER_ROUTE "/abandon", request, NULL, err);
}

#define SETTINGS                                                                                \
	&opt_s3, &opt_region, &opt_key_id, &opt_s3_ca, &opt_etcd, &opt_etcd_ca, &opt_etcd_cert, \
		&opt_etcd_key, &opt_stale, &opt_sweep

const struct command cluster_entry_commands[] = {
	{ "cluster init",
	  "",
	  "make the appliance the first node of a cluster",
	  command_init,
	  { 0, 0, FLAGS(&opt_bucket, SETTINGS, &opt_lost, &opt_address, &opt_label, &opt_no_wait),
	    false },
	  "redoubt cluster init --s3 https://s3.example.com --bucket redoubt \\\n"
	  "    --access-key-id AKIAEXAMPLE <secret.txt",
	  COMMAND_SILENT },
	{ "cluster token",
	  "",
	  "print a token with which one appliance can join, within an hour",
	  command_token,
	  { 0, 0, NULL, false },
	  "redoubt cluster token >token.txt",
	  0 },
	{ "cluster join",
	  "",
	  "make the appliance a node, by a token on standard input",
	  command_join,
	  { 0, 0, FLAGS(&opt_address, &opt_label, &opt_no_wait), false },
	  "redoubt cluster join --appliance second <token.txt",
	  COMMAND_SILENT },
	{ "cluster set",
	  "",
	  "change the cluster's credentials or periods, once they are proved",
	  command_set,
	  { 0, 0, FLAGS(SETTINGS), false },
	  "redoubt cluster set --access-key-id AKIAEXAMPLE <secret.txt",
	  COMMAND_SILENT },
	{ "cluster abandon",
	  "",
	  "have a node carry on alone, when etcd is lost for good",
	  command_abandon,
	  { 0, 0, FLAGS(&opt_recovery_key, &opt_skip, &opt_yes), false },
	  "redoubt cluster abandon",
	  COMMAND_SILENT },
	{ NULL },
};
