/*
 * shutdown.h - stopping the machine in order.
 */
#pragma once

/* `command` is RB_POWER_OFF or RB_AUTOBOOT. It turns the loop, so call it from outside one. */
_Noreturn void shutdown_machine(int command, int log_fd);
