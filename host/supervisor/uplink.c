/*
 * uplink.c - keeps the programs' copy of the host's routes true, and a program on each uplink.
 * Runs in: supervisor. Reading the kernel's tables can wait for its network lock, so a job does.
 */
#include "uplink.h"

#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "datapath.h"
#include "job.h"
#include "lib/cluster_protocol.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/leg.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "node/membership.h"
#include "proxy_route.h"

#define RESOLVER_FILES RUN_DIR "/resolvers." /* then an interface, or "configured" */
#define RETRY_MS 1000

/* The columns of /proc/net/route. */
enum { COLUMN_INTERFACE, COLUMN_NETWORK, COLUMN_MASK = 7, COLUMN_COUNT };

_Static_assert(UID_OF_CLUSTER == JAIL_UID_CLUSTER && UID_OF_ETCD == JAIL_UID_ETCD &&
		       PORT_OF_CLUSTER == CLUSTER_PORT &&
		       PORT_OF_ETCD_CLIENTS == ETCD_CLIENT_PORT &&
		       PORT_OF_ETCD_PEERS == ETCD_PEER_PORT && NODE_ADDRESSES_MAX == NODES_MAX,
	       "the BPF programs have copies");

static const uint16_t cluster_ports[] = { CLUSTER_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT };

static struct {
	const uint32_t *addresses;
	size_t count;
} kept_nodes; /* while the map is pruned */

static struct reserved own_ports;
static struct resolvers resolvers[LEG_COUNT];
static void (*changed)(void);
static struct watch route_changes, file_changes;
static struct timer retry;

static struct {
	struct job job;
	bool running, again;
	struct route_key keys[ROUTES_MAX];
	size_t count;
	struct resolvers resolvers[LEG_COUNT];
} scan;

static bool was_found(const void *key)
{
	for (size_t i = 0; i < scan.count; i++)
		if (memcmp(&scan.keys[i], key, sizeof(scan.keys[i])) == 0)
			return true;
	return false;
}

/* Of two routes to one network, the kernel lists the better first. */
static int add_route(struct route_key key, const struct route *route, struct error *err)
{
	if (was_found(&key))
		return 0;
	if (scan.count == ROUTES_MAX)
		return fail(err, ERR_EXHAUSTED, "the host has over %d routes", ROUTES_MAX);
	scan.keys[scan.count++] = key;
	return datapath_put(MAP_ROUTES, &key, route, err);
}

static __be32 address_in(const struct sockaddr *address)
{
	struct sockaddr_in v4 = { 0 };

	if (address && address->sa_family == AF_INET)
		memcpy(&v4, address, sizeof(v4));
	return v4.sin_addr.s_addr;
}

static int add_own_addresses(const struct ifaddrs *all, struct error *err)
{
	for (const struct ifaddrs *at = all; at; at = at->ifa_next) {
		const __be32 own = address_in(at->ifa_addr), mask = address_in(at->ifa_netmask);

		if (!own)
			continue;
		if (add_route((struct route_key){ 32, own }, &(struct route){ .source = own },
			      err) < 0)
			return -1;
		if (__builtin_popcount(mask) < 31 &&
		    add_route((struct route_key){ 32, own | ~mask }, &(struct route){ 0 }, err) < 0)
			return -1;
	}
	return 0;
}

