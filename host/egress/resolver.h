/*
 * resolver.h - the guests' DNS server, over UDP and TCP.
 */
#pragma once

#include <netinet/in.h>

#include "team.h"

/* Answers on `fd`, which must outlast the guest. */
void resolver_take_datagram(struct guest *guest, int fd, const struct sockaddr_in *from,
			    struct reader message);
/* Takes `fd`, unless it fails. */
int resolver_take_connection(struct guest *guest, int fd, struct error *err);
