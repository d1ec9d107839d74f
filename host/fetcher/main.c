/*
 * main.c - fetcher, which downloads one image, looks up one name, feeds one syslog server, or puts
 * one question to a sign-in provider. See fetcher_protocol.h.
 * Runs in: a jail. Trusts: the supervisor, and no server.
 */
#include <jansson.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>

#include "forward.h"
#include "lib/fetcher_protocol.h"
#include "lib/file.h"
#include "lib/log.h"
#include "link.h"
#include "lookup.h"
#include "oidc.h"
#include "pull.h"

static int seed_json(struct error *err)
{
	uint32_t seed;

	if (getrandom(&seed, sizeof(seed), 0) != sizeof(seed))
		return fail_errno(err, "get random bytes");
	json_object_seed(seed | 1); /* 0 would make it open /dev/urandom */
	return 0;
}

static int pull_as_ordered(struct error *err)
{
	struct registry_source sources[REGISTRY_SOURCES_MAX];
	AUTO_BUF struct buf order = { 0 };
	struct reference reference;
	struct reader r;
	uint32_t count;

	if (seed_json(err) < 0 || fd_read_all(FETCHER_FD_ORDER, FETCHER_ORDER_MAX, &order, err) < 0)
		return -1;
	r = buf_reader(&order);
	if (reference_parse(reader_text(&r), &reference, err) < 0)
		return -1;
	count = reader_u32(&r);
	for (uint32_t i = 0; i < MIN(count, REGISTRY_SOURCES_MAX); i++) {
		sources[i].entry = registry_entry_read(&r);
		sources[i].prefix = reader_text(&r);
	}
	if (!count || count > REGISTRY_SOURCES_MAX || !reader_done(&r))
		return fail(err, ERR_INTERNAL, "the fetcher's order is malformed");
	return pull_run(&reference, sources, count, err);
}

static int forward_as_ordered(void)
{
	AUTO_BUF struct buf order = { 0 };
	struct syslog_entry entry;
	struct error err;

	if (fd_read_all(FETCHER_FD_ORDER, FETCHER_ORDER_MAX, &order, &err) < 0 ||
	    syslog_entry_read(buf_reader(&order), &entry, &err) < 0)
		return EXIT_FAILURE;
	forward_run(&entry);
	return EXIT_SUCCESS;
}

static int ask_as_ordered(bool redeems, struct buf *answer, struct error *err)
{
	AUTO_BUF struct buf order = { 0 };
	struct provider_endpoints endpoints;
	struct provider_entry entry;
	struct oidc_attempt attempt;
	struct reader r;

	if (seed_json(err) < 0 || fd_read_all(FETCHER_FD_ORDER, FETCHER_ORDER_MAX, &order, err) < 0)
		return -1;
	r = buf_reader(&order);
	if (provider_entry_read(&r, &entry, err) < 0)
		return -1;
	if (!redeems)
		return oidc_discover(&entry, answer, err);
	if (provider_entry_read_endpoints(&r, &endpoints, err) < 0)
		return -1;
	attempt.code = reader_text(&r);
	attempt.verifier = reader_text(&r);
	attempt.nonce = reader_text(&r);
	attempt.redirect = reader_text(&r);
	if (!reader_done(&r))
		return fail(err, ERR_INTERNAL, "the fetcher's order is malformed");
	return oidc_redeem(&entry, &endpoints, &attempt, answer, err);
}

static int ask_provider(bool redeems)
{
	AUTO_BUF struct buf answer = { 0 };
	struct error err;

	if (ask_as_ordered(redeems, &answer, &err) < 0)
		link_finish(&err);
	else
		link_answer(&answer);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct fetcher_addresses found = { 0 };
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	if (argc == 2 && strcmp(argv[1], "pull") == 0) {
		link_finish(pull_as_ordered(&err) < 0 ? &err : NULL);
		return 0;
	}
	if (argc == 2 && strcmp(argv[1], "syslog") == 0)
		return forward_as_ordered();
	if (argc == 2 && (strcmp(argv[1], "discover") == 0 || strcmp(argv[1], "redeem") == 0))
		return ask_provider(strcmp(argv[1], "redeem") == 0);
	if (argc != 3 || strcmp(argv[1], "resolve") != 0)
		log_fatal("only the supervisor starts this program");
	lookup_run(argv[2], FETCHER_FD_RESOLVERS, LOOKUP_ROUND_MS, &found);
	return fd_write(FETCHER_FD_LINK, &found, sizeof(found)) < 0;
}
