/*
 * address.h - hosts as guests name them, and outgoing sockets. Addresses are in the host's order.
 */
#pragma once

#include <netinet/in.h>

#include "lib/error.h"

#define ADDRESS_NAME_SIZE 256

/* Gives `text` in lower case with no final dot; or false, and "", if it is no host name. */
bool address_clean_name(const char *text, char name[ADDRESS_NAME_SIZE]);
/* The same for a Host header. *port is 0 if it has none. */
bool address_clean_authority(const char *text, char name[ADDRESS_NAME_SIZE], uint16_t *port);

struct sockaddr_in address_of(uint32_t address, uint16_t port);
/* Gives a non-blocking socket of `type` that has begun to connect. */
int address_connect(int type, uint32_t address, uint16_t port, struct error *err);
