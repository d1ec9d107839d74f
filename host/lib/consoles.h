/*
 * consoles.h - the terminals that the kernel was told to use as its consoles.
 */
#pragma once

/* Calls `visit` with the path of each. */
void consoles_each(void (*visit)(const char *path));
