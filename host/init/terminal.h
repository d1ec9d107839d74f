/*
 * terminal.h - the programs that have a terminal of their own.
 */
#pragma once

/*
 * Starts the status screen on each of the kernel's consoles, and a root shell on `rescue`, such as
 * "ttyS1", unless that is empty.
 */
void terminals_start(const char *rescue);
