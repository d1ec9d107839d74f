/*
 * watchdog.h - resets the machine if init's loop stops turning.
 */
#pragma once

/* Arms the hardware watchdog, if there is one and it is not armed yet. */
void watchdog_scan(void);
void watchdog_disarm(void);
