/*
 * builtin.h - the templates that ship with the system, and keeping their warm snapshots fit for
 * this system and host. For the event loop's thread.
 */
#pragma once

#include "template.h"

/*
 * Begins to prepare them: `base` at once, then the rest in the background. `settled` is called
 * after each try, whether or not it worked.
 */
int builtin_setup(const struct settings *settings, void (*settled)(void), struct error *err);

bool builtin_has_kvm(void);
/* Whether `stem` is the name or the id of one, even one that is turned off. */
bool builtin_has(const char *stem);
/* These give NULL, with the reason, until it is ready. */
struct template *builtin_find(const char *stem, struct error *err);
struct template *builtin_base(struct error *err);
/* All that are not turned off, ready or not. */
void builtin_each(void (*visit)(const struct template *, void *), void *context);

/* Whether `asked` names one that is being prepared. If so, that is no longer left for last. */
bool builtin_await(const char *asked);
