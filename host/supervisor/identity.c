/*
 * identity.c - keeping the API's certificate current.
 * Runs in: supervisor. An operator's certificate is only stored and handed on: api checks it.
 */
#include "identity.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

#include "job.h"
#include "lib/file.h"
#include "lib/leg.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "pki.h"

#define RENEW_MS (7UL * 24 * 60 * 60 * 1000)
#define ADDRESSES_MAX 64

static const struct settings *settings;
static void (*changed)(void);
static char node_id[9];
static struct credential ca, issued, override;
static char *addresses; /* those in `issued`, with a space after each */
static char *urls;
static char fingerprint[FINGERPRINT_SIZE];
static struct watch address_changes, clock_changes;
static struct timer renewal;

static struct {
	struct job job;
	bool running, again, forced;
	char *addresses;
	struct credential issued; /* empty if there was no need */
} refresh;

static const void *address_of(const struct sockaddr *address)
{
	const struct in_addr *v4 = &((const struct sockaddr_in *)(const void *)address)->sin_addr;
	const struct in6_addr *v6 =
		&((const struct sockaddr_in6 *)(const void *)address)->sin6_addr;

	if (address->sa_family == AF_INET)
		return ntohl(v4->s_addr) >> 24 == IN_LOOPBACKNET ? NULL : v4;
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_LINKLOCAL(v6) ? NULL : v6;
	return NULL;
}

static char *list_addresses(void)
{
	AUTO_BUF struct buf list = { 0 };
	AUTO_BUF struct buf egress = { 0 };
	struct ifaddrs *all = NULL;
	struct error absent;
	char text[INET6_ADDRSTRLEN];
	int count = 0;

	file_read(AT_FDCWD, EGRESS_DEVICE_FILE, IFNAMSIZ, &egress, &absent);
	getifaddrs(&all);
	for (const struct ifaddrs *one = all; one && count < ADDRESSES_MAX; one = one->ifa_next) {
		const void *address = one->ifa_addr ? address_of(one->ifa_addr) : NULL;

		if (egress.len && strcmp(one->ifa_name, (const char *)egress.data) == 0)
			continue;
		if (address && inet_ntop(one->ifa_addr->sa_family, address, text, sizeof(text))) {
			buf_printf(&list, "%s ", text);
			count++;
		}
	}
	freeifaddrs(all);
	buf_u8(&list, 0);
	return xstrdup((const char *)list.data);
}

static int issue(UNUSED struct job *job, struct error *err)
{
	AUTO_BUF struct buf names = { 0 };

	refresh.addresses = list_addresses();
	if (!refresh.forced && strcmp(refresh.addresses, addresses) == 0)
		return 0;
	buf_printf(&names, "localhost 127.0.0.1 ::1 %s", refresh.addresses);
	if (*settings->domain)
		buf_printf(&names, "%s *.%s ", settings->domain, settings->domain);
	for (const char *at = settings->names; *at; at++)
		buf_u8(&names, strchr(SETTINGS_NAME_SEPARATORS, *at) ? ' ' : (uint8_t)*at);
	buf_u8(&names, 0);
	return pki_issue(&ca, (const char *)names.data, &refresh.issued, err);
}

static void announce(const char *list)
{
	AUTO_BUF struct buf all = { 0 };

	for (const char *at = list; *at; at = strchr(at, ' ') + 1) {
		const int len = (int)strcspn(at, " ");
		const bool v6 = memchr(at, ':', (size_t)len);
		AUTO_FREE char *port = xasprintf(":%u", settings->https_port);
		AUTO_FREE char *url =
			xasprintf("https://%s%.*s%s%s", v6 ? "[" : "", len, at, v6 ? "]" : "",
				  settings->https_port == 443 ? "" : port);

		printf("The API is at %s\n", url);
		buf_printf(&all, "%s%s", all.len ? " " : "", url);
	}
	fflush(stdout);
	free(urls);
	urls = xmemdup(all.data, all.len);
}

const char *identity_urls(void)
{
	return urls;
}

const char *identity_fingerprint(void)
{
	return fingerprint;
}

static void start_refresh(bool forced);

static void on_renewal(UNUSED struct timer *timer)
{
	start_refresh(true);
}

