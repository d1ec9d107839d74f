/*
 * bulletin.h - what passes between the supervisor and steward unasked: the state for the consoles
 * one way, and notes for the audit log the other.
 */
#pragma once

#include "lib/error.h"

int bulletin_setup(struct error *err);
