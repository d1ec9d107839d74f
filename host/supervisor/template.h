/*
 * template.h - the built-in template, and keeping its warm snapshot fit for this system and host.
 */
#pragma once

#include "saved.h"

#define TEMPLATE_ID_SIZE 21
#define TEMPLATE_LAYERS 1

/* Once it is ready it never changes, so any thread may read it. */
struct template
{
	struct control_template info;
	struct manifest manifest;
	int dir_fd;
};

/* Begins to prepare it. `settled` is called after each try, whether or not it worked. */
void template_setup(void (*settled)(void));

bool template_is_preparing(void);
bool template_has_kvm(void);
/* NULL, with the reason, until it is ready. */
const struct template *template_base(struct error *err);
/* Whether `asked`, an id or a name with an optional tag, means the template with these. */
bool template_is_named(const char *id, const char *name, const char *asked);
/* Whether the first `len` bytes of `name` are the built-in template's name or id. */
bool template_is_reserved(const char *name, size_t len);
struct path template_build_path(const char *build_id);
