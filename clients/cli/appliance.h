/*
 * appliance.h - saved logins. Each has a name, a URL, a key and the one CA that it trusts.
 */
#pragma once

#include "client.h"

struct appliance {
	char name[64];
	uint32_t version;
	char url[600], key[256];
};

/*
 * Loads the server to talk to: the login `name`, which may be NULL; or else that of
 * REDOUBT_APPLIANCE; or else what E2B_API_URL names; or else the default login.
 */
int appliance_choose(struct server *server, const char *name, struct error *err);

int appliance_check_name(const char *name, struct error *err);
/* With a NULL `name`, that of REDOUBT_APPLIANCE or else the default. */
int appliance_read(const char *name, struct appliance *appliance, struct error *err);
/* The path of the CA of one that has been read. The caller frees it. */
char *appliance_ca_path(const struct appliance *appliance);
int appliance_save(const struct appliance *appliance, const char *ca_pem, struct error *err);
int appliance_make_default(const char *name, struct error *err);
int appliance_remove(const char *name, struct error *err);
/* Gives an array that describes each, without its key, or NULL. */
json_t *appliance_list(struct error *err);
