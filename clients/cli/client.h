/*
 * client.h - the server that the environment names, and JSON calls to its control plane.
 */
#pragma once

#include <jansson.h>

#include "http.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Never changes once loaded, so threads share it. */
struct server {
	struct url api, sandboxes;
	SSL_CTX *trust;
	const char *key;
	const char *login; /* the name of the saved login that it is from, or NULL */
};

/* One thread's connections. Where both URLs are the same, so is the connection. */
struct client {
	const struct server *server;
	struct http api, separate;
	struct http *sandboxes;
	const char *node; /* of a cluster, that its calls are about; or NULL */
};

/* Reads E2B_API_URL, E2B_API_KEY, E2B_SANDBOX_URL and SSL_CERT_FILE. */
int server_load(struct server *server, struct error *err);

void client_open(struct client *client, const struct server *server);
void client_close(struct client *client);

/* Starts a request that carries the key. */
void client_begin(struct client *client, const char *method, const char *target);
void client_begin_slow(struct client *client, const char *method, const char *target);
/* `request` and `reply` may be NULL. A refusal becomes an error with the server's message. */
int client_call(struct client *client, const char *method, const char *target,
		const json_t *request, json_t **reply, struct error *err);
/* As client_call(), for a request that saves or restores a guest, and may take minutes. */
int client_call_slow(struct client *client, const char *method, const char *target,
		     const json_t *request, json_t **reply, struct error *err);
/* GETs every page of a list. Gives one array, or NULL. */
json_t *client_list(struct client *client, const char *target, struct error *err);

/* The steps of a call, for requests that were begun by other means. */
int client_send_json(struct http *http, const json_t *request, struct error *err);
/* Gives 1 if the server stopped listening, as http_send_chunk() does. */
int client_send_file(struct http *http, int fd, struct error *err);
int client_await_success(struct http *http, struct error *err);
int client_read_json(struct http *http, json_t **reply, struct error *err);
/* Each is the whole rest of a call, with a body that streams from or to `fd`. */
int client_upload(struct http *http, int fd, json_t **reply, struct error *err);
int client_download(struct http *http, int fd, struct error *err);

/* What an HTTP status stands for. */
enum error_kind client_error_kind(int status);

/* Gives "" unless the object has such a string. */
const char *member_text(const json_t *object, const char *key);
/* A JSON string of a path or the like. If it is not UTF-8, it is escaped as for a terminal. */
json_t *member_of_bytes(const char *bytes);
/* Leaves the object alone if `text` is NULL. JSON cannot carry text that is not UTF-8. */
int member_set_text(json_t *object, const char *key, const char *text, struct error *err);
