/*
 * uplink.h - the host's side of the network: its routes and addresses as the programs see them,
 * and the way that packets take to and from `egress`.
 */
#pragma once

#include "lib/policy.h"
#include "lib/settings.h"

struct resolvers {
	uint32_t count, addresses[POLICY_RESOLVERS_MAX];
};

/* It blocks. From then on it follows changes, and calls back when the resolvers are others. */
int uplink_setup(const struct settings *settings, void (*resolvers_changed)(void),
		 struct error *err);
/* Those that the settings name, or else DHCP: for sandboxes with LEG_EGRESS, or for the appliance.
 */
const struct resolvers *uplink_resolvers(size_t leg);
/*
 * The addresses of the cluster's nodes, which it sorts. Each counts as the appliance's own from
 * then on, even through a restart of the supervisor. All addresses here are in the host's byte
 * order.
 */
int uplink_set_nodes(uint32_t *addresses, size_t count, struct error *err);
/* For an appliance that is about to become a node: fails if a cluster's port is taken. */
int uplink_check_cluster_ports(struct error *err);
bool uplink_is_own_address(uint32_t address);
bool uplink_is_own_port(uint16_t port);
