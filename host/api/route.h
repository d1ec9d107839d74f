/*
 * route.h - which handler a request goes to, and who may send it.
 */
#pragma once

#include "request.h"

/* The first step of every request. */
int route_request(struct request *req, struct error *err);