static void on_issued(UNUSED struct job *job, const struct error *failure)
{
	AUTO_FREE char *found = refresh.addresses;

	refresh.running = false;
	if (failure)
		log_line("%s", failure->text);
	if (refresh.issued.key) {
		if (strcmp(found, addresses) != 0)
			announce(found);
		free(addresses);
		addresses = xstrdup(found);
		credential_free(&issued);
		issued = refresh.issued;
		refresh.issued = (struct credential){ 0 };
		changed();
	}
	if (refresh.forced)
		timer_start(&renewal, RENEW_MS, on_renewal);
	if (refresh.again)
		start_refresh(true);
}

static void start_refresh(bool forced)
{
	refresh.again = refresh.running;
	if (refresh.running)
		return;
	refresh.running = true;
	refresh.forced = forced;
	job_start(&refresh.job, issue, on_issued);
}

static void on_address_change(struct watch *watch, UNUSED uint32_t events)
{
	while (recv(watch->fd, NULL, 0, MSG_TRUNC) >= 0) /* that one came is all that matters */
		;
	start_refresh(false);
}

static int watch_addresses(struct error *err)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&groups, sizeof(groups)) < 0)
		return fail_errno(err, "watch the network's addresses");
	return watch_start(&address_changes, take_fd(&fd), EPOLLIN, on_address_change, err);
}

/* The timer never fires: setting the clock cancels it. */
static int arm_clock(int fd)
{
	const struct itimerspec never = { .it_value.tv_sec = INT32_MAX * 4L };

	return timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

static void on_clock_change(struct watch *watch, UNUSED uint32_t events)
{
	uint64_t ignored;

	if (read(watch->fd, &ignored, sizeof(ignored)) < 0 && errno == ECANCELED)
		start_refresh(true);
	arm_clock(watch->fd);
}

static int watch_clock(struct error *err)
{
	AUTO_FD int fd = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);

	if (fd < 0 || arm_clock(fd) < 0)
		return fail_errno(err, "watch the clock");
	return watch_start(&clock_changes, take_fd(&fd), EPOLLIN, on_clock_change, err);
}

static char *load_value(struct db *db, const char *name)
{
	bool found = db_run(db, "SELECT value FROM appliance WHERE name = ?", "t", name);

	return xstrdup(found ? db_text(db, 0) : "");
}

static int load(struct error *err)
{
	struct db db = db_begin(err);
	AUTO_FREE char *id = load_value(&db, "node_id");

	TEXT_COPY(node_id, id);
	ca.certificate = load_value(&db, "ca_certificate");
	ca.key = load_value(&db, "ca_key");
	override.certificate = load_value(&db, "api_certificate");
	override.key = load_value(&db, "api_key");
	return db_commit(&db);
}

int identity_setup(const struct settings *given, void (*on_change)(void), struct error *err)
{
	settings = given;
	changed = on_change;
	addresses = xstrdup("");
	urls = xstrdup("");
	refresh.forced = true;
	if (load(err) < 0 || pki_fingerprint(ca.certificate, fingerprint, err) < 0 ||
	    watch_addresses(err) < 0 || watch_clock(err) < 0 || issue(NULL, err) < 0)
		return -1;
	printf("The CA is at /ca.pem. Its SHA-256 fingerprint is %s\n", fingerprint);
	fflush(stdout);
	on_issued(NULL, NULL);
	return 0;
}

void identity_describe(struct control_reply *reply, struct buf *tail)
{
	const struct credential *shown = *override.key ? &override : &issued;

	reply->kind = CONTROL_IDENTITY;
	TEXT_COPY(reply->identity.domain, settings->domain);
	TEXT_COPY(reply->identity.node_id, node_id);
	buf_text(tail, shown->certificate);
	buf_text(tail, shown->key);
	buf_text(tail, ca.certificate);
}

void identity_store_override(struct db *db, const char *chain, const char *key)
{
	db_run(db, "REPLACE INTO appliance VALUES ('api_certificate', ?), ('api_key', ?)", "tt",
	       chain, key);
}

void identity_use_override(const char *chain, const char *key)
{
	credential_free(&override);
	override = (struct credential){ xstrdup(chain), xstrdup(key) };
	changed();
}
