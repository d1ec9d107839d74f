/*
 * forward.c - the command port-forward: a thread and a tunnel for each local connection.
 * Runs in: redoubt. Whoever can reach a listener can reach the guest's port, so the default is
 * loopback.
 */
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/socket.h>

#include "command.h"
#include "relay.h"
#include "sandbox.h"
#include "text.h"

#define TUNNELS_MAX 256 /* more connections wait in the listener's backlog */
#define CHECK_INTERVAL_MS 5000

static const struct flag opt_listen = { 0, "listen", "ADDRESS",
					"the local address (default: 127.0.0.1)" };

struct tunnel {
	const struct server *server;
	struct sandbox sandbox;
	uint16_t port;
	struct connection local;
};

static sem_t free_tunnels;

static int carry(struct client *client, struct tunnel *tunnel, struct error *err)
{
	AUTO_FREE char *target =
		xasprintf(OWN_ROUTES "/sandboxes/%s/ports/%u", tunnel->sandbox.id, tunnel->port);
	struct http *http = &client->api;

	client_begin(client, "GET", target);
	http_header(http, "Connection", "Upgrade");
	http_header(http, "Upgrade", "tcp");
	if (http_send(http, NULL, 0, err) < 0 || client_await_success(http, err) < 0)
		return -1;
	if (http->status != HTTP_STATUS_SWITCHING_PROTOCOLS)
		return fail(err, ERR_INVALID, "the server did not open a tunnel");
	return relay_run(&tunnel->local, &http->conn, &http->body, err);
}

static void tunnel_free(struct tunnel *tunnel, const struct error *failure)
{
	/* A reset tells the local program that the stream broke, where a close would not. */
	static const struct linger reset = { .l_onoff = 1 };

	if (failure) {
		text_report("port %u: %s", tunnel->port, failure->text);
		setsockopt(tunnel->local.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	}
	connection_close(&tunnel->local);
	free(tunnel);
	sem_post(&free_tunnels);
}

static void *serve(void *argument)
{
	struct tunnel *tunnel = argument;
	struct client client;
	struct error err;
	int result;

	client_open(&client, tunnel->server);
	result = carry(&client, tunnel, &err);
	client_close(&client);
	tunnel_free(tunnel, result < 0 ? &err : NULL);
	return NULL;
}

static int accept_tunnel(int listener, const struct tunnel *model, struct error *err)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct tunnel *tunnel;
	pthread_t thread;

	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED ? 0 : fail_errno(err, "accept");
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	sem_wait(&free_tunnels);
	tunnel = xmemdup(model, sizeof(*model));
	tunnel->local.fd = fd;
	errno = pthread_create(&thread, NULL, serve, tunnel);
	if (errno == 0)
		return pthread_detach(thread);
	error_set_errno(err, "start a thread");
	tunnel_free(tunnel, err);
	return 0;
}

static int listen_at(const char *host, uint64_t port, struct error *err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
					.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	AUTO_FREE char *service = xasprintf("%u", (unsigned)port);
	struct addrinfo *address;
	AUTO_FD int fd = -1;

	if (getaddrinfo(host, service, &hints, &address) != 0)
		return fail(err, ERR_INVALID, "--listen: \"%.60s\" is not an IP address", host);
	fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
		error_set_errno(err, "listen on %s port %s", host, service);
		drop_fd(&fd);
	}
	freeaddrinfo(address);
	return take_fd(&fd);
}

/* Gives a listener for [LOCAL:]PORT. A LOCAL of 0 is any free port. */
static int open_forward(const char *host, const char *word, uint16_t *port, struct error *err)
{
	AUTO_FREE char *first = xmemdup(word, strcspn(word, ":"));
	const char *colon = strchr(word, ':');
	uint64_t local, remote;

	if (text_number(first, 0, UINT16_MAX, &local, err) < 0 ||
	    text_number(colon ? colon + 1 : word, 1, UINT16_MAX, &remote, err) < 0)
		return fail_wrap(err, "port");
	*port = (uint16_t)remote;
	return listen_at(host, local, err);
}

static int announce(int listener, const char *host, uint16_t port, bool as_json, struct error *err)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);
	char service[8];

	if (getsockname(listener, (struct sockaddr *)&address, &len) < 0 ||
	    getnameinfo((struct sockaddr *)&address, len, NULL, 0, service, sizeof(service),
			NI_NUMERICSERV) != 0)
		return fail_errno(err, "find the local port");
	if (as_json) /* the host is an IP address, which needs no escapes */
		printf("{\"address\": \"%s\", \"localPort\": %s, \"port\": %u}\n", host, service,
		       port);
	else
		printf(strchr(host, ':') ? "[%s]:%s -> %u\n" : "%s:%s -> %u\n", host, service,
		       port);
	return fflush(stdout) == 0 ? 0 : fail_errno(err, "write to standard output");
}

/* The listeners last as long as the program. It ends when the sandbox does. */
static int command_port_forward(struct client *client, const struct arguments *args,
				struct error *err)
{
	const char *host =
		arguments_get(args, &opt_listen) ? arguments_get(args, &opt_listen) : "127.0.0.1";
	size_t count = (size_t)args->count - 1;
	AUTO_FREE struct pollfd *listeners = xcalloc(count, sizeof(*listeners));
	AUTO_FREE struct tunnel *models = xcalloc(count, sizeof(*models));
	struct sandbox sandbox;

	if (sandbox_open(client, args->words[0], &sandbox, err) < 0)
		return -1;
	sem_init(&free_tunnels, 0, TUNNELS_MAX);
	for (size_t i = 0; i < count; i++) {
		models[i] = (struct tunnel){ .server = client->server, .sandbox = sandbox };
		listeners[i].events = POLLIN;
		listeners[i].fd = open_forward(host, args->words[i + 1], &models[i].port, err);
		if (listeners[i].fd < 0 || announce(listeners[i].fd, host, models[i].port,
						    arguments_get(args, &opt_json), err) < 0)
			return -1;
	}
	for (;;) {
		if (poll(listeners, count, CHECK_INTERVAL_MS) == 0 &&
		    sandbox_open(client, args->words[0], &sandbox, err) < 0 &&
		    err->kind == ERR_NOT_FOUND)
			return -1;
		for (size_t i = 0; i < count; i++)
			if (listeners[i].revents &&
			    accept_tunnel(listeners[i].fd, &models[i], err) < 0)
				return -1;
	}
}

const struct command forward_commands[] = {
	{ "port-forward",
	  "ID [LOCAL:]PORT...",
	  "carry local TCP connections to a sandbox's ports",
	  command_port_forward,
	  { 2, 65, FLAGS(&opt_listen), false },
	  "redoubt port-forward $id 8000 15432:5432",
	  0 },
	{ NULL },
};
