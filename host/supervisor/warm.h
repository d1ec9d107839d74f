/*
 * warm.h - booting a template once, and saving it for every sandbox to be restored from.
 */
#pragma once

#include "saved.h"

/* Fills the empty directory `dir_fd`, using `slot` meanwhile. It blocks. */
int warm_save(uint32_t slot, const struct builtin_template *machine, int dir_fd, struct error *err);
/* Proves that what is saved there runs on this host. It blocks. */
int warm_try(uint32_t slot, const struct manifest *manifest, int dir_fd, struct error *err);
