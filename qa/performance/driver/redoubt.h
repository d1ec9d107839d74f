/*
 * redoubt.h - what subject_redoubt has open, for rows that make other requests of it.
 */
#pragma once

#include "cli/sandbox.h"

struct client *redoubt_client(void);
struct sandbox *redoubt_sandbox(size_t number);
