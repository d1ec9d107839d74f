/*
 * sweep.h - deleting from S3 what no entry names, with no clock and no lock.
 *
 * Two entries stand for the last two eras, each known by its revision. An upload can be named in a
 * commit only while its era lasts, or while another entry names it (depot_guard). So one of an
 * earlier era that no entry names will never be named again, however late its deletion arrives.
 */
#pragma once

#include "lib/error.h"

/* Ends the older era, begins a new one, and deletes what that has freed. It blocks. */
int sweep_run(struct error *err);
