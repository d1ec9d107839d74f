/*
 * renewal.h - warming teams' templates again, if this host cannot run their saved memory.
 */
#pragma once

/* Tries each in the background, unless all have proved fit since the boot. */
void renewal_start(void);
