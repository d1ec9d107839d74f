/*
 * install.h - putting the system on a disk.
 */
#pragma once

#include "setup.h"

/* Each restarts the machine if it has worked. This one asks nothing. */
int install_unattended(const struct disks *disks, const struct setup *setup, struct error *err);
/* On the terminal. Gives 0 if the operator has thought better of it. */
int install_interactive(struct error *err);