static int add_listed_route(char *line, const struct ifaddrs *all, int sock, struct error *err)
{
	const char *columns[COLUMN_COUNT];
	struct ifreq request = { 0 };
	struct route route = { 0 };
	struct route_key key;
	char *rest = NULL;

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		columns[i] = strtok_r(i ? NULL : line, "\t", &rest);
		if (!columns[i])
			return 0;
	}
	for (const struct ifaddrs *at = all; at && !route.source; at = at->ifa_next)
		if (!(at->ifa_flags & IFF_LOOPBACK) &&
		    strcmp(at->ifa_name, columns[COLUMN_INTERFACE]) == 0)
			route.source = address_in(at->ifa_addr);
	if (!route.source) /* the heading, or no uplink */
		return 0;
	TEXT_COPY(request.ifr_name, columns[COLUMN_INTERFACE]);
	route.ifindex = if_nametoindex(request.ifr_name);
	if (!route.ifindex || ioctl(sock, SIOCGIFMTU, &request) < 0)
		return fail_errno(err, "find %s", request.ifr_name);
	route.mtu = (uint32_t)request.ifr_mtu;
	key.network = (__be32)strtoul(columns[COLUMN_NETWORK], NULL, 16);
	key.prefix_len = (uint32_t)__builtin_popcountl(strtoul(columns[COLUMN_MASK], NULL, 16));
	if (datapath_attach(PROGRAM_FROM_UPLINK, (int)route.ifindex, err) < 0)
		return -1;
	return add_route(key, &route, err);
}

