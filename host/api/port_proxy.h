/*
 * port_proxy.h - passes an HTTP request to a server in a guest, and its reply back.
 */
#pragma once

#include "request.h"

/* For a request whose `sandbox` and `port` are set. Checks the traffic token. */
int port_proxy_open(struct request *req, struct error *err);
