/*
 * workspace.h - joins a client to the guest's half of a workspace.
 */
#pragma once

#include "request.h"

/* GET WORKSPACE_ROUTE, with "Upgrade: " WORKSPACE_UPGRADE. */
int workspace_begin(struct request *req, struct error *err);