static int add_listed_routes(const struct ifaddrs *all, struct error *err)
{
	AUTO_FD int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	AUTO_BUF struct buf table = { 0 };
	char *rest = NULL;

	if (file_read(AT_FDCWD, "/proc/net/route", MIB, &table, err) < 0)
		return -1;
	for (char *line = strtok_r((char *)table.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		if (add_listed_route(line, all, sock, err) < 0)
			return -1;
	return 0;
}

static void read_resolvers(const char *path, struct resolvers *out)
{
	AUTO_BUF struct buf content = { 0 };
	struct error err;
	char *rest = NULL;

	if (file_read(AT_FDCWD, path, 4 * KIB, &content, &err) < 0)
		return;
	for (const char *word = strtok_r((char *)content.data, " \n", &rest);
	     word && out->count < POLICY_RESOLVERS_MAX; word = strtok_r(NULL, " \n", &rest))
		out->count += policy_parse_address(word, &out->addresses[out->count]);
}

/* Where egress has a network of its own, those of the management network's lease are no use to it.
 */
static void read_all_resolvers(void)
{
	AUTO_BUF struct buf egress = { 0 };
	struct error absent;
	const bool is_separate =
		file_read(AT_FDCWD, EGRESS_DEVICE_FILE, IFNAMSIZ, &egress, &absent) == 0;
	glob_t files = { 0 };

	memset(scan.resolvers, 0, sizeof(scan.resolvers));
	glob(RESOLVER_FILES "*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *source = files.gl_pathv[i] + strlen(RESOLVER_FILES);

		read_resolvers(files.gl_pathv[i], &scan.resolvers[LEG_MANAGEMENT]);
		if (!is_separate || strcmp(source, "configured") == 0 ||
		    strcmp(source, (const char *)egress.data) == 0)
			read_resolvers(files.gl_pathv[i], &scan.resolvers[LEG_EGRESS]);
	}
	globfree(&files);
}

static int rescan(UNUSED struct job *job, struct error *err)
{
	struct ifaddrs *all;
	int result;

	read_all_resolvers();
	if (getifaddrs(&all) < 0)
		return fail_errno(err, "list the network's addresses");
	scan.count = 0;
	result = add_own_addresses(all, err) < 0 ? -1 : add_listed_routes(all, err);
	freeifaddrs(all);
	datapath_prune(MAP_ROUTES, was_found);
	return result;
}

static void start_scan(struct timer *timer);

static void on_scanned(UNUSED struct job *job, const struct error *failure)
{
	scan.running = false;
	if (memcmp(resolvers, scan.resolvers, sizeof(resolvers)) != 0) {
		memcpy(resolvers, scan.resolvers, sizeof(resolvers));
		changed();
	}
	if (failure) {
		log_line("follow the routes: %s", failure->text);
		timer_start(&retry, RETRY_MS, start_scan);
	} else if (scan.again) {
		start_scan(NULL);
	}
}

static void start_scan(UNUSED struct timer *timer)
{
	scan.again = scan.running;
	if (scan.running)
		return;
	scan.running = true;
	job_start(&scan.job, rescan, on_scanned);
}

/* What has changed does not matter, nor that news was lost: all is read again. */
static void on_change(struct watch *watch, UNUSED uint32_t events)
{
	char ignored[4 * KIB];

	if (read(watch->fd, ignored, sizeof(ignored)) > 0 || errno == ENOBUFS)
		start_scan(NULL);
}

static int watch_changes(struct error *err)
{
	const struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
					    .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV4_ROUTE };
	AUTO_FD int sock =
		socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
	AUTO_FD int files = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (sock < 0 || bind(sock, (const struct sockaddr *)&groups, sizeof(groups)) < 0 ||
	    files < 0 || inotify_add_watch(files, RUN_DIR, IN_CLOSE_WRITE) < 0)
		return fail_errno(err, "watch the routes and resolvers");
	if (watch_start(&route_changes, take_fd(&sock), EPOLLIN, on_change, err) < 0)
		return -1;
	return watch_start(&file_changes, take_fd(&files), EPOLLIN, on_change, err);
}

int uplink_setup(const struct settings *settings, void (*resolvers_changed)(void),
		 struct error *err)
{
	const uint32_t first = 0;

	changed = resolvers_changed;
	own_ports = (struct reserved){ { htons((uint16_t)settings->https_port),
					 htons((uint16_t)settings->http_port) } };
	if (file_set(AT_FDCWD, "/proc/sys/net/ipv4/ip_local_port_range", err, "%d %d",
		     POLICY_MAPPABLE_LAST + 1, NAT_PORT_FIRST - 1) < 0 ||
	    datapath_put(MAP_RESERVED, &first, &own_ports, err) < 0 || proxy_route_setup(err) < 0 ||
	    watch_changes(err) < 0 || (!membership && uplink_set_nodes(NULL, 0, err) < 0))
		return -1;
	if (rescan(NULL, err) < 0) /* an address may be coming or going just now */
		start_scan(NULL);
	else
		memcpy(resolvers, scan.resolvers, sizeof(resolvers));
	return 0;
}

const struct resolvers *uplink_resolvers(size_t leg)
{
	return &resolvers[leg];
}

static int compare_addresses(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

static bool is_kept_node(const void *key)
{
	const uint32_t address = ntohl(*(const __be32 *)key);

	return kept_nodes.count && bsearch(&address, kept_nodes.addresses, kept_nodes.count,
					   sizeof(address), compare_addresses);
}

int uplink_set_nodes(uint32_t *addresses, size_t count, struct error *err)
{
	if (count)
		qsort(addresses, count, sizeof(*addresses), compare_addresses);
	kept_nodes.addresses = addresses;
	kept_nodes.count = count;
	datapath_prune(MAP_NODES, is_kept_node);
	for (size_t i = 0; i < count; i++)
		if (datapath_put(MAP_NODES, &(__be32){ htonl(addresses[i]) }, "", err) < 0)
			return -1;
	return 0;
}

bool uplink_is_own_address(uint32_t address)
{
	const struct route_key key = { 32, htonl(address) };
	struct route route;

	return address >> 24 == IN_LOOPBACKNET ||
	       (datapath_get(MAP_ROUTES, &key, &route) && !route.ifindex) ||
	       datapath_get(MAP_NODES, &key.network, &(uint8_t){ 0 });
}

bool uplink_is_own_port(uint16_t port)
{
	for (size_t i = 0; i < ARRAY_LEN(cluster_ports) && membership; i++)
		if (port == cluster_ports[i])
			return true;
	return htons(port) == own_ports.ports[0] || htons(port) == own_ports.ports[1];
}

int uplink_check_cluster_ports(struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(cluster_ports); i++) {
		const struct mapping_key key = { htons(cluster_ports[i]), IPPROTO_TCP };

		if (uplink_is_own_port(cluster_ports[i]) ||
		    datapath_get(MAP_MAPPINGS, &key, &(struct mapping){ 0 }))
			return fail(
				err, ERR_CONFLICT,
				"a cluster needs port %u, which the API or a sandbox's mapping has",
				cluster_ports[i]);
	}
	return 0;
}
