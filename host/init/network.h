/*
 * network.h - the host's own interfaces, its time source and its listening sockets.
 */
#pragma once

#include "lib/settings.h"

/* Brings up the loopback interface. What it starts later will report to `log_fd`. */
int network_open(int log_fd, struct error *err);
/* Keeps the pointer. It waits for no interface, lease or server. */
void network_start(const struct settings *settings);
/* For when interfaces may have appeared. */
void network_scan(void);
/*
 * Gives a non-blocking TCP listener on every IPv4 and IPv6 address; or, if egress has a network of
 * its own, only on the management interface. After network_start().
 */
int network_listen(uint16_t port, struct error *err);
