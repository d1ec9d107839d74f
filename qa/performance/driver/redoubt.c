/*
 * redoubt.c - Redoubt as a subject: the SDK's requests, on one open TLS connection.
 * Runs in: bench-driver.
 */
#include "redoubt.h"

#include "cli/process.h"
#include "lib/clock.h"
#include "meter.h"
#include "subject.h"

#define SANDBOX_TIMEOUT_S 3600
#define COMMAND_TIMEOUT_S 60 /* the SDK's default */

static struct server server;
static struct client client;
static struct process_spec command = { .timeout_s = COMMAND_TIMEOUT_S };
static struct sandbox sandboxes[SANDBOXES_MAX];

struct client *redoubt_client(void)
{
	return &client;
}

struct sandbox *redoubt_sandbox(size_t number)
{
	return &sandboxes[number];
}

static int redoubt_open(const json_t *job, struct error *err)
{
	if (server_load(&server, err) < 0)
		return -1;
	client_open(&client, &server);
	command.argv = subject_words(json_object_get(job, "command"));
	return client_call(&client, "PUT", "/redoubt/v1/policy", json_object_get(job, "policy"),
			   NULL, err);
}

static int redoubt_exec(size_t number, struct error *err)
{
	AUTO_BUF struct buf output = { 0 };
	struct process process;
	int status;

	if (process_start(&client, &sandboxes[number], &command, &process, err) < 0)
		return -1;
	status = process_collect(&process, &output, err);
	if (status < 0 || subject_expect(&output, "ok\n", err) < 0)
		return -1;
	return status ? fail(err, ERR_INVALID, "the command's status was %d", status) : 0;
}

static int redoubt_start(size_t number, json_t *sample, struct error *err)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	AUTO_JSON json_t *request =
		json_pack("{sssi}", "templateID", "base", "timeout", SANDBOX_TIMEOUT_S);

	if (sandbox_create(&client, request, &sandboxes[number], err) < 0)
		return -1;
	json_object_set_new(sample, "create_ms", json_real(meter_ms_since(began_ns)));
	return redoubt_exec(number, err);
}

static int redoubt_stop(size_t number, struct error *err)
{
	return sandbox_kill(&client, sandboxes[number].id, err);
}

static int redoubt_is_ready(struct error *err)
{
	AUTO_JSON json_t *status = NULL;
	int ready, pooled, pool_size;

	if (client_call(&client, "GET", "/redoubt/v1/status", NULL, &status, err) < 0)
		return -1;
	if (json_unpack(status, "{sbsisi}", "ready", &ready, "pooled", &pooled, "poolSize",
			&pool_size) < 0)
		return fail(err, ERR_INVALID, "the status does not describe the pool");
	return ready && pooled >= pool_size;
}

const struct subject subject_redoubt = {
	.open = redoubt_open,
	.start = redoubt_start,
	.exec = redoubt_exec,
	.stop = redoubt_stop,
	.is_ready = redoubt_is_ready,
};
