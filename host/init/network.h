/*
 * network.h - the host's own interfaces and listening sockets.
 */
#pragma once

#include "lib/error.h"

/* Brings up the loopback interface. DHCP clients will report to `log_fd`. */
int network_open(int log_fd, struct error *err);
/* Starts a DHCP client on each physical interface that has none. Waits for no lease. */
void network_scan(void);
/* Gives a non-blocking TCP listener on every IPv4 and IPv6 address. */
int network_listen(uint16_t port, struct error *err);
