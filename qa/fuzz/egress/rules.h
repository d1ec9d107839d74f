/*
 * rules.h - one team and its guest, with the supervisor's part of the link.
 *
 * It may GET and HEAD /simple at mirror.test, and do anything at any name under open.test. Its one
 * secret is bound to the Authorization and Cookie headers there.
 */
#pragma once

#include "team.h"

#define MIRROR "mirror.test"
#define OPEN_SUFFIX ".open.test"
#define SECRET_VALUE "dummy-value-~" /* nothing that a guest sends has its last character */

/* Gives the guest. */
struct guest *rules_setup(void);
